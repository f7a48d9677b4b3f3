#include "lockstep/engine/ops/fused.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/dropout_key.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/spatial.hpp"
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
  if (!options.residual_norm) return;
  if (!options.residual.defined()) fail("fused: there is a `residual_norm`, but no `residual`");
  options.residual_norm->validate(options.residual);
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
  Tensor x, residual, table, residual_table;
  kernels::Activation activation;
  DropoutKey dropout;
  Dims order;
  std::shared_ptr<Collective> collective;  ///< Null unless the statistics were shared.
  bool residual_is_z = false;
  Tensor signs;

  /// If the op pooled first, `x` holds the values that won among these.
  Tensor unpooled, winners;
  kernels::Window window;

  Tensor empty_like(const Tensor& other) const { return Tensor::empty(other.shape(), order, x.device(), x.dtype()); }
  /// What norm_backward takes: the norm of `of`, and that of the residual if there is one.
  kernels::Fused bare_norms(const Tensor& of) const {
    const int64_t channels = table.defined() ? of.size(1) : 1;
    return {.rows = of.numel() / channels,
            .channels = channels,
            .x = of.elements(),
            .norm = table.data(),
            .residual = residual_table.defined() ? residual.elements() : kernels::Elements{},
            .residual_norm = residual_table.data()};
  }
  kernels::Fused problem() const {
    kernels::Fused all = bare_norms(x);
    all.residual = residual.elements();
    all.activation = activation;
    all.dropout = dropout.mask;
    all.residual_is_z = residual_is_z;
    all.signs = signs.data<std::uint8_t>();
    return all;
  }
  kernels::Pooling pooling(bool backward, const Tensor& large, const Tensor& small) const {
    return {kernels::Pooling::Kind::kMax,
            backward,
            x.size(0),
            x.size(1),
            window,
            large.elements(),
            small.elements(),
            winners.elements(),
            table.data() + kernels::kScale * x.size(1)};
  }
};

enum Input { kX, kResidual, kBias, kWeight, kResidualBias, kResidualWeight };

/// Room for the gradients of the norms' parameters, in the order of NormSums.
std::vector<Tensor> sum_buffers(const Saved& saved, Gradients d) {
  std::vector<Tensor> buffers;
  const int end = saved.residual_table.defined() ? kResidualWeight + 1 : saved.table.defined() ? kWeight + 1 : kBias;
  for (int input = kBias; input < end; ++input) {
    buffers.push_back(d[input] ? d[input].buffer() : Tensor::empty({saved.x.size(1)}, saved.x.device()));
    if (saved.x.numel() == 0) buffers.back().fill(0);
  }
  return buffers;
}

kernels::NormSums as_sums(const std::vector<Tensor>& buffers) {
  const auto at = [&](size_t i) { return i < buffers.size() ? buffers[i].data() : nullptr; };
  return {at(0), at(1), at(2), at(3)};
}

/// Copies, so that the parameters' gradients stay this rank's own: the reducer will sum them.
std::vector<Tensor> over_ranks(Collective& ranks, std::vector<Tensor> sums) {
  const Tensor all = concat(sums, 0);
  ranks.all_reduce(all);
  for (int64_t i = 0, channels = sums[0].numel(); i < std::ssize(sums); ++i) sums[i] = all.flat(i * channels, channels);
  return sums;
}

void backward(const Saved& saved, const Tensor& first_term, const Tensor& second_term, Gradients d) {
  const Tensor& x = saved.x;
  kernels::Backend& backend = x.backend();
  const bool has_norm = saved.table.defined(), is_paired = saved.residual_table.defined();
  const auto prepare = [&](const Tensor& t) { return t.defined() ? compute::in_layout(t, saved.order, x.dtype()) : t; };
  const Tensor dy = prepare(first_term), more = prepare(second_term);
  std::vector<Tensor> sums = sum_buffers(saved, d);

  // Where dz is cheap to compute again from the same two arrays, that is faster than to write it.
  kernels::Fused problem = saved.problem();
  const bool writes_dz = !has_norm || more.defined() || saved.residual.defined() || saved.signs.defined() ||
                         saved.unpooled.defined() || problem.dropout ||
                         !std::holds_alternative<kernels::fn::LeakyRelu>(kernels::simplified(problem.activation));
  const Tensor dz = writes_dz ? saved.empty_like(x) : Tensor();
  if (x.numel() > 0) backend.fused_backward(problem, {dy.elements(), more.elements()}, dz.elements(), as_sums(sums));
  d[kResidual].set(dz);
  if (!has_norm || !(d[kX] || (is_paired && d[kResidual]))) return d[kX].set(dz);

  if (saved.collective) sums = over_ranks(*saved.collective, sums);
  if (saved.unpooled.defined()) {
    const Tensor dx = d[kX].buffer();
    if (x.numel() > 0)
      backend.unpool_norm(saved.pooling(true, dx, dz), saved.bare_norms(saved.unpooled), as_sums(sums));
    return;
  }
  if (writes_dz) problem = saved.bare_norms(x);
  const Tensor dx = writes_dz && !d[kResidual] && !is_paired ? dz : saved.empty_like(x);
  if (x.numel() > 0) backend.norm_backward(problem, (writes_dz ? dz : dy).elements(), as_sums(sums), dx.elements());
  d[kX].set(dx);
}

