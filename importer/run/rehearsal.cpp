#include "lockstep/importer/run/rehearsal.hpp"

#include <algorithm>

#include "lockstep/importer/run/executor.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

Tensor zeros_for(const Program& program, Id id, int64_t samples) {
  const Meta& meta = program.values[id];
  const Shape shape = meta.shape_for(samples, program.example_batch);
  return Tensor::zeros({}, Device::cpu(), meta.dtype).view(shape, Dims::filled(shape.size(), 0));
}

bool tries(Frame& frame, const Node& node, Problems& problems) {
  if (node.row == nullptr) return false;
  if (std::ranges::any_of(node.outputs, [&](Id id) { return frame.program.values[id].has(Size::kValues); })) {
    problems.add(node, fmt::format("the size of the result of {} depends on the values of a tensor", node.name),
                 "keep the shape, and mask with torch.where or a product");
    return false;
  }
  try {
    frame.run(node);
    return true;
  } catch (const Error& error) {
    problems.add(node, fmt::format("{} cannot run as it is called: {}", node.name, error.what()),
                 "write that step in another way");
  }
  return false;
}

void keep_needed_constants(Program& program, const Frame& frame, const std::vector<bool>& is_constant) {
  std::erase_if(program.nodes, [&](const Node& node) { return !node.outputs.empty() && is_constant[node.outputs[0]]; });
  const std::vector<int> uses = program.count_uses();
  program.constants.clear();
  for (Id id = 0; id < uses.size(); ++id) {
    if (is_constant[id] && uses[id] > 0) program.constants.emplace_back(id, frame.values[id]);
  }
}

}  // namespace

std::vector<Tensor> rehearse(Program& program, int64_t samples, std::span<const Tensor> given, Problems& problems) {
  std::vector<Tensor> inputs(given.begin(), given.end());
  for (size_t i = inputs.size(); i < program.inputs.size(); ++i)
    inputs.push_back(zeros_for(program, program.inputs[i].id, samples));
  Frame frame(program, inputs);
  std::vector<bool> is_constant(program.values.size()), is_lost(program.values.size());
  for (const auto& [id, value] : program.constants) is_constant[id] = true;

  for (const Node& node : program.nodes) {
    const std::vector<Id> read = node.inputs();
    const bool has_inputs = std::ranges::none_of(read, [&](Id id) { return is_lost[id]; });
    const bool ran = has_inputs && tries(frame, node, problems);
    const bool varies = node.kind() == Kind::kRandom || node.is_on("dropout_p") || node.is_on("dropout");
    for (const Id id : node.outputs) {
      const Meta& meta = program.values[id];
      is_constant[id] = ran && !varies && std::ranges::all_of(read, [&](Id input) { return is_constant[input]; });
      // Zeros let the nodes that follow be tried too.
      is_lost[id] = !ran && (!meta.is_tensor || meta.has(Size::kValues));
      if (!ran && !is_lost[id]) frame.values[id] = zeros_for(program, id, samples);
    }
  }
  keep_needed_constants(program, frame, is_constant);
  std::vector<Tensor> outputs;
  for (const Program::Named& output : program.outputs) {
    const auto* result = frame.values[output.id].as<Tensor>();
    outputs.push_back(result != nullptr ? *result : zeros_for(program, output.id, samples));
  }
  return outputs;
}

}  // namespace lockstep::importer
