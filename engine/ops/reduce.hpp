#pragma once

#include "lockstep/engine/ops/softmax.hpp"
#include "lockstep/engine/tensor.hpp"

// Reductions over `axes`, or over everything if none are given. Results are float32.
namespace lockstep {

Tensor sum(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor prod(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor logsumexp(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
/// The sum of squared deviations from the mean, over the count less `correction`.
Tensor var(const Tensor& x, const Dims& axes = {}, double correction = 1, bool keep_dims = false);
/// Equal values share the gradient.
Tensor amax(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);
Tensor amin(const Tensor& x, const Dims& axes = {}, bool keep_dims = false);

}  // namespace lockstep
