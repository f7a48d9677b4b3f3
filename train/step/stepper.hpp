#pragma once

#include <optional>

#include "lockstep/data/loading/step.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/engine/step_graph.hpp"
#include "lockstep/train/step/data_parallel.hpp"
#include "lockstep/train/step/objective.hpp"

namespace lockstep {

enum class OptimizerKind { kSgd, kAdam, kAdamW };

struct StepperOptions {
  OptimizerKind optimizer = OptimizerKind::kAdam;
  double lr = 1e-3;
  /// For SGD.
  double momentum = 0;
  /// Unless given, the optimizer's own default.
  std::optional<double> weight_decay;
  double max_grad_norm = 0;
  Precision precision = Precision::kFp32;
  /// Whether to replay full steps from a graph, where the model is static and each rank has a GPU of its own.
  bool graph = true;
  /// Whether a GPU times the libraries' plans and takes the fastest. Runs then differ by rounding.
  bool autotune = false;
  DataParallelOptions parallel;
  // Fine-tuning. The patterns are those of Module::parameters_matching, and each must match something.
  std::vector<std::string> freeze;
  /// Factors on the learning rate. Where several match, the last one counts.
  std::vector<std::pair<std::string, double>> lr_scale;
  std::vector<std::string> no_decay;
  /// The decay of a moving average of the weights.
  std::optional<double> ema;
  /// See Autocast. It is `--precision auto`, the programs' default.
  bool tf32_convolutions = false;
};

/// Takes training steps: forward, backward, the sum over the ranks, and the update.
class Stepper {
 public:
  Stepper(nn::Module& model, Loss loss, const std::shared_ptr<Group>& group, const StepperOptions& options)
      : Stepper(model, Objective(std::move(loss)), group, options) {}
  Stepper(nn::Module& model, Objective objective, const std::shared_ptr<Group>& group, const StepperOptions& options);

  /// Only queues the work, on a GPU. Full steps must all come from one loader, since a graph keeps its addresses.
  void run(const data::Step& step);

  /// Before other work on the device, such as an evaluation: drops the graph, if memory is too short for both. Later
  /// steps capture it again. All ranks must call it.
  void make_room();

  /// Is shown each pass's outputs, before backward. A graph replays what it queues, so set it before the first step.
  void watch_outputs(std::function<void(const Tensors&, const data::Batch&)> watch) { watch_ = std::move(watch); }

  Tensor loss() const { return parallel_.loss(); }
  optim::Optimizer& optimizer() { return *optimizer_; }
  bool uses_graph() const { return graph_.has_value(); }

 private:
  void replay(const data::Step& step);
  void run_eagerly(const data::Step& step);

  nn::Module& model_;
  Objective objective_;
  Precision precision_;
  bool tf32_convolutions_;
  DataParallel parallel_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  std::optional<StepGraph> graph_;
  std::shared_ptr<Group> group_;
  bool graph_is_in_the_way_ = false;  ///< On any rank.
  std::function<void(const Tensors&, const data::Batch&)> watch_;
};

}  // namespace lockstep
