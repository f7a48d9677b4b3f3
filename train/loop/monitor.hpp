#pragma once

#include "lockstep/engine/patience.hpp"
#include "lockstep/train/output/run_folder.hpp"
#include "lockstep/train/task/task.hpp"

namespace lockstep {

/// Follows the score that chooses a run's best weights, and that early stopping waits for.
class Monitor {
 public:
  /// `choice` is TrainOptions::monitor. Throws, listing the scores, if the task has none of that name.
  Monitor(const Task& task, const std::string& choice);

  /// Says whether this round is the best so far.
  bool observe(const EpochRecord& record);
  /// Rounds since the best.
  int64_t waited() const { return patience_.waited(); }
  const std::string& score() const { return score_; }
  Goal goal() const { return goal_; }
  const Tensor& state() const { return patience_.state(); }

 private:
  std::string score_;
  Goal goal_ = Goal::kLow;
  Patience patience_;
};

}  // namespace lockstep
