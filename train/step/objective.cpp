#include "lockstep/train/step/objective.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {
namespace {

/// A product in which a factor of zero wins over the NaN that is the mean of nothing.
Tensor weighed(const Tensor& loss, const Tensor& factor) {
  return autograd::record(compute::map("loss", kernels::fn::Weigh{}, {loss, factor}), {loss},
                          [factor](const Tensor& dy, autograd::Gradients d) { d[0].set(dy * factor); });
}

/// Where there is nothing to divide by, the sum is zero too, and stays so.
Tensor quotient(const Tensor& total, const Tensor& count) { return total / where(gt(count, 0), count, 1); }

Tensor terms_of(const TaskHead& head, const Tensor& output, const Tensor& target) {
  Tensor terms = head.terms(output, target);
  if (terms.shape() != target.shape()) {
    fail("a head's terms have shape {}, but must have its target's, {}", terms.shape().str(), target.shape().str());
  }
  return terms;
}

/// Zero where the target is missing. The loss sees a zero there, and whatever gradient it makes of that is dropped.
Tensor present_terms(const TaskHead& head, const Tensor& output, const Tensor& target) {
  const Tensor present = eq(target, target);
  const Tensor gated = output.shape() == target.shape() ? where(present, output, output.detach()) : output;
  return where(present, terms_of(head, gated, where(present, target, 0)), 0);
}

/// Each sample's mean term, weighted as the loader has weighed the sample. A masked target has its count of values
/// that are there in that weight already.
Tensor mean_of_terms(const TaskHead& head, const Tensor& output, const Tensor& target, bool masked,
                     const data::TargetWeight& weight) {
  const Shape by_sample = {target.size(0), target.shape().slice(1, target.dim()).product()};
  const Tensor sums = sum(reshape((masked ? present_terms : terms_of)(head, output, target), by_sample), {1});
  const Tensor means = masked ? quotient(sums, sum(reshape(eq(target, target), by_sample), {1})) : sums / by_sample[1];
  return quotient(sum(weighed(means, weight.of_samples())), weight.sum_on_device());
}

}  // namespace

Objective::Objective(std::vector<TaskHead> heads) : heads_(std::move(heads)) {
  if (heads_.empty()) fail("a model needs at least one head");
  for (size_t i = 0; i < heads_.size(); ++i) {
    const TaskHead& head = heads_[i];
    if (!head.loss == !head.terms) fail("head {} needs either a loss or terms, and not both", i);
    if (!(head.weight >= 0) || std::isinf(head.weight)) fail("head {} has weight {}", i, head.weight);
  }
}

Objective::Objective(JointLoss loss, std::vector<TaskHead> heads) : heads_(std::move(heads)), joint_(std::move(loss)) {
  if (!joint_) fail("the joint loss is empty");
  if (heads_.empty()) heads_.emplace_back();
  for (size_t i = 0; i < heads_.size(); ++i) {
    if (heads_[i].loss || heads_[i].terms || heads_[i].weight != 1) {
      fail("head {} cannot have a loss, terms or a weight beside a joint loss", i);
    }
  }
}

size_t Objective::target_of(size_t head, const data::Fields& fields) const {
  const std::string& name = heads_[head].target;
  if (joint_ && name.empty() && heads_[head].metric == nullptr) return 0;  // It only holds a place.
  const auto& targets = fields.targets;
  const size_t index = name.empty() ? head : std::ranges::find(targets, name, &data::Field::name) - targets.begin();
  if (index >= targets.size()) {
    fail("the data has no target {} for head {}; it has {}: {}", name.empty() ? std::to_string(head) : name, head,
         counted(std::ssize(targets), "target"), data::Fields::describe(targets));
  }
  if (targets[index].masked && !heads_[head].terms && !joint_) {
    fail("the target {} is masked, so its head needs terms, such as mse_terms, in place of a loss",
         targets[index].name);
  }
  return index;
}

std::vector<Tensor> Objective::mean_losses(const Tensors& outputs, const data::Batch& batch) const {
  if (joint_) return {joint_(outputs, batch.targets())};
  if (outputs.size() != heads_.size()) {
    fail("the model gives {}, but there are losses for {}; give each output a head", outputs.str(), heads_.size());
  }
  const Tensors targets = batch.targets();
  std::vector<Tensor> means;
  for (size_t i = 0; i < heads_.size(); ++i) {
    const TaskHead& head = heads_[i];
    const size_t index = batch.fields ? target_of(i, *batch.fields) : i;
    if (head.loss) {
      means.push_back(head.loss(outputs[i], targets[index]));
    } else if (!batch.fields) {
      means.push_back(mean(terms_of(head, outputs[i], targets[index])));
    } else {
      means.push_back(mean_of_terms(head, outputs[i], targets[index], batch.fields->targets[index].masked,
                                    batch.target_weights[index]));
    }
  }
  return means;
}

Tensor Objective::operator()(const Tensors& outputs, const data::Batch& batch) const {
  const std::vector<Tensor> means = mean_losses(outputs, batch);
  if (joint_) return means[0];
  Tensor total;
  for (size_t i = 0; i < heads_.size(); ++i) {
    Tensor term = heads_[i].weight == 1 ? means[i] : means[i] * heads_[i].weight;
    if (batch.target_weights.size() > 1) {
      term = weighed(term, batch.target_weights[target_of(i, *batch.fields)].relative_share());
    }
    total = total.defined() ? total + term : term;
  }
  return total;
}

}  // namespace lockstep
