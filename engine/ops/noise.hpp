#pragma once

#include "lockstep/engine/tensor.hpp"

// Random numbers inside a step. As dropout's masks do, they follow from the seed, the step, the `layer`, the sample's
// place in the global batch and the row-major position within the sample, and so not from the ranks or the device.
// The first axis is a multiple of the batch, samples outermost. Give each caller a `layer` of its own.
namespace lockstep {

/// float32 in [0, 1). Unless `by_sample`, the shape is any, and every rank gets the same numbers.
Tensor step_uniform(const Shape& shape, Device device, uint32_t layer, bool by_sample = true);
/// Likewise, from the standard normal distribution.
Tensor step_normal(const Shape& shape, Device device, uint32_t layer, bool by_sample = true);

// Each of these zeroes parts of `x` with the probability, and divides the others by 1 - probability.

/// Whole channels of (batch, channels, ...).
Tensor channel_dropout(const Tensor& x, double probability, uint32_t layer);
/// Whole samples, or unless `by_sample` the whole global batch.
Tensor stochastic_depth(const Tensor& x, double probability, uint32_t layer, bool by_sample = true);

}  // namespace lockstep
