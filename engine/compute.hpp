#pragma once

#include <initializer_list>
#include <string_view>

#include "lockstep/engine/tensor.hpp"
#include "lockstep/kernels/backend.hpp"

// The back end's general kernels, on tensors and without autograd: what ops and their gradients are made of.
// `op` names the caller in error messages.
namespace lockstep::compute {

/// Throws unless the defined tensors are all on one device.
void require_one_device(std::string_view op, std::initializer_list<Tensor> tensors);

/// Applies `function` to the inputs, broadcast to the shape of `out`.
void map_into(std::string_view op, const Tensor& out, const kernels::Pointwise& function,
              std::initializer_list<Tensor> inputs);

/// Applies `function` to the inputs, broadcast together. The result lies in memory as they do, and has their type
/// if that is one floating type, otherwise float32.
Tensor map(std::string_view op, const kernels::Pointwise& function, std::initializer_list<Tensor> inputs);
/// The same with a result of type `dtype`.
Tensor map_as(std::string_view op, DType dtype, const kernels::Pointwise& function,
              std::initializer_list<Tensor> inputs);

/// The tensor, dense in `order` and of type `dtype`. It is copied only if it isn't that already.
Tensor in_layout(const Tensor& x, const Dims& order, DType dtype);
/// Its former name.
inline Tensor arranged(const Tensor& x, const Dims& order, DType dtype) { return in_layout(x, order, dtype); }

/// Integers of any type as row-major int32, which is how kernels take indices and labels.
Tensor as_indices(std::string_view op, const Tensor& x);

/// The tensor on the CPU, row-major and of type `dtype`, as files and other ranks take it.
Tensor exported(const Tensor& x, DType dtype);

/// The type in which the device's kernels other than `map` can read `x`.
DType kernel_type(const Tensor& x);
/// The type in which `along_rows` can take `x`, beside arrays of type `others`.
inline DType row_type(const Tensor& x, DType others) { return x.device().is_cuda() ? kernel_type(x) : others; }

/// Reduces over `axes`, which stay with size one, and multiplies by `scale`. The result is float32.
Tensor reduce(const kernels::ReduceOp& reducer, const Tensor& x, const Dims& axes, float scale = 1);

/// Overwrites a dense float32 vector with the sum of the rows of `x`, which is dense, with that many values innermost.
void sum_rows_into(const Tensor& out, const Tensor& x);

/// Overwrites `out` with the product of two matrices, or batches of them. `out` is of the precision's type or
/// float32. With a bias, it is contiguous.
void multiply_into(const Tensor& out, const Tensor& a, const Tensor& b, Precision precision, const Tensor& bias = {});

/// Undoes broadcasting in a gradient.
Tensor sum_to(const Tensor& x, const Shape& shape);
/// sum_to of min(x, ceiling) * factors. If those two lie alike, the CPU does it in one pass.
Tensor sum_products_to(const Tensor& x, const Tensor& factors, const Shape& shape, float ceiling = kernels::kInfinity);

}  // namespace lockstep::compute
