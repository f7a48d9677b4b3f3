#include "lockstep/importer/graph/program.hpp"

#include <algorithm>

namespace lockstep::importer {

bool Meta::has(Size size) const { return std::count(sizes.begin(), sizes.begin() + shape.size(), size) > 0; }

std::optional<int> Meta::batch_axis() const {
  if (std::ranges::count(sizes, Size::kBatch) != 1 || has(Size::kIrregular)) return std::nullopt;
  return std::ranges::find(sizes, Size::kBatch) - sizes.begin();
}

Shape Meta::shape_for(int64_t samples, int64_t example) const {
  Shape result = shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis] == Size::kBatch) result[axis] = shape[axis] / example * samples;
  }
  return result;
}

const Value& Node::operator[](std::string_view argument) const {
  static const Value kNone;
  const auto found = std::ranges::find(arguments, argument, &Argument::name);
  return found != arguments.end() ? found->value : kNone;
}

void Node::set(std::string_view argument, Value value) {
  const auto found = std::ranges::find(arguments, argument, &Argument::name);
  (found != arguments.end() ? *found : arguments.emplace_back(Argument{std::string(argument)})).value =
      std::move(value);
}

std::optional<Id> Node::id_of(std::string_view argument) const {
  const auto* reference = (*this)[argument].as<Reference>();
  return reference != nullptr ? std::optional(reference->id) : std::nullopt;
}

std::vector<Id> Node::inputs() const {
  std::vector<Id> all;
  for (const Argument& argument : arguments) {
    for (const Id id : references_in(argument.value)) all.push_back(id);
  }
  return all;
}

bool Node::is_on(std::string_view argument) const {
  const Value& value = (*this)[argument];
  return value.is_number() ? value.real() != 0 : !value.is_none();
}

std::vector<Id> references_in(const Value& value) {
  std::vector<Id> ids;
  for (const Value& each : value.list()) {
    if (const auto* reference = each.as<Reference>()) ids.push_back(reference->id);
  }
  return ids;
}

Id Program::add_value(Meta meta) {
  values.push_back(meta);
  return values.size() - 1;
}

const Program::State* Program::state_of(std::optional<Id> id) const {
  const auto found = std::ranges::find_if(state, [&](const State& each) { return each.id == id; });
  return found != state.end() ? &*found : nullptr;
}

std::vector<int> Program::count_uses() const {
  std::vector<int> uses(values.size());
  for (const Node& node : nodes) {
    for (const Id id : node.inputs()) ++uses[id];
  }
  for (const Named& output : outputs) ++uses[output.id];
  return uses;
}

}  // namespace lockstep::importer
