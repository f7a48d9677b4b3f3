#include "lockstep/importer/load.hpp"

#include <algorithm>
#include <set>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/archive/archive.hpp"
#include "lockstep/importer/passes/passes.hpp"
#include "lockstep/importer/run/rehearsal.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::importer {
namespace {

constexpr const char* kExportAgain = "write the archive with lockstep.export";

/// A loss has no state of its own to train or save.
void make_state_constant(Program& loss, Problems& problems) {
  for (const Program::State& state : std::exchange(loss.state, {})) {
    if (state.tensor.requires_grad()) {
      problems.add(fmt::format("the loss has the parameter {}", state.name), "move it into the model, or freeze it");
    }
    loss.constants.emplace_back(state.id, state.tensor.detach());
  }
}

void read_programs(Archive archive, const Options& options, Loaded& loaded) {
  const std::vector<std::string>& names = archive.programs();
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  if (!has("train") && names.size() != 1) {
    fail("it has the programs {}, but needs either one, or one called train; {}", list_some(names), kExportAgain);
  }
  Problems& problems = loaded.problems;
  if (!options.training && has("eval")) {
    loaded.evaluation = archive.read("eval", problems);
  } else {
    Program first = archive.read(has("train") ? "train" : names[0], problems);
    loaded.evaluation = has("eval") && has("train") ? archive.read("eval", problems, first.state) : first;
    if (!has("eval") && !is_in_evaluation_mode(first)) switch_to_evaluation(loaded.evaluation, problems);
    if (options.training && !(has("train") && has("eval")) && is_in_evaluation_mode(first)) {
      problems.add("the model was exported in evaluation mode", "call model.train() before exporting it");
    }
    if (options.training) loaded.training = std::move(first);
  }
  if (options.loss && has("loss") && names.size() > 1)
    make_state_constant(loaded.loss.emplace(archive.read("loss", problems)), problems);
}

/// Says whether it has a batch of any size along its first axis.
bool has_batch_first(const Program& program, const Program::Named& port) {
  const Meta& meta = program.values[port.id];
  return meta.batch_axis() == 0 && meta.shape[0] == program.example_batch;
}

/// See Port::activation.
std::string activation_before(const Program& program, Id id) {
  static const std::set<std::string> kActivations = {"sigmoid", "softmax", "softplus", "exp", "relu"};
  static const std::set<std::string> kCopies = {"clone", "contiguous", "to", "_to_copy"};
  for (size_t index = program.nodes.size(); index-- > 0;) {
    const Node& node = program.nodes[index];
    if (std::ranges::count(node.outputs, id) == 0) continue;
    if (kActivations.contains(node.name)) return node.name;
    const bool keeps_values =
        node.kind() == Kind::kView || node.kind() == Kind::kReshape || kCopies.contains(node.name);
    const std::optional<Id> source = node.id_of("self");
    if (!keeps_values || !source) break;
    id = *source;
  }
  return "";
}

/// See Port::classes.
void note_classes(const Program& loss, Id id, Port& target) {
  for (const Node& node : loss.nodes) {
    const bool takes_labels = node.name == "cross_entropy_loss" || node.name.starts_with("nll_loss");
    const std::optional<Id> logits = takes_labels && node.id_of("target") == id ? node.id_of("self") : std::nullopt;
    if (!logits || is_floating(target.dtype) || !node["ignore_index"].is_number()) continue;
    const Meta& meta = loss.values[*logits];
    if (meta.shape.size() < 2 || meta.sizes[1] != Size::kFixed) continue;
    target.classes = meta.shape[1];
    target.ignored_label = node["ignore_index"].integer();
  }
}

std::vector<Port> ports_of(const Program& program, std::span<const Program::Named> named) {
  std::vector<Port> ports;
  for (const auto& [name, id] : named) {
    const Meta& meta = program.values[id];
    Port& port = ports.emplace_back(Port{name, {}, meta.dtype, activation_before(program, id)});
    note_classes(program, id, port);
    for (int axis = 1; axis < meta.shape.size(); ++axis) {
      port.shape.push_back(meta.sizes[axis] == Size::kFixed ? meta.shape[axis] : Port::kAnySize);
    }
  }
  return ports;
}

bool match(const std::vector<Port>& a, const std::vector<Port>& b) {
  const auto same_size = [](int64_t x, int64_t y) { return x == y || x == Port::kAnySize || y == Port::kAnySize; };
  return std::ranges::equal(
      a, b, [&](const Port& x, const Port& y) { return std::ranges::equal(x.shape, y.shape, same_size); });
}

/// Returns false if the programs don't fit together well enough to be tried.
bool check_ports(Loaded& loaded) {
  const Program& model = loaded.evaluation;
  Problems& problems = loaded.problems;
  if (model.inputs.empty()) fail("the model takes no tensor");
  loaded.inputs = ports_of(model, model.inputs);
  loaded.outputs = ports_of(model, model.outputs);
  bool fit = true;
  const auto require = [&](bool holds, const std::string& reason, const char* remedy) {
    if (!holds) problems.add(reason, remedy);
    fit = fit && holds;
  };
  const auto require_batches = [&](const Program& program, std::span<const Program::Named> ports) {
    for (const Program::Named& port : ports) {
      require(has_batch_first(program, port), fmt::format("{} was exported for a batch of one fixed size", port.name),
              "write the archive with lockstep.export, or give torch.export an example of at least two samples and "
              "dynamic_shapes with Dim.DYNAMIC for axis 0");
    }
  };
  require_batches(model, model.inputs);
  for (const Program::Named& output : fit ? model.outputs : std::vector<Program::Named>()) {
    require(has_batch_first(model, output), fmt::format("the first axis of {} is not the batch", output.name),
            "have forward give each output with a row for each sample");
  }
  if (const auto& training = loaded.training) {
    require_batches(*training, training->inputs);
    require(match(ports_of(*training, training->inputs), loaded.inputs) &&
                match(ports_of(*training, training->outputs), loaded.outputs),
            "the model's inputs or outputs differ between training and evaluation",
            "have forward give the same in both modes, as Inception does with aux_logits=False");
  }
  if (const auto& loss = loaded.loss) {
    const std::span<const Program::Named> all = loss->inputs;
    const size_t count = std::min(model.outputs.size(), all.size());
    loaded.targets = ports_of(*loss, all.subspan(count));
    require_batches(*loss, all);
    require(match(ports_of(*loss, all.first(count)), loaded.outputs),
            "the first arguments of the loss are not the model's outputs", kExportAgain);
    require(loss->outputs.size() == 1 && loss->values[loss->outputs[0].id].shape.product() == 1,
            "the loss is not one number", "take its mean");
  }
  return fit;
}

std::vector<Program::State> in_order_of_use(const Program& program) {
  std::vector<size_t> first(program.values.size(), program.nodes.size());
  for (size_t index = program.nodes.size(); index-- > 0;) {
    for (const Id id : program.nodes[index].inputs()) first[id] = index;
  }
  std::vector<Program::State> state = program.state;
  std::ranges::stable_sort(state, {}, [&](const Program::State& each) { return first[each.id]; });
  return state;
}

/// Convolutions take their weights channels-last, and would otherwise copy them at every step.
void lay_out_weights(const Program& program) {
  for (const Node& node : program.nodes) {
    const Program::State* weight = node.name.starts_with("conv") ? program.state_of(node.id_of("weight")) : nullptr;
    if (weight != nullptr) weight->tensor.rebind(channels_last(weight->tensor.detach()));
  }
}

/// PyTorch's optimizers leave those alone, and so does ours once they are frozen.
void freeze_unreached(const Tensor& loss, Loaded& loaded) {
  const autograd::BackwardPass pass(loss);
  std::vector<std::string> names;
  for (const Program::State& state : loaded.state) {
    if (!state.tensor.requires_grad() || pass.awaits(*state.tensor.node())) continue;
    names.push_back(state.name);
    state.tensor.set_requires_grad(false);
  }
  if (names.empty()) return;
  loaded.warnings.push_back(fmt::format(
      "no gradient reaches {}, which will not be trained: {}. If forward does use them, look for no_grad, detach, or "
      "checkpoint(use_reentrant=True)",
      counted(std::ssize(names), "parameter"), list_some(names, 12)));
}

void rehearse_all(Loaded& loaded) {
  // An op that picks a sample needs one to pick.
  const int64_t samples = loaded.mixes_samples ? loaded.evaluation.example_batch : 0;
  std::vector<Tensor> outputs = rehearse(loaded.evaluation, samples, {}, loaded.problems);
  if (loaded.training) outputs = rehearse(*loaded.training, samples, {}, loaded.problems);
  if (loaded.loss) outputs = rehearse(*loaded.loss, samples, outputs, loaded.problems);
  if (!loaded.training || !loaded.problems.empty()) return;
  Tensor total = Tensor::zeros({});
  for (const Tensor& output : outputs) total = total + sum(output);
  if (!total.requires_grad())
    return loaded.problems.add("no parameter gets a gradient",
                               "export the model outside torch.no_grad, with parameters that require one");
  freeze_unreached(total, loaded);
}

Loaded load_programs(const std::filesystem::path& archive, const Options& options) {
  Loaded loaded;
  read_programs(Archive(archive), options, loaded);
  const bool fit = check_ports(loaded);
  std::vector<Program*> programs = {&loaded.evaluation};
  if (loaded.loss) programs.push_back(&*loaded.loss);
  if (loaded.training) programs.push_back(&*loaded.training);
  loaded.state = in_order_of_use(loaded.training ? *loaded.training : loaded.evaluation);
  if (!fit) return loaded;

  for (Program* program : programs) {
    remove_idle_dropout(*program);
    remove_writes(*program, loaded.problems);
    remove_dead_nodes(*program);
    if (follow_samples(*program, options.ranks, loaded.problems)) loaded.mixes_samples = true;
    if (loaded.problems.empty()) fuse(*program);
    lay_out_weights(*program);
  }
  if (loaded.loss) keep_plain_means_local(*loaded.loss);
  rehearse_all(loaded);
  if (loaded.training && options.recompute) plan_recomputation(*loaded.training);
  for (Program* program : programs) mark_last_uses(*program);
  return loaded;
}

}  // namespace

Loaded load(const std::filesystem::path& archive, const Options& options) {
  try {
    return load_programs(archive, options);
  } catch (const Error& error) {
    fail("cannot read the model {}: {}", archive.string(), error.what());
  } catch (const std::logic_error&) {
    fail("cannot read the model {}: its graph is damaged", archive.string());
  }
}

}  // namespace lockstep::importer
