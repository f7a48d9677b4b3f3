#include "lockstep/engine/ops/fused.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/dropout_key.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;

void validate(const Tensor& x, const FusedOptions& options) {
  compute::require_one_device("fused", {x, options.residual});
  if (options.residual.defined() && options.residual.shape() != x.shape()) {
    fail("a residual of shape {} does not fit shape {}", options.residual.shape().str(), x.shape().str());
  }
  if (!(options.dropout >= 0 && options.dropout <= 1)) fail("dropout must be in [0, 1], not {}", options.dropout);
  if (options.norm) options.norm->validate(x);
}

/// Channels last for a norm. Otherwise as `x` lies, but sample by sample.
Dims working_order(const Tensor& x, bool has_norm) {
  if (has_norm || x.dim() == 0) return channels_last_order(x.dim());
  Dims order = x.order();
  auto* batch = std::find(order.begin(), order.end(), 0);
  std::rotate(order.begin(), batch, batch + 1);
  return order;
}

/// What forward and backward both read.
struct Saved {
  Tensor x, residual, table;
  kernels::Activation activation;
  DropoutKey dropout;
  Dims order;
  std::shared_ptr<Collective> collective;  ///< Null unless the statistics were shared.
  bool residual_is_z = false;
  Tensor signs;

  Tensor empty_like_x() const { return Tensor::empty(x.shape(), order, x.device(), x.dtype()); }
  kernels::Fused problem() const {
    const int64_t channels = table.defined() ? x.size(1) : 1;
    return {x.numel() / channels,      channels,   x.elements(), table.data(),
            residual.elements(),       activation, dropout.mask, residual_is_z,
            signs.data<std::uint8_t>()};
  }
};

enum Input { kX, kResidual, kWeight, kBias };

void backward(const Saved& saved, const Tensor& first_term, const Tensor& second_term, Gradients d) {
  const Tensor& x = saved.x;
  const bool has_norm = saved.table.defined();
  const auto sum_buffer = [&](Input input) {
    if (!has_norm) return Tensor();
    Tensor buffer = d[input] ? d[input].buffer() : Tensor::empty({x.size(1)}, x.device());
    if (x.numel() == 0) buffer.fill(0);
    return buffer;
  };
  const Tensor bias_sum = sum_buffer(kBias), weight_sum = sum_buffer(kWeight);
  kernels::NormSums sums{bias_sum.data(), weight_sum.data()};
  const auto prepare = [&](const Tensor& t) { return t.defined() ? compute::in_layout(t, saved.order, x.dtype()) : t; };
  const Tensor dy = prepare(first_term), more = prepare(second_term);

  // Where dz is cheap to compute again from the same two arrays, that is faster than to write it.
  kernels::Fused problem = saved.problem();
  const bool writes_dz = !has_norm || more.defined() || saved.residual.defined() || saved.signs.defined() ||
                         problem.dropout ||
                         !std::holds_alternative<kernels::fn::LeakyRelu>(kernels::simplified(problem.activation));
  const Tensor dz = writes_dz ? saved.empty_like_x() : Tensor();
  if (x.numel() > 0) x.backend().fused_backward(problem, {dy.elements(), more.elements()}, dz.elements(), sums);
  d[kResidual].set(dz);
  if (!has_norm || !d[kX]) return d[kX].set(dz);

  // The parameters' gradients stay this rank's own, since the reducer will sum them.
  const Tensor shared_sums = saved.collective ? concat({bias_sum, weight_sum}, 0) : Tensor();
  if (saved.collective) {
    saved.collective->all_reduce(shared_sums);
    sums = {shared_sums.data(), shared_sums.data() + x.size(1)};
  }
  if (writes_dz) problem = {problem.rows, problem.channels, problem.x, problem.norm};
  const Tensor dx = writes_dz && !d[kResidual] ? dz : saved.empty_like_x();
  if (x.numel() > 0) x.backend().norm_backward(problem, (writes_dz ? dz : dy).elements(), sums, dx.elements());
  d[kX].set(dx);
}

}  // namespace

Tensor fused(const Tensor& input, const FusedOptions& options) {
  validate(input, options);
  const auto& norm = options.norm;
  const Dims order = working_order(input, norm.has_value());
  const auto prepare = [&](const Tensor& t) {
    return t.defined() ? to_layout(t, order, compute::kernel_type(input)) : t;
  };
  const Tensor x = prepare(input);
  const Tensor residual = prepare(options.residual);
  Saved saved{.x = x,
              .residual = residual,
              .table = norm ? norm->table(x) : Tensor(),
              .activation = options.activation,
              .dropout = DropoutKey(x.shape(), x.device(), options.dropout, options.dropout_layer),
              .order = order,
              .collective = norm ? norm->sharers() : nullptr};
  const Tensor y = saved.empty_like_x();
  // Backward can then let the residual go. A GPU reads a bit in its place, and the CPU y, which the next layer keeps.
  const bool needs_only_signs =
      residual.defined() && options.dropout == 0 && std::holds_alternative<kernels::fn::Relu>(options.activation);
  if (needs_only_signs && x.device().is_cuda() && autograd::enabled()) {
    saved.signs = Tensor::empty({kernels::ceil_div(x.numel(), 8)}, x.device(), DType::kUInt8);
  }
  if (x.numel() > 0) x.backend().fused_forward(saved.problem(), y.elements());
  if (needs_only_signs) {
    saved.residual_is_z = !saved.signs.defined();
    saved.residual = saved.residual_is_z ? y : Tensor();
  }
  return autograd::record(y, {x, residual, norm ? norm->weight : Tensor(), norm ? norm->bias : Tensor()},
                          [saved](const Tensor& dy, const Tensor& more, Gradients d) { backward(saved, dy, more, d); });
}

}  // namespace lockstep
