#pragma once

#include <optional>

#include "lockstep/engine/tensor.hpp"

// Each loss is a float32 scalar: the mean over the batch, which is NaN for an empty one.
namespace lockstep {

Tensor mse_loss(const Tensor& output, const Tensor& target);
/// The sum over the last axis of the mean squared errors.
Tensor summed_mse_loss(const Tensor& output, const Tensor& target);
Tensor l1_loss(const Tensor& output, const Tensor& target);
Tensor huber_loss(const Tensor& output, const Tensor& target, double delta = 1);

/// Each term is exp(log_rate) - target * log_rate.
Tensor poisson_nll_loss(const Tensor& log_rate, const Tensor& target);

/// `logits` is (batch, classes, ...), and `labels` is integers (batch, ...). With `class_weights`, the mean is
/// weighted. A label outside the classes makes the loss NaN.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const Tensor& class_weights = {});

/// A probability outside [0, 1] makes the loss NaN.
Tensor binary_cross_entropy(const Tensor& probability, const Tensor& target);
/// `pos_weight` weighs the positive targets, and broadcasts.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, const Tensor& pos_weight = {});
/// The mean of each sample's sum, as with PyTorch's reduction="batchmean".
Tensor kl_div(const Tensor& log_output, const Tensor& target, bool log_target = false);

/// BPNet's profile loss: the negative log-likelihood of a sample's `counts`, given their total. One softmax spans all
/// axes but the first.
Tensor multinomial_loss(const Tensor& logits, const Tensor& counts);

struct PoissonMultinomialOptions {
  /// Of the Poisson term.
  double total_weight = 1;
  /// That of the positions.
  int axis = -1;
  double eps = 1e-6;
};
/// Borzoi's loss, for `rates` that are not negative: a multinomial term for each track's profile and a Poisson term for
/// its total, both divided by the number of positions.
Tensor poisson_multinomial_loss(const Tensor& rates, const Tensor& counts,
                                const PoissonMultinomialOptions& options = {});

// The terms of those means, in the target's shape, as with PyTorch's reduction="none". A masked target needs these.

Tensor mse_terms(const Tensor& output, const Tensor& target);
Tensor l1_terms(const Tensor& output, const Tensor& target);
Tensor huber_terms(const Tensor& output, const Tensor& target, double delta = 1);
Tensor bce_terms(const Tensor& probability, const Tensor& target);
Tensor bce_with_logits_terms(const Tensor& logits, const Tensor& target, const Tensor& pos_weight = {});
Tensor kl_div_terms(const Tensor& log_output, const Tensor& target, bool log_target = false);
Tensor poisson_nll_terms(const Tensor& log_rate, const Tensor& target);
/// Its labels may also be whole numbers of a floating type, as those of a masked target are.
Tensor cross_entropy_terms(const Tensor& logits, const Tensor& labels);

// The rest may use sum_over_ranks, so every rank that shares the batch must call them, also one without samples.
// A label that is neither a class nor ignored throws on the CPU, and makes the loss NaN on a GPU.

struct CrossEntropyOptions {
  Tensor class_weights;
  std::optional<int64_t> ignore_index;
  double label_smoothing = 0;
};
/// PyTorch's cross_entropy, over the labels of all ranks. If they have no weight, as when all are ignored, it is zero.
Tensor cross_entropy_loss(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {});

struct WeightedTerms {
  Tensor terms, weights;
};
/// This rank's part of that loss, which is sum(terms) / sum(weights). Both have the labels' shape.
WeightedTerms weighted_cross_entropy_terms(const Tensor& logits, const Tensor& labels,
                                           const CrossEntropyOptions& options = {});

struct DiceOptions {
  /// Whether a class has one score for the whole batch, and not one for each sample.
  bool batch = false;
  /// Whether class 0 counts.
  bool include_background = true;
  /// Added to both halves of the fraction.
  double smooth = 1e-5;
  /// Only for labels.
  std::optional<int64_t> ignore_index;
};
/// One minus the mean soft Dice score of `logits`, which is (batch, classes, ...). Against labels (batch, ...) it takes
/// their softmax, and against a target of their own shape their sigmoid.
Tensor dice_loss(const Tensor& logits, const Tensor& target, const DiceOptions& options = {});

}  // namespace lockstep
