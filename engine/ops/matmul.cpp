#include "lockstep/engine/ops/matmul.hpp"

#include <algorithm>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/fused.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/product.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/folding.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using autograd::record;
using compute::multiply_into;
using compute::transposed;

Shape leading(const Tensor& x, int trailing) { return x.shape().slice(0, x.dim() - trailing); }

Tensor multiply(const Tensor& a, const Tensor& b, Precision precision, const Tensor& bias = {}) {
  const Shape shape = broadcast_shape("matmul", leading(a, 2), leading(b, 2)).joined({a.size(-2), b.size(-1)});
  Tensor out = Tensor::empty(shape, a.device(), storage_type(precision));
  multiply_into(out, a, b, precision, bias);
  return out;
}

/// The tensor cores' fast kernels need rows of a multiple of this many elements, and are six times as fast.
constexpr int64_t kRowUnit = 8;

bool pays_to_pad(const Tensor& x, const Tensor& weight, Precision precision) {
  constexpr int64_t kLargeSide = 128;
  return precision != Precision::kFp32 && weight.size(1) % kRowUnit != 0 &&
         std::min({leading(x, 1).product(), weight.size(0), weight.size(1)}) >= kLargeSide;
}

/// A function of the inputs, in the shape of the first, with zeros after each row up to a length of `room`.
Tensor map_padded(int64_t room, DType dtype, const kernels::Pointwise& function, std::initializer_list<Tensor> inputs) {
  const Tensor& x = *inputs.begin();
  Tensor result = Tensor::empty(leading(x, 1).joined({room}), x.device(), dtype);
  compute::map_into("linear", slice(result, -1, 0, x.size(-1)), function, inputs);
  slice(result, -1, x.size(-1), room).fill(0);
  return result;
}

Tensor padded(const Tensor& x, DType dtype) {
  const int64_t length = x.size(-1);
  return record(map_padded(kernels::round_up(length, kRowUnit), dtype, kernels::fn::Identity{}, {x}), {x},
                [=](const Tensor& dy, Gradients d) { d[0].set(slice(dy, -1, 0, length)); });
}

void validate_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  compute::require_one_device("linear", {x, weight, bias});
  if (weight.dim() != 2 || x.dim() == 0 || x.size(-1) != weight.size(1)) {
    fail("linear: an input of shape {} does not fit a weight of shape {}", x.shape().str(), weight.shape().str());
  }
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    fail("linear: a bias of shape {} does not fit a weight of shape {}", bias.shape().str(), weight.shape().str());
  }
}

/// What stands for norm(x) in a product. See kernels/folding.hpp.
struct FoldedInput {
  Tensor z, table, pivots;
};

FoldedInput fold_input(const Tensor& input, const Normalization& norm, DType dtype) {
  const int64_t rows = input.size(0), width = input.size(1), room = kernels::round_up(width, kRowUnit);
  const Device device = input.device();
  const Tensor x = compute::in_layout(input, {0, 1}, compute::kernel_type(input));
  // fp16 lacks the range for values that are not scaled. Running statistics must not spread one row's NaN to all.
  if (!device.is_cuda() || x.dtype() != DType::kFloat32 || dtype == DType::kFloat16 || !norm.training || rows == 0) {
    const Tensor table = norm.table(x), mean = select(table, 0, kernels::kMean);
    return {map_padded(room, dtype, kernels::fn::Standardise{}, {x, mean, select(table, 0, kernels::kInverseStd)}),
            table};
  }
  const Tensor z = Tensor::empty({rows, room}, device, dtype), pivots = Tensor::empty({room}, device);
  const Tensor moments = Tensor::empty({width, kernels::kMomentsWords}, device);
  x.backend().centre({rows, width, room, x.data(), z.elements(), pivots.data(), moments.data<kernels::Moments>()});
  return {z, norm.table_from(x, moments), pivots};
}

