#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/loss_arguments.hpp"
#include "lockstep/layers/losses.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;

void validate_cross_entropy(const Tensor& logits, const Tensor& labels, const Tensor& class_weights) {
  compute::require_one_device("cross_entropy", {logits, labels, class_weights});
  if (logits.dim() < 2 || logits.size(1) == 0 ||
      labels.shape() != Shape{logits.size(0)}.joined(logits.shape().slice(2, logits.dim()))) {
    fail("cross_entropy: logits of shape {} don't fit labels of shape {}", logits.shape().str(), labels.shape().str());
  }
  if (class_weights.defined() && class_weights.shape() != Shape{logits.size(1)}) {
    fail("cross_entropy: class weights of shape {} don't fit {} classes", class_weights.shape().str(), logits.size(1));
  }
}

/// What the kernel makes of each row of logits.
struct ScoredRows {
  ScoredRows(const Tensor& logits, const Tensor& labels, const Tensor& class_weights) {
    validate_cross_entropy(logits, labels, class_weights);
    const Dims order = channels_last_order(logits.dim());
    x = to_layout(logits, order, compute::kernel_type(logits));
    const Tensor dense_labels = compute::as_indices("cross_entropy", labels);
    const Tensor weights = class_weights.defined() ? compute::in_layout(class_weights, {0}, DType::kFloat32) : Tensor();
    const int64_t rows = labels.numel();
    per_row = Tensor::empty({2, rows}, x.device());
    slopes = Tensor::empty(x.shape(), order, x.device(), DType::kFloat32);
    if (rows == 0) return;
    x.backend().cross_entropy({rows, x.size(1), x.elements(), dense_labels.data<int32_t>(), weights.data(),
                               per_row.data(), per_row.data() + rows, slopes.data()});
  }

  Tensor x, slopes;
  Tensor per_row;  ///< Losses, then weights.
};

WeightedTerms terms_of(const Tensor& logits, const Tensor& labels, const Tensor& class_weights) {
  const ScoredRows rows(logits, labels, class_weights);
  const auto half = [&](int64_t index) {
    return reshape(rows.per_row.flat(index * labels.numel(), labels.numel()), labels.shape());
  };
  const auto backward = [slopes = rows.slopes](const Tensor& dy, Gradients d) {
    Shape across_classes = slopes.shape();
    across_classes[1] = 1;
    compute::map_into("cross_entropy", d[0].buffer(), fn::Multiply{}, {reshape(dy, across_classes), slopes});
  };
  return {autograd::record(half(0), {rows.x}, backward), half(1)};
}

/// The terms for a target that gives all classes the same probability.
Tensor uniform_terms(const Tensor& logits, const Tensor& class_weights) {
  const Tensor logs = log_softmax(cast(logits, DType::kFloat32), 1);
  if (!class_weights.defined()) return -mean(logs, {1});
  return -mean(logs * reshape(class_weights.detach(), Shape{-1}.joined(Dims::filled(logits.dim() - 2, 1))), {1});
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const Tensor& class_weights) {
  const ScoredRows rows(logits, labels, class_weights);
  const Tensor totals = sum(rows.per_row, {1});
  const Tensor weight = totals.view({}, {}, 1), slopes = rows.slopes;
  return autograd::record(totals.view({}, {}) / weight, {rows.x}, [=](const Tensor& dy, Gradients d) {
    // Weighing keeps a batch whose classes all have weight zero from sending NaN to the other ranks.
    compute::map_into("cross_entropy", d[0].buffer(), fn::WeighQuotient{}, {dy, weight, slopes});
  });
}

Tensor cross_entropy_terms(const Tensor& logits, const Tensor& labels) {
  return terms_of(logits, whole_labels(labels), {}).terms;
}

WeightedTerms weighted_cross_entropy_terms(const Tensor& logits, const Tensor& labels,
                                           const CrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) fail("cross_entropy: label_smoothing must be in [0, 1], not {}", smoothing);
  validate_cross_entropy(logits, labels, options.class_weights);
  const ClassLabels classes("cross_entropy", labels, logits.size(1), options.ignore_index);
  auto [terms, weights] = terms_of(logits, classes.labels, options.class_weights);
  if (smoothing > 0) terms = terms * (1 - smoothing) + uniform_terms(logits, options.class_weights) * smoothing;
  if (!classes.counted.defined()) return {terms, weights};
  return {where(classes.counted, terms, 0), where(classes.counted, weights, 0)};
}

Tensor cross_entropy_loss(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  const auto [terms, weights] = weighted_cross_entropy_terms(logits, labels, options);
  const Tensor weight = sum_over_ranks(sum(weights));
  return sum_over_ranks(sum(terms)) * where(eq(weight, 0), 0, 1.0 / weight);
}

}  // namespace lockstep
