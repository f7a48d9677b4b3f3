#pragma once

#include "lockstep/train/loop/health.hpp"
#include "lockstep/train/loop/trainer.hpp"
#include "lockstep/train/loop/training_steps.hpp"
#include "lockstep/train/report/reporter.hpp"

// The observers of every run. What they are given must outlive them.
namespace lockstep {

class HealthObserver final : public Observer {
 public:
  HealthObserver(const Trainer& trainer, TrainingSteps& steps, Group& group)
      : steps_(steps),
        health_(*trainer.task().model.parameters(), steps.stepper.optimizer(), group,
                std::min(steps.per_epoch(), trainer.last_step())) {}

  void after_step(Trainer& trainer) override {
    if (steps_.meter.not_finite_in_a_row() % Health::kMostSkipped == Health::kMostSkipped - 1)
      before_using_weights(trainer);
  }
  void before_using_weights(Trainer& trainer) override { health_.check(trainer.progress().steps); }

 private:
  const TrainingSteps& steps_;
  Health health_;
};

/// After the first round, names the parameters that no rank's backward has reached.
class UnusedParametersObserver final : public Observer {
 public:
  explicit UnusedParametersObserver(Group& group) : group_(group) {}

  void after_round(Trainer& trainer, const EpochRecord& record, bool is_best) override;

 private:
  Group& group_;
  bool done_ = false;
};

/// The progress bar, and a line for each round.
class ConsoleObserver final : public Observer {
 public:
  ConsoleObserver(Console& console, TrainingSteps& steps)
      : console_(console), steps_(steps), skipped_(steps.skipped()) {}

  void after_step(Trainer& trainer) override;
  void after_evaluation(Trainer& trainer, const std::string& role, const Evaluation& result) override;
  void after_round(Trainer& trainer, const EpochRecord& record, bool is_best) override;
  void at_end(Trainer& trainer, const Summary& summary) override;

 private:
  Console& console_;
  TrainingSteps& steps_;
  int64_t skipped_;  ///< As of the last line.
};

/// Copies the weights of each new best round to `best`, and to the folder unless that is null.
class BestWeightsObserver final : public Observer {
 public:
  BestWeightsObserver(StateDict& best, const RunFolder* folder) : best_(best), folder_(folder) {}

  void after_round(Trainer& trainer, const EpochRecord& /*record*/, bool is_best) override {
    if (!is_best) return;
    best_ = trainer.weights();
    if (folder_ != nullptr) folder_->save_best(best_);
  }

 private:
  StateDict& best_;
  const RunFolder* folder_;
};

class TensorBoardObserver final : public Observer {
 public:
  explicit TensorBoardObserver(RunFolder& folder) : folder_(folder) {}

  void after_round(Trainer& /*trainer*/, const EpochRecord& record, bool /*is_best*/) override {
    folder_.append_events(record);
  }

 private:
  RunFolder& folder_;
};

/// metrics.jsonl and summary.json.
class MetricsObserver final : public Observer {
 public:
  explicit MetricsObserver(RunFolder& folder) : folder_(folder) {}

  void after_round(Trainer& /*trainer*/, const EpochRecord& record, bool /*is_best*/) override {
    folder_.append_metrics(record);
  }
  void at_end(Trainer& /*trainer*/, const Summary& summary) override { folder_.write(summary); }

 private:
  RunFolder& folder_;
};

/// report.html, which is made from those two files, and so comes after their observer.
class ReportObserver final : public Observer {
 public:
  ReportObserver(const RunFolder& folder, std::vector<std::string> notes) : reporter_(folder, std::move(notes)) {}

  void after_evaluation(Trainer& /*trainer*/, const std::string& role, const Evaluation& result) override {
    if (result.specimens) reporter_.show(role, *result.specimens);
  }
  void after_round(Trainer& /*trainer*/, const EpochRecord& /*record*/, bool /*is_best*/) override {
    reporter_.refresh();
  }
  void at_end(Trainer& /*trainer*/, const Summary& /*summary*/) override { reporter_.write(); }

 private:
  Reporter reporter_;
};

}  // namespace lockstep
