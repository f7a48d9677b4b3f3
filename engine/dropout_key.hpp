#pragma once

#include "lockstep/engine/tensor.hpp"
#include "lockstep/kernels/dropout.hpp"

namespace lockstep {

/// A dropout mask for one use of a layer, and the memory that it is keyed from. The first axis of `shape` is the batch,
/// or a multiple of it.
struct DropoutKey {
  DropoutKey(const Shape& shape, Device device, double probability, uint32_t layer);

  Tensor words;
  kernels::DropoutMask mask;
};

}  // namespace lockstep
