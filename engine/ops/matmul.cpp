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
  if (input.dim() != 2 || input.requires_grad() || !norm.weight.defined()) {
    return linear(fused(input, {.norm = norm}), weight, bias);
  }
  norm.validate(input);
  validate_linear(input, weight, bias);
  const Precision precision = Autocast::on(input.device());
  const DType dtype = storage_type(precision);
  const int64_t width = weight.size(1), outputs = weight.size(0);
  const int64_t room = pays_to_pad(input, weight, precision) ? kernels::round_up(width, kRowUnit) : width;

  // y = z (w scale)' + (shift w' + bias), where z is x, standardised.
  const Tensor w = to_layout(weight, {0, 1}, DType::kFloat32), scale = norm.weight;
  const Tensor shift = norm.bias.view({1, width}, {width, 1}), offset = Tensor::empty({outputs}, w.device(), dtype);
  w.backend().aside([=] {
    const Tensor exact = bias.defined() ? compute::in_layout(bias, {0}, DType::kFloat32) : bias;
    offset.copy_from(multiply(shift, transposed(w), Precision::kFp32, exact).flat());
  });
  const Tensor scaled = map_padded(room, dtype, kernels::fn::Multiply{}, {w, scale});
  const Tensor x = compute::in_layout(input, {0, 1}, compute::kernel_type(input)), table = norm.table(x);
  const Tensor z = map_padded(room, dtype, kernels::fn::Standardise{},
                              {x, select(table, 0, kernels::kMean), select(table, 0, kernels::kInverseStd)});
  w.backend().rejoin();
  const Tensor y = multiply(z, transposed(scaled), precision, offset);
  return record(y, {w, bias, norm.weight, norm.bias}, [=](const Tensor& gradient, Gradients d) {
    const Tensor dy = compute::in_layout(gradient, {0, 1}, dtype), sums = Tensor::empty({1, outputs}, dy.device());
    compute::sum_rows_into(sums, dy);
    d[1].set(sums.flat());
    if (d[3])
      d[3].write_aside([=](const Tensor& out) { multiply_into(reshape(out, {1, width}), sums, w, Precision::kFp32); });
    if (!d[0] && !d[2]) return;
    const Tensor with_padding = Tensor::empty({outputs, room}, dy.device()),
                 of_scaled = slice(with_padding, 1, 0, width);
    multiply_into(with_padding, transposed(dy), z, precision);
    if (d[2])
      d[2].write_aside([=](const Tensor& out) { out.copy_from(compute::sum_products_to(of_scaled, w, {width})); });
    if (!d[0]) return;
    d[0].write_aside([=](const Tensor& out) {
      compute::map_into("linear", out, kernels::fn::Multiply{}, {of_scaled, scale});
      compute::product_into(out, transposed(sums), shift, {Precision::kFp32, {}, 1, /*accumulates=*/true});
    });
  });
}

}  // namespace lockstep
