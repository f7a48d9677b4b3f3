#pragma once

#include <utility>

#include "lockstep/engine/ops/pad.hpp"
#include "lockstep/engine/ops/resize.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/module.hpp"

namespace lockstep::nn {

class Upsample : public Module {
 public:
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) {}
  Tensor forward(const Tensor& x) override { return interpolate(x, options_); }
  bool is_static() const override { return true; }

 private:
  InterpolateOptions options_;
};

/// Takes one amount for every side of the last `Rank` axes, or a pair for each axis, the last first.
template <int Rank, PadMode Mode>
class Pad : public Module {
 public:
  explicit Pad(const PerAxis& amounts, double value = 0)
      : pairs_(amounts.values.begin(), amounts.values.end()), value_(value) {
    if (pairs_.size() == 1) pairs_.assign(2 * Rank, amounts.values[0]);
    if (std::ssize(pairs_) != 2 * Rank)
      fail("padding {} is not a pair for each of {} axes", amounts.values.str(), Rank);
  }
  Tensor forward(const Tensor& x) override { return pad(x, pairs_, Mode, value_); }
  bool is_static() const override { return true; }

 private:
  std::vector<int64_t> pairs_;
  double value_;
};

using ZeroPad1d = Pad<1, PadMode::kConstant>;
using ZeroPad2d = Pad<2, PadMode::kConstant>;
using ZeroPad3d = Pad<3, PadMode::kConstant>;
using ConstantPad1d = Pad<1, PadMode::kConstant>;
using ConstantPad2d = Pad<2, PadMode::kConstant>;
using ConstantPad3d = Pad<3, PadMode::kConstant>;
using ReflectionPad1d = Pad<1, PadMode::kReflect>;
using ReflectionPad2d = Pad<2, PadMode::kReflect>;
using ReflectionPad3d = Pad<3, PadMode::kReflect>;
using ReplicationPad1d = Pad<1, PadMode::kReplicate>;
using ReplicationPad2d = Pad<2, PadMode::kReplicate>;
using ReplicationPad3d = Pad<3, PadMode::kReplicate>;
using CircularPad1d = Pad<1, PadMode::kCircular>;
using CircularPad2d = Pad<2, PadMode::kCircular>;
using CircularPad3d = Pad<3, PadMode::kCircular>;

}  // namespace lockstep::nn
