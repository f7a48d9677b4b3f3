#pragma once

#include "lockstep/engine/tensor.hpp"

// Ops that follow integer indices along one axis, as PyTorch's of these names do. Sums are made in the order of the
// indices. An index outside the axis is an error on the CPU. On a GPU it gives NaN, or zero among integers.
namespace lockstep {

/// The entries of `axis` that a list of indices names.
Tensor index_select(const Tensor& x, int axis, const Tensor& indices);
/// `x`, with entry i of `source` along `axis` added to entry indices[i].
Tensor index_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);

/// Has the shape of `indices`. For axis 1, y[i][j] = x[i][indices[i][j]].
Tensor gather(const Tensor& x, int axis, const Tensor& indices);
/// `x`, with more added. For axis 1, source[i][j] goes to x[i][indices[i][j]].
Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source);

/// int64, with a new last axis that is one at the label and zero elsewhere.
Tensor one_hot(const Tensor& labels, int64_t classes);

}  // namespace lockstep
