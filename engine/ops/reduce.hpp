#pragma once

#include "lockstep/engine/ops/softmax.hpp"
#include "lockstep/engine/tensor.hpp"

// Reductions over `axes`, or over everything if none are given. Results are float32.
namespace lockstep {

Tensor sum(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
/// Equal values share the gradient.
Tensor amax(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor amin(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);

}  // namespace lockstep
