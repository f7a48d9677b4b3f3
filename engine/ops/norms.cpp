#include "lockstep/engine/ops/norms.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/group_norm.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using autograd::record;
using compute::in_layout;

enum Input { kX, kWeight, kBias };

/// A weight or a bias as the kernels read it: a dense float32 vector, of `absent` if there is none.
Tensor flat_parameter(std::string_view op, const Tensor& given, const Shape& shape, const Tensor& x, float absent) {
  if (!given.defined()) return Tensor::full({shape.product()}, absent, x.device());
  compute::require_one_device(op, {x, given});
  if (given.shape() != shape) {
    fail("{}: for an input of shape {}, the weight and the bias must have shape {}, not {}", op, x.shape().str(),
         shape.str(), given.shape().str());
  }
  return reshape(to_layout(given, Dims::iota(given.dim()), DType::kFloat32), {shape.product()});
}

/// `statistics` is (2, rows or groups).
kernels::Standardisation parts_of(const Tensor& statistics) {
  return {statistics.data(), statistics.data() + statistics.size(1)};
}

Tensor empty_like(const Tensor& x, const Dims& order) { return Tensor::empty(x.shape(), order, x.device(), x.dtype()); }

Tensor norm_of_rows(std::string_view op, const Tensor& input, const Shape& normalized, const Tensor& weight,
                    const Tensor& bias, double eps, bool centres, std::optional<DType> wanted = {}) {
  const int leading = input.dim() - normalized.size();
  if (normalized.empty() || leading < 0 || input.shape().slice(leading, input.dim()) != normalized) {
    fail("{}: shape {} does not end in {}", op, input.shape().str(), normalized.str());
  }
  const Dims order = kernels::memory_order(input.strides().slice(0, leading))
                         .joined(Dims::iota(input.dim()).slice(leading, input.dim()));
  const Tensor x = to_layout(input, order, compute::kernel_type(input));
  const Tensor y =
      Tensor::empty(x.shape(), order, x.device(), x.device().is_cuda() ? wanted.value_or(x.dtype()) : x.dtype());
  const Tensor w = flat_parameter(op, weight, normalized, x, 1), b = flat_parameter(op, bias, normalized, x, 0);
  const int64_t rows = x.shape().slice(0, leading).product(), length = normalized.product();
  const Tensor statistics = Tensor::empty({2, rows}, x.device());
  if (x.numel() > 0) {
    const kernels::row::Norm norm{centres, static_cast<float>(eps), w.data(), b.data(), parts_of(statistics)};
    x.backend().along_rows({norm, rows, length, 1, x.elements(), {}, y.elements()});
  }
  return record(y, {x, w, b}, [=](const Tensor& gradient, Gradients d) {
    if (x.numel() == 0) return d[kX].set(gradient);
    const auto sums = [&](Input which) {
      if (d[which]) return d[which].buffer();
      return d[kWeight] || d[kBias] ? Tensor::empty({length}, x.device()) : Tensor();
    };
    const Tensor dy = in_layout(gradient, order, compute::row_type(gradient, x.dtype())), dx = empty_like(x, order);
    const Tensor dw = sums(kWeight), db = sums(kBias);
    const kernels::row::NormBackward norm{centres, w.data(), parts_of(statistics), dw.data(), db.data()};
    x.backend().along_rows({norm, rows, length, 1, x.elements(), dy.elements(), dx.elements()});
    d[kX].set(dx);
  });
}

Tensor norm_of_groups(std::string_view op, const Tensor& input, int64_t groups, const Tensor& weight,
                      const Tensor& bias, double eps) {
  if (input.dim() < 2 || groups < 1 || input.size(1) % groups != 0) {
    fail("{}: shape {} is not (batch, channels, ...) with {} equal groups of channels", op, input.shape().str(),
         groups);
  }
  const Dims order = channels_last_order(input.dim());
  const Tensor x = to_layout(input, order, compute::kernel_type(input)), y = empty_like(x, order);
  const int64_t samples = x.size(0), channels = x.size(1), positions = x.shape().slice(2, x.dim()).product();
  const Tensor w = flat_parameter(op, weight, {channels}, x, 1), b = flat_parameter(op, bias, {channels}, x, 0);
  const Tensor statistics = Tensor::empty({2, samples * groups}, x.device());
  const auto run = [=](const Tensor& out, const Tensor& dy, const Tensor& weight_sums, const Tensor& bias_sums) {
    if (x.numel() == 0) return;
    x.backend().group_norm({samples, positions, channels, channels / groups, static_cast<float>(eps), w.data(),
                            b.data(), parts_of(statistics), x.elements(), out.elements(), dy.elements(),
                            weight_sums.data(), bias_sums.data()});
  };
  run(y, {}, {}, {});
  return record(y, {x, w, b}, [=](const Tensor& gradient, Gradients d) {
    if (x.numel() == 0) return d[kX].set(gradient);
    const Tensor dx = empty_like(x, order);
    const Tensor weight_sums = Tensor::empty({samples, channels}, x.device()),
                 bias_sums = empty_like(weight_sums, {0, 1});
    run(dx, in_layout(gradient, order, x.dtype()), weight_sums, bias_sums);
    if (d[kWeight]) d[kWeight].write_aside([=](const Tensor& dw) { compute::sum_rows_into(dw, weight_sums); });
    if (d[kBias]) d[kBias].write_aside([=](const Tensor& db) { compute::sum_rows_into(db, bias_sums); });
    d[kX].set(dx);
  });
}

