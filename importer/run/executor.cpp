#include "lockstep/importer/run/executor.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/recompute.hpp"
#include "lockstep/importer/aten/call.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

Value conformed(const Value& value, const Meta& meta) {
  const auto* x = value.as<Tensor>();
  if (x == nullptr || !meta.is_tensor) return value;
  bool fits = x->dim() == meta.shape.size();
  for (int axis = 0; fits && axis < x->dim(); ++axis) {
    fits = meta.sizes[axis] != Size::kFixed || x->shape()[axis] == meta.shape[axis];
  }
  if (!fits) fail("its result has shape {}, where PyTorch's had {}", x->shape().str(), meta.shape.str());
  return is_floating(x->dtype()) && is_floating(meta.dtype) ? *x : cast(*x, meta.dtype);
}

/// Of the loops of vmap that an argument is in, the outermost, other than one that the node itself leaves.
const Slices* outermost_loop(const Call& call) {
  const int64_t own = call.node.kind() == Kind::kVmap ? call.integer("level") : INT64_MAX;
  const Slices* outermost = nullptr;
  const auto consider = [&](const Value& value) {
    const auto* slices = value.as<Slices>();
    if (slices != nullptr && slices->level < (outermost != nullptr ? outermost->level : own)) outermost = slices;
  };
  for (const Value& value : call.values) {
    consider(value);
    if (const auto* list = value.as<List>()) std::ranges::for_each(*list, consider);
  }
  return outermost;
}

List in_turn(const List& values, int64_t level, size_t turn) {
  List result;
  for (const Value& value : values) {
    const auto* slices = value.as<Slices>();
    const auto* list = value.as<List>();
    result.push_back(slices != nullptr && slices->level == level ? slices->each.at(turn)
                     : list != nullptr                           ? in_turn(*list, level, turn)
                                                                 : value);
  }
  return result;
}

/// One for each of the node's outputs.
List results_of(const Call& call) {
  const std::vector<Id>& outputs = call.node.outputs;
  if (const Slices* loop = outermost_loop(call)) {
    if (call.node.kind() == Kind::kRandom) fail("random numbers inside vmap are not supported");
    std::vector<List> turns(outputs.size());
    for (size_t turn = 0; turn < loop->each.size(); ++turn) {
      List results = results_of({call.program, call.node, in_turn(call.values, loop->level, turn), call.device});
      if (call.node.kind() == Kind::kNumber) return results;  // Sizes are the same in every turn.
      for (size_t i = 0; i < outputs.size(); ++i) turns[i].push_back(std::move(results[i]));
    }
    List results;
    for (List& each : turns) results.emplace_back(Slices{loop->level, std::move(each)});
    return results;
  }
  List results = call.node.row->run(call).list();
  if (results.size() != outputs.size())
    fail("it gives {} results, where PyTorch's gave {}", results.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) results[i] = conformed(results[i], call.program.values[outputs[i]]);
  return results;
}

void run_once(Frame& frame, std::span<const Node> nodes) {
  for (const Node& node : nodes) {
    try {
      frame.run(node);
    } catch (const Error& error) {
      if (typeid(error) != typeid(Error)) throw;
      fail("{}, in {}: {}", node.name, node.layer, error.what());
    }
    for (const Id id : node.last_uses) frame.values[id] = {};
  }
}

/// Backward keeps only the values that the nodes start from, and runs them again in a frame of those.
void run_twice(Frame& frame, std::span<const Node> nodes) {
  Frame start(frame.program, {});
  start.device = frame.device;
  for (const Node& node : nodes) {
    for (const Id id : node.inputs()) start.values[id] = frame.values[id];
  }
  const auto part = [start, nodes, first = &frame](const std::vector<Tensor>& /*inputs*/) mutable {
    run_once(*std::exchange(first, &start), nodes);
    return std::vector<Tensor>();
  };
  recompute(part, {});
}

}  // namespace

Frame::Frame(const Program& its_program, std::span<const Tensor> inputs)
    : program(its_program), device(inputs.empty() ? Device() : inputs[0].device()), values(program.values.size()) {
  for (const Program::State& state : program.state) values[state.id] = state.tensor;
  for (const auto& [id, value] : program.constants) values[id] = value;
  for (size_t i = 0; i < inputs.size(); ++i) values[program.inputs.at(i).id] = inputs[i];
}

void Frame::run(const Node& node) {
  std::optional<NoGrad> no_grad;
  if (!node.has_gradient) no_grad.emplace();
  Call call(program, node, {}, device);
  call.values.reserve(node.arguments.size());
  for (const Node::Argument& argument : node.arguments) {
    call.values.push_back(argument.value.map([&](const Value& each) {
      if (each.as<Reference>() == nullptr) return each;
      if (values[each.as<Reference>()->id].is_none()) fail("it reads a result that Lockstep does not compute");
      return values[each.as<Reference>()->id];
    }));
  }
  List results = results_of(call);
  for (size_t i = 0; i < results.size(); ++i) values[node.outputs[i]] = std::move(results[i]);
}

std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs) {
  Frame frame(program, inputs);
  const std::span<const Node> nodes = program.nodes;
  size_t begin = 0;
  for (const size_t end : program.recomputed) {
    run_twice(frame, nodes.subspan(begin, end - begin));
    begin = end;
  }
  run_once(frame, nodes.subspan(begin));
  std::vector<Tensor> outputs;
  outputs.reserve(program.outputs.size());
  for (const Program::Named& output : program.outputs) outputs.push_back(frame.values[output.id].tensor());
  return outputs;
}

}  // namespace lockstep::importer
