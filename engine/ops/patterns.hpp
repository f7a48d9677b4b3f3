#pragma once

#include "lockstep/engine/tensor.hpp"

// Ops that lay values out in regular patterns. All keep integers and bools exact.
namespace lockstep {

/// 0, 1, ..., count - 1.
Tensor arange(int64_t count, Device device = {}, DType dtype = DType::kInt64);

Tensor flip(const Tensor& x, const Dims& axes);
/// Moves each entry of an axis on by its shift, and what falls off the end round to the start. With no axes, it takes
/// one shift, and moves the values in row-major order.
Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes = {});
/// So many copies along each axis. More `times` than axes make new leading axes.
Tensor repeat(const Tensor& x, const Dims& times);

/// Zeroes what is above a diagonal of the last two axes. Diagonal 1 is the one above the main one.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
/// Zeroes what is below it.
Tensor triu(const Tensor& x, int64_t diagonal = 0);

/// A view of windows of `size` entries, one every `step`. `axis` counts the windows, and a new last axis runs along
/// each.
Tensor unfold(const Tensor& x, int axis, int64_t size, int64_t step);

}  // namespace lockstep