/// In at most one copy.
Tensor as_matrix(const Tensor& x, DType dtype) {
  const Shape shape{leading(x, 1).product(), x.size(-1)};
  const bool lies_so = reshaped_strides(x.shape(), x.strides(), shape).has_value();
  return reshape(lies_so ? cast(x, dtype) : to_layout(x, Dims::iota(x.dim()), dtype), shape);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  compute::require_one_device("matmul", {a, b});
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail("matmul: cannot multiply shapes {} and {}", a.shape().str(), b.shape().str());
  }
  if (b.dim() == 1) return reshape(matmul(a, reshape(b, {b.numel(), 1})), leading(a, 1));
  if (a.dim() == 1) return reshape(matmul(reshape(a, {1, a.numel()}), b), leading(b, 2).joined({b.size(-1)}));
  if (a.dim() > 2 && b.dim() == 2) {  // One tall product is faster than many short ones.
    return reshape(matmul(reshape(a, {leading(a, 1).product(), a.size(-1)}), b), leading(a, 1).joined({b.size(1)}));
  }
  const Precision precision = Autocast::on(a.device());
  const Tensor left = cast(a, storage_type(precision)), right = cast(b, storage_type(precision));
  return record(multiply(left, right, precision), {left, right}, [=](const Tensor& dy, Gradients d) {
    // An input that was not broadcast gets its gradient in its own layout, which spares the op before it a copy.
    const auto give = [&](autograd::Gradient& to, const Tensor& input, const Tensor& first, const Tensor& second) {
      if (leading(input, 2) != leading(dy, 2)) return to.set(multiply(first, second, precision));
      multiply_into(to.buffer(), first, second, precision);
    };
    if (d[0]) give(d[0], left, dy, transposed(right));
    if (d[1]) give(d[1], right, transposed(left), dy);
  });
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  validate_linear(x, weight, bias);
  // Rows may come in any order, so those of a transposed batch of sequences need no copy.
  if (x.dim() == 3 && x.size(0) > 1 && x.size(1) > 1 && x.strides() == dense_strides(x.shape(), {1, 0, 2}) &&
      x.size(2) > 0) {
    return transpose(linear(transpose(x, 0, 1), weight, bias), 0, 1);
  }
  const Precision precision = Autocast::on(x.device());
  const DType dtype = storage_type(precision);
  if (pays_to_pad(x, weight, precision)) return linear(padded(x, dtype), padded(weight, DType::kFloat32), bias);
  const Tensor rows = as_matrix(x, dtype);
  const Tensor master = to_layout(weight, {0, 1}, DType::kFloat32), w = Autocast::converted(master);
  const Tensor master_bias = bias.defined() ? to_layout(bias, {0}, DType::kFloat32) : bias;
  const auto backward = [=](const Tensor& gradient, Gradients d) {
    const Tensor dy = compute::in_layout(gradient, {0, 1}, dtype);
    if (d[1]) d[1].write_aside([=](const Tensor& dw) { multiply_into(dw, transposed(dy), rows, precision); });
    if (d[2]) d[2].write_aside([=](const Tensor& db) { compute::sum_rows_into(db, dy); });
    if (d[0]) d[0].set(multiply(dy, w, precision));
  };
  const Tensor y = record(multiply(rows, transposed(w), precision, Autocast::converted(master_bias)),
                          {rows, master, master_bias}, backward);
  return reshape(y, leading(x, 1).joined({weight.size(0)}));
}

Tensor normalized_linear(const Tensor& input, const Normalization& norm, const Tensor& weight, const Tensor& bias) {
  if (input.dim() != 2 || input.requires_grad() || !autograd::enabled() || !norm.weight.defined() ||
      !norm.bias.defined() || weight.numel() == 0) {
    return linear(fused(input, {.norm = norm}), weight, bias);
  }
  norm.validate(input);
  validate_linear(input, weight, bias);
  const Device device = input.device();
  const Precision precision = Autocast::on(device);
  const DType dtype = storage_type(precision);
  const Tensor w = to_layout(weight, {0, 1}, DType::kFloat32),
               b = bias.defined() ? to_layout(bias, {0}, DType::kFloat32) : bias;
  const FoldedInput in = fold_input(input, norm, dtype);
  const int64_t outputs = w.size(0), width = w.size(1), room = in.z.size(1);
  const auto folding = [=, norm_weight = norm.weight] {
    return kernels::Folding{outputs, width, room, in.table.data(), norm_weight.data(), in.pivots.data(), w.data()};
  };

  const Tensor scaled = Tensor::empty({outputs, room}, device, dtype),
               offsets = Tensor::empty({outputs}, device, dtype);
  kernels::Folding forward = folding();
  forward.bias = b.data();
  forward.scaled = scaled.elements();
  forward.offsets = offsets.elements();
  device.backend().fold(forward);
  const Tensor y = multiply(in.z, transposed(scaled), precision, offsets);
  return record(y, {w, b, norm.weight, norm.bias}, [=](const Tensor& gradient, Gradients d) {
    const auto buffer = [&](int which, const Shape& shape) {
      return d[which] ? d[which].buffer() : Tensor::empty(shape, device);
    };
    const Tensor dy = compute::in_layout(gradient, {0, 1}, dtype), d_scaled = Tensor::empty({outputs, room}, device);
    const Tensor dw = buffer(0, w.shape()), db = buffer(1, {outputs}), d_norm_weight = buffer(2, {width}),
                 d_norm_bias = buffer(3, {width});
    device.backend().aside([=] { compute::sum_rows_into(db, dy); });
    multiply_into(d_scaled, transposed(dy), in.z, precision);
    device.backend().rejoin();
    kernels::Folding backward = folding();
    backward.d_scaled = d_scaled.data();
    backward.d_offsets = db.data();
    backward.d_weight = dw.data();
    backward.d_norm_weight = d_norm_weight.data();
    backward.d_norm_bias = d_norm_bias.data();
    device.backend().fold(backward);
  });
}

}  // namespace lockstep
