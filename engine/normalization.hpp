#pragma once

#include "lockstep/engine/collective.hpp"
#include "lockstep/engine/running_statistics.hpp"

namespace lockstep {

/// BatchNorm over axis 1. Given one value a channel, it uses the running statistics and leaves them alone.
struct Normalization {
  /// Both undefined, to scale by one and shift by zero.
  Tensor weight, bias;
  std::shared_ptr<RunningStatistics> statistics;
  double eps = 1e-5;
  bool training = true;
  /// If set, batch statistics are those of all its ranks together.
  std::shared_ptr<Collective> collective;

  // The rest is for the ops that apply it.

  void validate(const Tensor& x) const;
  /// The collective, if this pass shares its statistics. Otherwise null.
  std::shared_ptr<Collective> sharers() const;
  /// Measures a channels-last `x`, stages its statistics, and returns a table of kernels::NormRow. If `m2` is given,
  /// each value of `x` is the mean of `group` values, whose squared deviations from it add up to that value of `m2`.
  Tensor table(const Tensor& x, const Tensor& m2 = {}, int64_t group = 1) const;
  /// The same, for an `x` whose kernels::Moments have been measured.
  Tensor table_from(const Tensor& x, const Tensor& moments) const;
};

}  // namespace lockstep
