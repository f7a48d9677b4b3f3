#include "lockstep/importer/model.hpp"

#include <algorithm>

#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/importer/load.hpp"
#include "lockstep/importer/run/executor.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/layers/fusable.hpp"

namespace lockstep::importer {
namespace {

/// Checks the tensors against their ports, and converts them.
std::vector<Tensor> admitted(std::span<const Tensor> given, const std::vector<Port>& ports) {
  if (given.size() != ports.size())
    fail("the model takes {}, but was given {}", counted(std::ssize(ports), "tensor"), given.size());
  std::vector<Tensor> result;
  for (const Port& port : ports) {
    const Tensor& x = given[result.size()];
    const auto fits = [](int64_t size, int64_t wanted) { return size == wanted || wanted == Port::kAnySize; };
    if (x.dim() == 0 || !std::ranges::equal(x.shape().slice(1, x.dim()), port.shape, fits)) {
      fail("the model's {} needs samples of shape {}, but was given a batch of shape {}", port.name, port.shape.str(),
           x.shape().str());
    }
    result.push_back(is_floating(x.dtype()) && is_floating(port.dtype) ? x : cast(x, port.dtype));
  }
  return result;
}

/// Constants are no part of the `state_dict`, so they follow the inputs, in a first run that is never captured.
std::vector<Tensor> run_on(Program& program, const std::vector<Tensor>& inputs) {
  const Device device = inputs.at(0).device();
  for (auto& [id, value] : program.constants) {
    value = value.map([&](const Value& each) {
      return each.as<Tensor>() != nullptr && each.tensor().device() != device ? each.tensor().to(device) : each;
    });
  }
  return execute(program, inputs);
}

/// Over the model's own buffers.
std::shared_ptr<RunningStatistics> statistics_of(const Program& program, const Program::State& mean,
                                                 const Program::State& variance, double momentum) {
  auto statistics = std::make_shared<RunningStatistics>(0, momentum);
  statistics->mean = mean.tensor;
  statistics->variance = variance.tensor;
  const std::string counter = mean.name.substr(0, mean.name.rfind('.') + 1) + "num_batches_tracked";
  const auto found = std::ranges::find(program.state, counter, &Program::State::name);
  if (found == program.state.end() || found->tensor.dtype() != DType::kInt64 || found->tensor.numel() != 1) {
    fail("{} is updated by batch_norm, but there is no {}; use nn.BatchNorm", mean.name, counter);
  }
  statistics->batches = found->tensor;
  return statistics;
}

}  // namespace

struct Model::Parts : Loaded {
  std::string title;
  /// For each BatchNorm whose weight is trained. Once that is frozen, so are its statistics.
  std::vector<std::pair<nn::BatchNorm*, Tensor>> trained_norms;
};

Model::Model(const std::filesystem::path& archive, const Options& options)
    : parts_(std::make_unique<Parts>(Parts{load(archive, options), archive.filename().string()})) {
  if (const std::vector<std::string> lines = parts_->problems.lines(); !lines.empty()) {
    std::string text =
        fmt::format("the model {} cannot be {}:", archive.string(), options.training ? "trained" : "run");
    for (const std::string& line : lines) text += "\n  - " + line;
    throw Error(text);
  }
  for (const Program::State& state : parts_->state) {
    const bool is_trained = state.tensor.requires_grad();
    if (state.is_parameter && is_floating(state.tensor.dtype())) {
      add_parameter(state.name, state.tensor).set_requires_grad(is_trained);
    } else {
      add_buffer(state.name, state.tensor);
    }
  }
  if (parts_->training) add_norms();
}

Model::~Model() = default;

/// A layer for each BatchNorm that measures its batches, which the rest of Lockstep then treats as any other.
void Model::add_norms() {
  Program& program = *parts_->training;
  std::vector<std::pair<Tensor, nn::BatchNorm*>> norms;
  const auto add_norm = [&](Node& node) {
    if (node.name != "batch_norm" || !node.is_on("training")) return;
    const Program::State *mean = program.state_of(node.id_of("running_mean")),
                         *variance = program.state_of(node.id_of("running_var"));
    const auto same = [&](const auto& each) { return mean != nullptr && each.first.is_same(mean->tensor); };
    if (const auto found = std::ranges::find_if(norms, same); found != norms.end()) {
      parts_->warnings.push_back(fmt::format(
          "{} runs more than once in a step. Its running statistics move once, towards the mean of those runs",
          node.layer));
      node.norm = found->second;
      return;
    }
    std::shared_ptr<RunningStatistics> statistics;
    if (node.is_on("running_mean")) {
      if (mean == nullptr || variance == nullptr)
        fail("the running statistics of {} must be buffers of the state_dict", node.layer);
      statistics = statistics_of(program, *mean, *variance, node["momentum"].real());
    }
    nn::BatchNorm& norm = add(fmt::format("norm {}", norms.size()), nn::BatchNorm(statistics));
    norms.emplace_back(mean != nullptr ? mean->tensor : Tensor(), &norm);
    node.norm = &norm;
    const Program::State* weight = program.state_of(node.id_of("weight"));
    if (weight != nullptr && weight->tensor.requires_grad()) parts_->trained_norms.emplace_back(&norm, weight->tensor);
  };
  for (Node& node : program.nodes) {
    if (node.inner) add_norm(*node.inner);
    add_norm(node);
  }
}

Tensors Model::forward_many(const Tensors& inputs) {
  for (const auto& [norm, weight] : parts_->trained_norms) norm->train(weight.requires_grad());
  Program& program = is_training() && parts_->training ? *parts_->training : parts_->evaluation;
  const std::vector<Tensor> results = run_on(program, admitted(inputs.all(), parts_->inputs));
  Tensors outputs;
  for (const Port& port : parts_->outputs) outputs.add({port.name, results[outputs.size()]});
  return outputs;
}

Tensor Model::loss(const Tensors& outputs, const Tensors& targets) {
  if (!parts_->loss) fail("the model {} has no loss", title());
  // A data set without targets has an empty one in their place.
  std::vector<Tensor> arguments =
      parts_->targets.empty() ? std::vector<Tensor>() : admitted(targets.all(), parts_->targets);
  // As under PyTorch's autocast, a loss is computed in float32.
  for (const Tensor& output : outputs) {
    arguments.insert(arguments.end() - std::ssize(parts_->targets),
                     is_floating(output.dtype()) ? cast(output, DType::kFloat32) : output);
  }
  return reshape(run_on(*parts_->loss, arguments)[0], {});
}

std::string Model::loss_kind() const {
  static const std::map<std::string, std::string> kKinds = {{"cross_entropy_loss", "cross-entropy"},
                                                            {"nll_loss_nd", "cross-entropy"},
                                                            {"mse_loss", "mse"},
                                                            {"l1_loss", "l1"},
                                                            {"huber_loss", "huber"},
                                                            {"smooth_l1_loss", "huber"},
                                                            {"binary_cross_entropy_with_logits", "bce"},
                                                            {"poisson_nll_loss", "poisson"}};
  if (!parts_->loss || parts_->outputs.size() != 1 || parts_->targets.size() != 1) return "";
  // Only if it takes the output and the target as they are.
  const Program& loss = *parts_->loss;
  const auto is_direct = [&](const Node& node) {
    return kKinds.contains(node.name) && node.id_of("self") == loss.inputs[0].id &&
           node.id_of("target") == loss.inputs[1].id;
  };
  const bool is_broadcast =
      loss.nodes.size() == 2 && loss.nodes[0].name == "broadcast_tensors" && kKinds.contains(loss.nodes[1].name);
  const auto found = is_broadcast ? loss.nodes.begin() + 1 : std::ranges::find_if(loss.nodes, is_direct);
  if (found == loss.nodes.end()) return "";
  // By that name, the output's activation decides between rates and their logarithms.
  const bool is_misread =
      found->name == "poisson_nll_loss" && found->is_on("log_input") != parts_->outputs[0].activation.empty();
  return is_misread ? "" : kKinds.at(found->name);
}

std::string Model::title() const { return parts_->title; }
const std::vector<Port>& Model::inputs() const { return parts_->inputs; }
const std::vector<Port>& Model::outputs() const { return parts_->outputs; }
const std::vector<Port>& Model::targets() const { return parts_->targets; }
bool Model::has_loss() const { return parts_->loss.has_value(); }
const std::vector<std::string>& Model::warnings() const { return parts_->warnings; }

}  // namespace lockstep::importer
