#pragma once

#include "lockstep/train/checkpoint/progress.hpp"
#include "lockstep/train/output/run_folder.hpp"
#include "lockstep/train/step/step_timer.hpp"
#include "lockstep/train/task/options.hpp"
#include "lockstep/train/task/task.hpp"

namespace lockstep {

/// Takes a run's steps, one after another, and keeps count of them, their loss and their time.
class TrainingSteps {
 public:
  TrainingSteps(const Task& task, const std::shared_ptr<Group>& group, const TrainOptions& options);

  /// Opens a round if none is open, and only queues the step. Returns what the ranks have agreed on, of earlier wishes.
  data::SaveOrStop take(data::SaveOrStop wishes);
  /// Stops the clocks until the next step, which also puts the model back in training mode.
  void pause();
  /// Waits for the device, and brings `progress` up to date. All ranks must call it.
  void settle();
  /// The figures of the open round, without its validation. All ranks must call it.
  EpochRecord record();
  /// Ends the round, and tells the schedule its loss.
  void close_round(double loss);
  /// Goes on from `progress`, once a checkpoint has set that.
  void restore();

  int64_t per_epoch() const { return source.steps_per_epoch(); }
  int64_t skipped() { return progress.empty_steps + stepper.optimizer().skipped_steps(); }

  Stepper stepper;
  Source source;
  optim::Schedule schedule;
  LossMeter meter;
  Progress progress;

 private:
  void start_clocks();
  void count_time();

  nn::Module& model_;
  Group& group_;
  double rate_;
  std::optional<HitMeter> hits_;
  /// Of the open round, since it was resumed if it was.
  std::optional<StepTimer> timer_;
  int64_t timed_steps_ = 0;
  bool paused_ = true;
  double counted_until_ = 0;
};

}  // namespace lockstep