/// With the reduced axes kept.
Tensor euclidean_lengths(const Tensor& x, const Dims& axes) {
  constexpr int64_t kLongest = 8192;  // `reduce` is slow on many short rows, but shares a long one among threads.
  const Dims order = x.order();
  if (x.numel() == 0 || axes.size() != 1 || axes[0] != order.back() || x.size(axes[0]) > kLongest) {
    return sqrt(compute::reduce(kernels::fn::SumOfSquares{}, x, axes));
  }
  Shape shape = x.shape();
  shape[axes[0]] = 1;
  Tensor out = Tensor::empty(shape, order, x.device(), DType::kFloat32);
  const Tensor rows = in_layout(x, order, DType::kFloat32);
  x.backend().along_rows({kernels::row::Length{out.data()}, out.numel(), x.size(axes[0]), 1, rows.elements()});
  return out;
}

/// Its gradient is zero where it is zero.
Tensor euclidean_norm(const Tensor& x, const Dims& axes) {
  const Tensor lengths = euclidean_lengths(x, axes);
  return record(lengths, {x},
                [=](const Tensor& dy, Gradients d) { d[0].set(x * where(eq(lengths, 0), 0.0, dy / lengths)); });
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized, const Tensor& weight, const Tensor& bias, double eps) {
  return norm_of_rows("layer_norm", x, normalized, weight, bias, eps, true);
}

Tensor layer_norm_for_products(const Tensor& x, const Shape& normalized, const Tensor& weight, const Tensor& bias,
                               double eps) {
  return norm_of_rows("layer_norm", x, normalized, weight, bias, eps, true, storage_type(Autocast::on(x.device())));
}

Tensor rms_norm(const Tensor& x, const Shape& normalized, const Tensor& weight, double eps) {
  return norm_of_rows("rms_norm", x, normalized, weight, {}, eps, false);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  return norm_of_groups("group_norm", x, groups, weight, bias, eps);
}

Tensor instance_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  if (x.dim() < 3 || x.shape().slice(2, x.dim()).product() == 1) {
    fail("instance_norm: shape {} is not (batch, channels, ...) with several values in a channel", x.shape().str());
  }
  return norm_of_groups("instance_norm", x, x.size(1), weight, bias, eps);
}

Tensor vector_norm(const Tensor& x, double order, const Dims& axes, bool keep_dims) {
  Dims reduced = axes.empty() ? Dims::iota(x.dim()) : axes, kept;
  for (int64_t& axis : reduced) axis = resolve_axis("vector_norm", axis, x.shape());
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (std::find(reduced.begin(), reduced.end(), axis) == reduced.end()) kept.push_back(axis);
  }
  if (kept.size() + reduced.size() != x.dim()) fail("vector_norm: axes {} name one axis twice", axes.str());
  if (order == 2) {
    const Tensor lengths = euclidean_norm(x, reduced);
    return keep_dims ? lengths : reshape(lengths, x.shape().pick(kept));
  }
  if (order == 0) return sum(ne(x, 0), axes, keep_dims);
  if (order == 1) return sum(abs(x), axes, keep_dims);
  if (std::isinf(order)) return order > 0 ? amax(abs(x), axes, keep_dims) : amin(abs(x), axes, keep_dims);
  // Zeros are kept from the powers, whose slopes are infinite there.
  const auto power = [](const Tensor& base, double exponent) {
    const Tensor is_zero = eq(base, 0);
    return where(is_zero, std::pow(0.0, exponent), pow(where(is_zero, 1.0, base), exponent));
  };
  return power(sum(power(abs(cast(x, DType::kFloat32)), order), axes, keep_dims), 1 / order);
}

}  // namespace lockstep
