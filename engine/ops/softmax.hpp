#pragma once

#include "lockstep/engine/tensor.hpp"

// Results are float32.
namespace lockstep {

Tensor softmax(const Tensor& x, int axis);
Tensor log_softmax(const Tensor& x, int axis);

}  // namespace lockstep
