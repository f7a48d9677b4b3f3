#include "lockstep/engine/ops/matmul.hpp"

#include <algorithm>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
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

/// With zeros at the end of each row.
Tensor padded(const Tensor& x, DType dtype) {
  const int64_t length = x.size(-1), room = kernels::round_up(length, kRowUnit);
  const Tensor result = Tensor::empty(leading(x, 1).joined({room}), x.device(), dtype);
  slice(result, -1, 0, length).copy_from(x);
  slice(result, -1, length, room).fill(0);
  return record(result, {x}, [=](const Tensor& dy, Gradients d) { d[0].set(slice(dy, -1, 0, length)); });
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
  compute::require_one_device("linear", {x, weight, bias});
  if (weight.dim() != 2 || x.dim() == 0 || x.size(-1) != weight.size(1)) {
    fail("linear: an input of shape {} does not fit a weight of shape {}", x.shape().str(), weight.shape().str());
  }
  if (bias.defined() && bias.shape() != Shape{weight.size(0)}) {
    fail("linear: a bias of shape {} does not fit a weight of shape {}", bias.shape().str(), weight.shape().str());
  }
  const Precision precision = Autocast::on(x.device());
  const DType dtype = storage_type(precision);
  if (pays_to_pad(x, weight, precision)) return linear(padded(x, dtype), padded(weight, DType::kFloat32), bias);
  const Tensor rows = reshape(cast(x, dtype), {leading(x, 1).product(), x.size(-1)});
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

}  // namespace lockstep