/// As at the end of a ResNet's block.
bool rectifies_a_sum(const FusedOptions& options) {
  return options.residual.defined() && options.dropout == 0 &&
         std::holds_alternative<kernels::fn::Relu>(options.activation);
}

/// Whether the kernels can apply both norms at once.
bool can_pair(const Tensor& x, const FusedOptions& options) {
  return x.device().is_cuda() && options.norm && rectifies_a_sum(options) &&
         options.norm->sharers() == options.residual_norm->sharers() &&
         compute::kernel_type(x) == compute::kernel_type(options.residual);
}

/// A norm keeps or reverses the order of a channel's values, and these activations keep it. So each window's winner can
/// be picked first, and only the winners need go through the rest.
bool can_pool_first(const FusedOptions& options, const kernels::Window& window) {
  const kernels::SimpleActivation activation = kernels::simplified(options.activation);
  const auto* rectifier = std::get_if<kernels::fn::LeakyRelu>(&activation);
  return options.norm && !options.residual.defined() && options.dropout == 0 && rectifier != nullptr &&
         rectifier->negative_slope >= 0 && compute::has_few_taps(window);
}

void pool_first(Saved& saved, const kernels::Window& window) {
  const auto empty = [&] { return compute::empty_output(saved.x, saved.x.size(1), window, saved.x.dtype()); };
  saved.window = window;
  if (autograd::enabled()) saved.winners = empty();
  saved.unpooled = std::exchange(saved.x, empty());
  if (saved.x.numel() > 0) saved.x.backend().pool(saved.pooling(false, saved.unpooled, saved.x));
}

/// `window`, unless null, is that of a max pool that can come first.
Tensor in_one_pass(const Tensor& input, const FusedOptions& options, const kernels::Window* window) {
  const auto &norm = options.norm, &residual_norm = options.residual_norm;
  const Dims order = working_order(input, norm.has_value());
  const auto prepare = [&](const Tensor& t) {
    return t.defined() ? to_layout(t, order, compute::kernel_type(input)) : t;
  };
  const Tensor x = prepare(input), residual = prepare(options.residual);
  Saved saved{.x = x,
              .residual = residual,
              .table = norm ? norm->table(x) : Tensor(),
              .residual_table = residual_norm ? residual_norm->table(residual) : Tensor(),
              .activation = options.activation,
              .dropout = DropoutKey(x.shape(), x.device(), options.dropout, options.dropout_layer),
              .order = order,
              .collective = norm ? norm->sharers() : nullptr};
  if (window != nullptr) pool_first(saved, *window);
  if (x.device().is_cuda() && rectifies_a_sum(options) && autograd::enabled()) {
    saved.signs = Tensor::empty({kernels::ceil_div(x.numel(), 8)}, x.device(), DType::kUInt8);
  }

  const Tensor y = saved.empty_like(saved.x);
  if (x.numel() > 0) x.backend().fused_forward(saved.problem(), y.elements());
  // Backward needs only the sign of that sum. A GPU reads a bit for it, and the CPU y, which the next layer keeps.
  if (rectifies_a_sum(options) && !residual_norm) {
    saved.residual_is_z = !saved.signs.defined();
    saved.residual = saved.residual_is_z ? y : Tensor();
  }
  const Normalization first = norm.value_or(Normalization{}), second = residual_norm.value_or(Normalization{});
  return autograd::record(y, {x, residual, first.bias, first.weight, second.bias, second.weight},
                          [saved](const Tensor& dy, const Tensor& more, Gradients d) { backward(saved, dy, more, d); });
}

}  // namespace

Tensor fused(const Tensor& input, const FusedOptions& options) {
  validate(input, options);
  if (!options.residual_norm || can_pair(input, options)) return in_one_pass(input, options, nullptr);
  FusedOptions rest = options;
  rest.residual = fused(options.residual, {.norm = std::exchange(rest.residual_norm, std::nullopt)});
  return in_one_pass(input, rest, nullptr);
}

Tensor fused_max_pool(const Tensor& input, const FusedOptions& options, const PerAxis& kernel,
                      const PoolOptions& pool) {
  validate(input, options);
  const kernels::Window window = compute::pool_window("max_pool", input, kernel, pool);
  return can_pool_first(options, window) ? in_one_pass(input, options, &window)
                                         : max_pool(fused(input, options), kernel, pool);
}

}  // namespace lockstep
