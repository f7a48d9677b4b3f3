#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/loss_arguments.hpp"
#include "lockstep/layers/losses.hpp"

namespace lockstep {

Tensor multinomial_loss(const Tensor& logits, const Tensor& counts) {
  if (logits.dim() < 2) fail("multinomial_loss: shape {} has no axis of positions", logits.shape().str());
  const auto [x, t] = as_floats("multinomial_loss", logits, counts);
  const Tensor reads = flatten(t);
  const Tensor log_orderings = lgamma(sum(reads, {1}) + 1) - sum(lgamma(reads + 1), {1});
  return -mean(log_orderings + sum(reads * log_softmax(flatten(x), 1), {1}));
}

Tensor poisson_multinomial_loss(const Tensor& rates, const Tensor& counts, const PoissonMultinomialOptions& options) {
  constexpr std::string_view kOp = "poisson_multinomial_loss";
  const auto [x, t] = as_floats(kOp, rates, counts);
  const int axis = resolve_axis(kOp, options.axis, x.shape());
  if (axis == 0) fail("{}: the positions cannot be on the first axis of shape {}, the batch", kOp, x.shape().str());
  const Tensor rate = x + options.eps, count = t + options.eps;
  const Tensor total_rate = sum(rate, {axis}, true), total_count = sum(count, {axis}, true);
  const Tensor profile = -sum(count * log(rate / total_rate), {axis}, true);
  const Tensor total = total_rate - total_count * log(total_rate);
  return mean(profile + total * options.total_weight) / x.size(axis);
}

}  // namespace lockstep
