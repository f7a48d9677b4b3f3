#pragma once

#include "lockstep/train/metrics/metric.hpp"
#include "lockstep/train/step/loss_meter.hpp"

namespace lockstep {

/// How far a run has come: all of its state that is not in a tensor.
struct Progress {
  struct Work {
    int64_t samples = 0;
    double seconds = 0;

    double rate() const { return samples > 0 ? static_cast<double>(samples) / seconds : 0; }
  };

  /// The steps also fix the loader's place, and the random numbers.
  int64_t steps = 0, epochs = 0;
  /// Whether a round has begun, and has yet to be validated and logged. A round is an epoch, unless validation goes by
  /// steps, and `epoch_loss` and `epoch` are those of the round.
  bool epoch_open = false;
  LossMeter::Sums epoch_loss;
  Work epoch, run;
  /// Steps that had no finite sample.
  int64_t empty_steps = 0;
  Scores validation;
  /// Indices of the samples that were not finite.
  std::vector<int64_t> left_out_of_training, left_out_of_validation;
  /// A classifier's right answers in the round, and all its answers.
  LossMeter::Sums epoch_hits;
};

}  // namespace lockstep
