#pragma once

#include "lockstep/data/loading/step.hpp"
#include "lockstep/train/metrics/metric.hpp"

namespace lockstep {

/// The mean loss of a batch.
using Loss = std::function<Tensor(const Tensor& output, const Tensor& target)>;
/// The loss of all of a model's outputs together. It is the mean over this rank's samples, or else is made from the
/// results of sum_over_ranks. A masked target has NaN where a value is missing.
using JointLoss = std::function<Tensor(const Tensors& outputs, const Tensors& targets)>;

/// What one output of a model is trained towards. It has either `loss` or `terms`, or beside a JointLoss neither.
struct TaskHead {
  /// The name of its target. Otherwise the first head has the first target, and so on.
  std::string target;
  Loss loss;
  /// A loss for each value of the target, such as mse_terms. Their mean is taken over the values that are not masked,
  /// and weighted as the data set's `target_weight` says.
  Loss terms;
  double weight = 1;
  /// Scored on validation and test data.
  const Metric* metric = nullptr;
};

/// The loss of a model: the sum of its heads' mean losses, each times its weight. Each mean is over the global batch,
/// however a head's values are spread among the ranks, and a head that has none there adds nothing.
class Objective {
 public:
  /// A head for each of the model's outputs, in their order.
  explicit Objective(std::vector<TaskHead> heads);
  explicit Objective(Loss loss) : Objective(std::vector<TaskHead>{{.loss = std::move(loss)}}) {}
  /// `heads` only give the first outputs their metrics. There may be none.
  Objective(JointLoss loss, std::vector<TaskHead> heads);

  /// This batch's part of it, for DataParallel::backward.
  Tensor operator()(const Tensors& outputs, const data::Batch& batch) const;

  const std::vector<TaskHead>& heads() const { return heads_; }
  bool is_joint() const { return joint_ != nullptr; }
  /// The index of a head's target. Throws if there is none, or if it is masked and the head has no `terms`.
  size_t target_of(size_t head, const data::Fields& fields) const;
  /// Each head's mean loss over this batch alone, which means nothing where the batch has no weight. A joint loss is
  /// the only entry.
  std::vector<Tensor> mean_losses(const Tensors& outputs, const data::Batch& batch) const;

 private:
  std::vector<TaskHead> heads_;
  JointLoss joint_;
};

}  // namespace lockstep
