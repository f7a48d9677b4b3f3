#include "lockstep/train/step/stepper.hpp"

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/trace.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/profiler.hpp"
#include "lockstep/kernels/waiting.hpp"

namespace lockstep {
namespace {

nn::Module& frozen(nn::Module& model, const StepperOptions& options) {
  for (const std::string& pattern : options.freeze) model.freeze(pattern);
  return model;
}

template <class Options>
Options common_options(const nn::Module& model, const StepperOptions& given) {
  Options options{.lr = given.lr, .max_grad_norm = given.max_grad_norm, .ema = given.ema};
  for (const auto& [pattern, factor] : given.lr_scale) {
    options.groups.push_back({.parameters = model.parameters_matching(pattern), .lr_scale = factor});
  }
  for (const std::string& pattern : given.no_decay) {
    options.groups.push_back({.parameters = model.parameters_matching(pattern), .weight_decay = 0});
  }
  options.weight_decay = given.weight_decay.value_or(options.weight_decay);
  return options;
}

std::unique_ptr<optim::Optimizer> make_optimizer(nn::Module& model, const StepperOptions& options) {
  const std::shared_ptr<Parameters> parameters = model.parameters();
  if (options.optimizer == OptimizerKind::kSgd) {
    auto sgd = common_options<optim::SgdOptions>(model, options);
    sgd.momentum = options.momentum;
    return std::make_unique<optim::SGD>(parameters, sgd);
  }
  if (options.momentum != 0) fail("only SGD has a momentum; choose `optimizer` sgd, or leave `momentum` out");
  if (options.optimizer == OptimizerKind::kAdam) {
    return std::make_unique<optim::Adam>(parameters, common_options<optim::AdamOptions>(model, options));
  }
  return std::make_unique<optim::AdamW>(parameters, common_options<optim::AdamWOptions>(model, options));
}

}  // namespace

Stepper::Stepper(nn::Module& model, Objective objective, const std::shared_ptr<Group>& group,
                 const StepperOptions& options)
    : model_(model),
      objective_(std::move(objective)),
      precision_(options.precision),
      tf32_convolutions_(options.tf32_convolutions),
      parallel_(frozen(model, options), group, options.parallel),
      optimizer_(make_optimizer(model, options)),
      group_(group) {
  require_precision(group->device(), precision_);
  group->device().backend().set_autotune(options.autotune);
  if (precision_ == Precision::kFp16) model.parameters()->scale_loss();
  if (options.graph && model.is_static() && group->capturable()) graph_.emplace(group->device());
}

void Stepper::run(const data::Step& step) {
  if (step.passes.empty()) return;
  std::optional<Waiting> waiting;  // A launch blocks while the GPU's queue is full.
  if (loss().device().is_cuda()) waiting.emplace(kWaitingForGpu);
  const bool traced = Trace::begin_step();
  if (graph_ && step.full && !traced && step.passes[0].structure.empty()) return replay(step);
  make_room();
  run_eagerly(step);
}

void Stepper::make_room() {
  if (graph_ && graph_is_in_the_way_) graph_->drop();
}

void Stepper::replay(const data::Step& step) {
  const kernels::ProfilerRange range("step");
  const bool was_captured = graph_->is_captured();
  graph_->run([&] { run_eagerly(step); });
  if (was_captured || !graph_->is_captured()) return;
  // An eager step needs about as much again. Ranks must agree on this, since they can only capture together.
  constexpr int64_t kMostSpareShares = 4;  // A quarter of what is free.
  std::array crowded = {graph_->bytes() > kMostSpareShares * group_->device().backend().spare_bytes() ? 1.0 : 0.0};
  group_->transport().sum(std::span<double>(crowded), "the survey of free memory");
  graph_is_in_the_way_ = crowded[0] > 0;
}

void Stepper::run_eagerly(const data::Step& step) {
  const Tensor& weights = model_.parameters()->values();
  kernels::Stream* stream = &weights.backend().compute_stream();
  const Autocast autocast(precision_, weights, tf32_convolutions_);
  for (const data::Batch& batch : step.passes) {
    // Sizes that vary would be timed afresh at every step.
    if (!batch.structure.empty()) weights.backend().set_autotune(false);
    BatchContext context = batch.context;  // It may have been made by hand.
    context.ranks = group_->size();
    context.collective = group_;
    const BatchScope scope(context);
    Tensor loss;
    in_phase({"forward", "compute", stream}, [&] {
      const Tensors outputs = model_(batch.inputs());
      loss = objective_(outputs, batch);
      if (watch_) watch_(outputs, batch);
    });
    parallel_.backward(loss);
  }
  in_phase({"update", "compute", stream}, [&] { optimizer_->step(); });
}

}  // namespace lockstep
