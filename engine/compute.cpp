#include "lockstep/engine/compute.hpp"

#include <algorithm>

#include "lockstep/engine/layout.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::compute {
namespace {

bool contains(const Dims& axes, int64_t axis) { return std::find(axes.begin(), axes.end(), axis) != axes.end(); }

/// The positions in `order` of the innermost run of axes that are still to be reduced.
std::pair<int, int> innermost_run(const Shape& shape, const Dims& order, const Dims& axes) {
  const auto pending = [&](int position) { return contains(axes, order[position]) && shape[order[position]] > 1; };
  int last = order.size();
  while (last > 0 && !pending(last - 1)) --last;
  int first = last;
  while (first > 0 && (pending(first - 1) || shape[order[first - 1]] == 1)) --first;
  return {first, last};
}

/// `first` has the reducer, the scale and any factors, which lie as `x` does.
Tensor reduce_in_passes(const kernels::Reduction& first, const Tensor& x, const Dims& axes) {
  Shape target = x.shape();
  for (const int64_t axis : axes) target[axis] = 1;
  if (x.numel() == 0) {
    return Tensor::full(target, std::visit([](auto r) { return r.kIdentity; }, first.reducer) * first.scale,
                        x.device());
  }
  // The kernel reduces one run of axes that are neighbours in memory. Most reductions are one such run.
  const Dims order = x.order();
  Tensor input = in_layout(x, order, kernel_type(x));
  kernels::Reduction pass = first;
  do {
    const auto [begin, end] = innermost_run(input.shape(), order, axes);
    const Dims sizes = input.shape().pick(order);
    Shape shape = input.shape();
    for (const int64_t axis : order.slice(begin, end)) shape[axis] = 1;
    const Tensor output = Tensor::empty(shape, order, x.device(), DType::kFloat32);
    x.backend().reduce({pass.reducer, sizes.slice(0, begin).product(), sizes.slice(begin, end).product(),
                        sizes.slice(end, sizes.size()).product(), input.elements(), output.data(),
                        shape == target ? first.scale : 1, pass.factors, pass.ceiling});
    if (std::holds_alternative<kernels::fn::SumOfSquares>(pass.reducer)) pass.reducer = kernels::fn::Sum{};
    pass.factors = {};
    input = output;
  } while (input.shape() != target);
  return input;
}

Tensor reduce_to(const kernels::Reduction& first, const Tensor& x, const Shape& shape) {
  const Dims repeated = broadcast_strides("gradient", shape, Dims::filled(shape.size(), 1), x.shape());
  Dims axes;
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (repeated[axis] == 0) axes.push_back(axis);
  }
  const Tensor sum = reduce_in_passes(first, x, axes);
  return sum.view(shape, sum.strides().slice(x.dim() - shape.size(), x.dim()));
}

}  // namespace

void require_one_device(std::string_view op, std::initializer_list<Tensor> tensors) {
  const Device device = tensors.begin()->device();
  for (const Tensor& tensor : tensors) {
    if (tensor.defined() && tensor.device() != device) {
      fail("{}: one tensor is on {} and another on {}", op, device.name(), tensor.device().name());
    }
  }
}

void map_into(std::string_view op, const Tensor& out, const kernels::Pointwise& function,
              std::initializer_list<Tensor> inputs) {
  std::array<kernels::Strided, kernels::Iteration::kMaxOperands> operands;
  size_t count = 0;
  const auto add = [&](const Tensor& tensor) {
    require_one_device(op, {out, tensor});
    operands.at(count++) = {tensor.elements(), broadcast_strides(op, tensor.shape(), tensor.strides(), out.shape())};
  };
  add(out);
  for (const Tensor& input : inputs) add(input);
  if (out.numel() > 0) out.backend().map(function, kernels::Iteration(out.shape(), {operands.data(), count}));
}

Tensor map(std::string_view op, const kernels::Pointwise& function, std::initializer_list<Tensor> inputs) {
  DType dtype = inputs.begin()->dtype();
  for (const Tensor& input : inputs) dtype = common_type(dtype, input.dtype());
  return map_as(op, is_floating(dtype) ? dtype : DType::kFloat32, function, inputs);
}

Tensor map_as(std::string_view op, DType dtype, const kernels::Pointwise& function,
              std::initializer_list<Tensor> inputs) {
  const Tensor& first = *inputs.begin();
  Shape shape;
  for (const Tensor& input : inputs) shape = broadcast_shape(op, shape, input.shape());
  const auto* model = std::find_if(inputs.begin(), inputs.end(), [&](const Tensor& input) {
    return input.shape() == shape && !contains(input.strides(), 0);
  });
  Tensor out =
      Tensor::empty(shape, model != inputs.end() ? model->order() : Dims::iota(shape.size()), first.device(), dtype);
  map_into(op, out, function, inputs);
  return out;
}

Tensor in_layout(const Tensor& x, const Dims& order, DType dtype) {
  if (x.dtype() == dtype && x.is_dense(order)) return x;
  Tensor result = Tensor::empty(x.shape(), order, x.device(), dtype);
  result.copy_from(x);
  return result;
}

Tensor as_indices(std::string_view op, const Tensor& x) {
  if (is_floating(x.dtype()) || x.dtype() == DType::kBool) {
    fail("{}: indices and labels must be int32, int64 or uint8, not {}", op, name_of(x.dtype()));
  }
  if (x.dtype() != DType::kInt64) return in_layout(x, Dims::iota(x.dim()), DType::kInt32);
  Tensor result = Tensor::empty(x.shape(), x.device(), DType::kInt32);
  map_into(op, result, kernels::fn::ToIndex{}, {x});
  return result;
}

Tensor exported(const Tensor& x, DType dtype) { return in_layout(x.to(Device::cpu()), Dims::iota(x.dim()), dtype); }

DType kernel_type(const Tensor& x) {
  const bool is_taken = x.device().is_cuda() ? is_floating(x.dtype())
                                             : x.dtype() == DType::kBFloat16 && x.backend().supports(Precision::kBf16);
  return is_taken ? x.dtype() : DType::kFloat32;
}

Tensor reduce(const kernels::ReduceOp& reducer, const Tensor& x, const Dims& axes, float scale) {
  return reduce_in_passes({.reducer = reducer, .scale = scale}, x, axes);
}

void sum_rows_into(const Tensor& out, const Tensor& x) {
  if (x.numel() == 0) return out.fill(0);
  x.backend().reduce({kernels::fn::Sum{}, 1, x.numel() / out.numel(), out.numel(), x.elements(), out.data()});
}

Tensor sum_to(const Tensor& x, const Shape& shape) { return x.shape() == shape ? x : reduce_to({}, x, shape); }

Tensor sum_products_to(const Tensor& x, const Tensor& factors, const Shape& shape, float ceiling) {
  const bool alike = x.shape() == factors.shape() && x.dtype() == factors.dtype() && x.dtype() == kernel_type(x) &&
                     x.is_dense(x.order()) && factors.is_dense(x.order());
  if (alike && x.shape() != shape) return reduce_to({.factors = factors.elements(), .ceiling = ceiling}, x, shape);
  if (ceiling == kernels::kInfinity) return sum_to(map("gradient", kernels::fn::Multiply{}, {factors, x}), shape);
  return sum_to(map("gradient", kernels::fn::CappedProduct{ceiling}, {x, factors}), shape);
}

}  // namespace lockstep::compute
