#include "lockstep/layers/losses.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/loss_arguments.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;

template <class Loss>
Tensor terms_of(std::string_view op, const Tensor& output, const Tensor& target) {
  require_same_shape(op, output, target);
  Tensor terms = Tensor::empty(output.shape(), output.order(), output.device(), DType::kFloat32);
  compute::map_into(op, terms, Loss{}, {output, target});
  return terms;
}

/// `loss` is the terms, or their sum, times `scale`.
template <class Loss>
Tensor record_loss(std::string_view op, const Tensor& loss, float scale, const Tensor& output, const Tensor& target) {
  return autograd::record(loss, {output, target}, [=](const Tensor& dy, Gradients d) {
    if (d[0]) compute::map_into(op, d[0].buffer(), fn::LossBackward<Loss>{scale, false}, {dy, output, target});
    if (d[1]) compute::map_into(op, d[1].buffer(), fn::LossBackward<Loss>{scale, true}, {dy, output, target});
  });
}

template <class Loss>
Tensor mean_loss(std::string_view op, const Tensor& output, const Tensor& target) {
  const Tensor terms = terms_of<Loss>(op, output, target);
  const auto scale = static_cast<float>(1 / static_cast<double>(output.numel()));
  const Tensor loss = reshape(compute::reduce(fn::Sum{}, terms, Dims::iota(terms.dim()), scale), {});
  return record_loss<Loss>(op, loss, scale, output, target);
}

template <class Loss>
Tensor loss_terms(std::string_view op, const Tensor& output, const Tensor& target) {
  return record_loss<Loss>(op, terms_of<Loss>(op, output, target), 1, output, target);
}

}  // namespace

Tensor mse_loss(const Tensor& output, const Tensor& target) {
  return mean_loss<fn::SquaredError>("mse_loss", output, target);
}

Tensor summed_mse_loss(const Tensor& output, const Tensor& target) {
  return mse_loss(output, target) * static_cast<double>(output.size(-1));
}

Tensor poisson_nll_loss(const Tensor& log_rate, const Tensor& target) {
  return mean_loss<fn::PoissonNll>("poisson_nll_loss", log_rate, target);
}

Tensor mse_terms(const Tensor& output, const Tensor& target) {
  return loss_terms<fn::SquaredError>("mse_terms", output, target);
}

Tensor poisson_nll_terms(const Tensor& log_rate, const Tensor& target) {
  return loss_terms<fn::PoissonNll>("poisson_nll_terms", log_rate, target);
}

Tensor l1_terms(const Tensor& output, const Tensor& target) {
  const auto [x, t] = as_floats("l1_loss", output, target);
  return abs(x - t);
}

Tensor huber_terms(const Tensor& output, const Tensor& target, double delta) {
  if (!(delta > 0)) fail("huber_loss: delta must be positive, not {}", delta);
  const auto [x, t] = as_floats("huber_loss", output, target);
  const Tensor error = x - t, slope = clamp(error, -delta, delta);
  return slope * (error - slope / 2);
}

Tensor bce_terms(const Tensor& probability, const Tensor& target) {
  // PyTorch's bounds, which keep the loss and its gradient finite at 0 and 1.
  constexpr double kLeastLog = -100, kLeastVariance = 1e-12;
  const auto [tracked_p, tracked_t] = as_floats("binary_cross_entropy", probability, target);
  const Tensor p = tracked_p.detach(), t = tracked_t.detach();
  const Tensor log_yes = clamp(log(p), kLeastLog, 0), log_no = clamp(log1p(-p), kLeastLog, 0);
  return autograd::record((t - 1) * log_no - t * log_yes, {tracked_p, tracked_t}, [=](const Tensor& dy, Gradients d) {
    if (d[0]) d[0].set(dy * (p - t) / clamp(p * (1 - p), kLeastVariance, 1));
    if (d[1]) d[1].set(dy * (log_no - log_yes));
  });
}

Tensor bce_with_logits_terms(const Tensor& logits, const Tensor& target, const Tensor& pos_weight) {
  constexpr std::string_view kOp = "binary_cross_entropy_with_logits";
  const auto [x, t] = as_floats(kOp, logits, target);
  if (pos_weight.defined() && broadcast_shape(kOp, x.shape(), pos_weight.shape()) != x.shape()) {
    fail("{}: a pos_weight of shape {} does not fit shape {}", kOp, pos_weight.shape().str(), x.shape().str());
  }
  return (pos_weight.defined() ? t * pos_weight : t) * softplus(-x) + (1 - t) * softplus(x);
}

Tensor kl_div_terms(const Tensor& log_output, const Tensor& target, bool log_target) {
  const auto [x, t] = as_floats("kl_div", log_output, target);
  return log_target ? exp(t) * (t - x) : t * (log(where(eq(t, 0), 1, t)) - x);
}

Tensor l1_loss(const Tensor& output, const Tensor& target) { return mean(l1_terms(output, target)); }

Tensor huber_loss(const Tensor& output, const Tensor& target, double delta) {
  return mean(huber_terms(output, target, delta));
}

Tensor binary_cross_entropy(const Tensor& probability, const Tensor& target) {
  return mean(bce_terms(probability, target));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, const Tensor& pos_weight) {
  return mean(bce_with_logits_terms(logits, target, pos_weight));
}

Tensor kl_div(const Tensor& log_output, const Tensor& target, bool log_target) {
  return sum(kl_div_terms(log_output, target, log_target)) / log_output.size(0);
}

}  // namespace lockstep
