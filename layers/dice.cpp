#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/loss_arguments.hpp"
#include "lockstep/layers/losses.hpp"

namespace lockstep {
namespace {

/// The probabilities, and the truth in their shape.
std::pair<Tensor, Tensor> against_labels(const Tensor& logits, const Tensor& target, const DiceOptions& options) {
  const int64_t classes = logits.size(1);
  if (classes < 2) fail("dice_loss: logits of one class need a target of their own shape, {}", logits.shape().str());
  const ClassLabels given("dice_loss", target, classes, options.ignore_index);
  const Tensor labels = unsqueeze(given.labels, 1);
  const Tensor each_class =
      reshape(arange(classes, logits.device()), Shape{-1}.joined(Dims::filled(logits.dim() - 2, 1)));
  Tensor weight = where(logical_and(ge(labels, 0), lt(labels, classes)), 1.0, kernels::kNaN);
  if (given.counted.defined()) weight = weight * unsqueeze(given.counted, 1);
  return {softmax(cast(logits, DType::kFloat32), 1) * weight, eq(labels, each_class) * weight};
}

std::pair<Tensor, Tensor> against_masks(const Tensor& logits, const Tensor& target, const DiceOptions& options) {
  if (options.ignore_index) fail("dice_loss: `ignore_index` needs labels, and not a target of the logits' shape");
  const auto [x, truth] = as_floats("dice_loss", logits, target);
  return {sigmoid(x), truth};
}

}  // namespace

Tensor dice_loss(const Tensor& logits, const Tensor& target, const DiceOptions& options) {
  const Shape& shape = logits.shape();
  const bool has_masks = target.shape() == shape;
  if (logits.dim() < 2 || (!has_masks && target.shape() != Shape{shape[0]}.joined(shape.slice(2, logits.dim())))) {
    fail("dice_loss: logits of shape {} need a target of that shape, or labels without its axis 1, and not {}",
         shape.str(), target.shape().str());
  }
  if (!options.include_background && shape[1] < 2) fail("dice_loss: shape {} has only the background", shape.str());
  const auto [found, truth] = (has_masks ? against_masks : against_labels)(logits, target, options);
  const auto by_class = [&](const Tensor& x) {
    Tensor sums = x.dim() > 2 ? sum(x, Dims::iota(x.dim()).slice(2, x.dim())) : x;
    if (!options.include_background) sums = slice(sums, 1, 1, shape[1]);
    return options.batch ? sum_over_ranks(sum(sums, {0})) : sums;
  };
  const Tensor overlap = by_class(found * truth), sizes = by_class(found + truth);
  return 1 - mean((2 * overlap + options.smooth) / (sizes + options.smooth));
}

}  // namespace lockstep
