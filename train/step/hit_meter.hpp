#pragma once

#include <functional>

#include "lockstep/engine/transport.hpp"
#include "lockstep/train/step/loss_meter.hpp"

namespace lockstep {

/// Which of a classifier's answers are right, as bools. It must not wait for the device.
using Hits = std::function<Tensor(const Tensor& output, const Tensor& target)>;

/// For logits (batch, classes), and a label for each sample.
Tensor class_hits(const Tensor& logits, const Tensor& labels);
/// For outputs that mean yes above `threshold`, and as many targets from 0 to 1.
Hits yes_or_no_hits(float threshold);

/// Counts right answers during training, on the device. Targets that are negative or NaN do not count.
class HitMeter {
 public:
  HitMeter(Hits hits, Device device);

  /// Between forward and backward, beside which it runs.
  void add(const Tensor& output, const Tensor& target);
  /// Moves all ranks' counts into `sums`: right answers to the total, and all answers to the weight.
  void collect(LossMeter::Sums& sums, Transport& ranks);

 private:
  Hits hits_;
  Tensor right_, answers_;
};

}  // namespace lockstep
