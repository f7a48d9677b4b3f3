// Losses. Each is its terms, and then the reduction that it names.

#include <numbers>

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/importer/aten/totals.hpp"
#include "lockstep/layers/losses.hpp"

namespace lockstep::importer {
namespace {

enum Reduction { kNone, kMean, kSum };

Tensor reduced(const Call& c, const Tensor& terms) {
  const int64_t how = c.integer("reduction");
  return how == kNone ? terms : how == kMean ? average(c, terms) : total(c, terms);
}

using Terms = Tensor (*)(const Call& c, const Tensor& x, const Tensor& target);

Row loss(const char* names, const char* arguments, Terms terms_of) {
  const auto run = [terms_of](const Call& c) {
    const Tensor terms = terms_of(c, c.x(), c.tensor("target"));
    return reduced(c, c.has("weight") ? terms * c.tensor("weight") : terms);
  };
  return {names, arguments, run, Kind::kMean};
}

Tensor poisson(const Call& c, const Tensor& x, const Tensor& target) {
  Tensor terms = c.flag("log_input") ? poisson_nll_terms(x, target) : x - target * log(x + c.real("eps"));
  if (!c.flag("full")) return terms;
  const Tensor stirling = xlogy(target, target) - target + 0.5 * log(2 * std::numbers::pi * target);
  return terms + where(gt(target, 1), stirling, 0);
}

Tensor smooth_l1(const Call& c, const Tensor& x, const Tensor& target) {
  const double beta = c.real("beta");
  return beta == 0 ? l1_terms(x, target) : huber_terms(x, target, beta) / beta;
}

Tensor ranking(const Call& c) {
  return reduced(c, relu(c.real("margin") - c.tensor("target") * (c.x() - c.tensor("input2"))));
}

/// A mean divides by the weights of the labels that are not ignored.
Tensor weighted_mean(const Call& c, const WeightedTerms& parts) {
  if (c.integer("reduction") != kMean) return reduced(c, parts.terms);
  const Tensor own = stack({sum(parts.terms), sum(parts.weights)}, 0);
  const std::vector<Tensor> sums = unbind(c.node.across_ranks ? sum_over_ranks(own) : own, 0);
  return sums[0] / where(eq(sums[1], 0), 1, sums[1].detach());
}

/// The weights of the classes, laid along axis 1.
Tensor class_weights(const Call& c) {
  return reshape(c.tensor("weight"), Shape{c.x().size(1)}.joined(Shape::filled(c.x().dim() - 2, 1)));
}

Tensor of_classes(const Call& c) {
  const Tensor target = c.tensor("target");
  const double smoothing = c.real("label_smoothing");
  if (!is_floating(target.dtype())) {
    return weighted_mean(
        c, weighted_cross_entropy_terms(c.x(), target, {c.tensor("weight"), c.integer("ignore_index"), smoothing}));
  }
  const Tensor chances = affine(target, 1 - smoothing, smoothing / static_cast<double>(target.size(1)));
  return reduced(c, -sum(log_softmax(c.x(), 1) * (c.has("weight") ? chances * class_weights(c) : chances), {1}));
}

Tensor of_log_chances(const Call& c) {
  const Tensor counts = ne(c.tensor("target"), c.integer("ignore_index"));
  const Tensor labels = unsqueeze(where(counts, c.tensor("target"), 0), 1);
  const auto picked = [&](const Tensor& x) { return where(counts, squeeze(gather(x, 1, labels), 1), 0); };
  const Tensor weights = c.has("weight") ? picked(expand(class_weights(c), c.x().shape())) : counts;
  return weighted_mean(c, {-picked(c.x()) * weights, weights});
}

}  // namespace

Rows loss_rows() {
  return {
      loss("mse_loss", "self target reduction=1", [](auto& /*c*/, auto& x, auto& t) { return mse_terms(x, t); }),
      loss("l1_loss", "self target reduction=1", [](auto& /*c*/, auto& x, auto& t) { return l1_terms(x, t); }),
      loss("huber_loss", "self target reduction=1 delta=1",
           [](auto& c, auto& x, auto& t) { return huber_terms(x, t, c.real("delta")); }),
      loss("smooth_l1_loss", "self target reduction=1 beta=1", smooth_l1),
      loss("soft_margin_loss", "self target reduction=1",
           [](auto& /*c*/, auto& x, auto& t) { return softplus(-(x * t)); }),
      loss("binary_cross_entropy", "self target weight reduction=1",
           [](auto& /*c*/, auto& x, auto& t) { return bce_terms(x, t); }),
      loss("binary_cross_entropy_with_logits", "self target weight pos_weight reduction=1",
           [](auto& c, auto& x, auto& t) { return bce_with_logits_terms(x, t, c.tensor("pos_weight")); }),
      loss("kl_div", "self target reduction=1 log_target",
           [](auto& c, auto& x, auto& t) { return kl_div_terms(x, t, c.flag("log_target")); }),
      loss("poisson_nll_loss", "self target log_input full eps reduction", poisson),
      {"margin_ranking_loss", "input1 input2 target margin=0 reduction=1", ranking, Kind::kMean},
      {"cross_entropy_loss", "self target weight reduction=1 ignore_index=-100 label_smoothing=0", of_classes,
       Kind::kReduction},
      {"nll_loss nll_loss_nd nll_loss2d", "self target weight reduction=1 ignore_index=-100", of_log_chances,
       Kind::kReduction},
  };
}

}  // namespace lockstep::importer
