#pragma once

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

enum class PadMode { kConstant, kReflect, kReplicate, kCircular };

/// `pairs` says how much to add before and after the last axis, then the one before it, and so on. A negative amount
/// crops. `value` is for kConstant. The result has the type of `x`, and lies in memory as it does.
Tensor pad(const Tensor& x, const std::vector<int64_t>& pairs, PadMode mode = PadMode::kConstant, double value = 0);

}  // namespace lockstep
