#pragma once

#include "lockstep/train/output/run_folder.hpp"
#include "lockstep/train/report/standings.hpp"
#include "lockstep/train/sweep/space.hpp"

namespace lockstep::sweep {

/// What a sweep sets out to do. It resumes only with the same.
struct Plan {
  /// Of the settings that vary.
  std::vector<std::string> names;
  std::vector<Choice> trials;
  /// Of each so many trials, one goes on to the next stage, which is so many times as long. 1 means a single stage.
  int64_t halving = 1;
};

/// How a trial has fared.
struct Outcome {
  /// Those that it has come to the end of, and its summary there.
  int64_t stages = 0;
  Summary summary;
  /// "diverged", "out of memory" or "failed", and the message. Both are empty if all is well.
  std::string failure, message;
};

/// A sweep's trials, their outcomes, and what follows from those. Nothing in it depends on who ran a trial, or when.
class Ledger {
 public:
  /// `group_size` is that of the sweep's first job.
  Ledger(Plan plan, int group_size);
  /// Goes on from an earlier `text`. Throws if that is another plan's. `origin` is for messages.
  void restore(const std::string& text, const std::string& origin);
  std::string text() const;

  const Plan& plan() const { return plan_; }
  int group_size() const { return group_size_; }
  int64_t stages() const { return stages_; }
  /// What a trial's length is divided by, for the end of a stage. They count from 1.
  int64_t divisor(int64_t stage) const;
  /// The trials that belong in a stage, by number. One that fails leaves its place to the next best.
  std::vector<size_t> field(int64_t stage) const;
  /// All, best first: by how far they have come, and then by their best scores.
  std::vector<size_t> ranking() const;
  report::Standings standings() const;

  const Outcome& operator[](size_t trial) const { return outcomes_[trial]; }
  void record(size_t trial, Outcome outcome) { outcomes_[trial] = std::move(outcome); }

 private:
  /// The first trial that has a best round says how all are judged.
  const Summary& judge() const;

  Plan plan_;
  int group_size_;
  int64_t stages_ = 1;
  std::vector<Outcome> outcomes_;
};

}  // namespace lockstep::sweep
