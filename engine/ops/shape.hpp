#pragma once

#include "lockstep/engine/tensor.hpp"

// Ops that move values about. They return a view where they can. Negative axes count from the end.
namespace lockstep {

/// One size may be -1, to be worked out. Elements keep their row-major order, however they lie in memory.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Joins the axes from `first` on.
Tensor flatten(const Tensor& x, int first = 1);
Tensor permute(const Tensor& x, const Dims& axes);
Tensor transpose(const Tensor& x, int a, int b);
/// Repeats along new leading axes and those of size one.
Tensor expand(const Tensor& x, const Shape& shape);
/// As Python's x[begin:end:step] along `axis`, with a positive step.
Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end, int64_t step = 1);
/// One entry of `axis`, without that axis.
Tensor select(const Tensor& x, int axis, int64_t index);
/// Drops `axis` if it has size one.
Tensor squeeze(const Tensor& x, int axis);
/// Adds an axis of size one, which is `axis` of the result.
Tensor unsqueeze(const Tensor& x, int axis);

Tensor concat(const std::vector<Tensor>& parts, int axis);
/// Along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis = 0);
/// The reverse of concat. Backward puts the parts' gradients together in one pass, where each slice would take its own.
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int axis = 0);
/// The reverse of stack, with a backward like split's.
std::vector<Tensor> unbind(const Tensor& x, int axis = 0);

Tensor cast(const Tensor& x, DType dtype);
/// The same values, of type `dtype`, dense in memory with the axes in `order`.
Tensor to_layout(const Tensor& x, const Dims& order, DType dtype);
/// Its former name.
inline Tensor arrange(const Tensor& x, const Dims& order, DType dtype) { return to_layout(x, order, dtype); }
Tensor contiguous(const Tensor& x);
Tensor channels_last(const Tensor& x);

}  // namespace lockstep
