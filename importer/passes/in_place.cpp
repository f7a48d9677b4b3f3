// A write to a view gives a new value to the view, then to what it is a view of, and so on up to the tensor that owns
// the memory. Its other views are taken afresh when they are next read. What nothing reads again is then dead.

#include <algorithm>
#include <utility>

#include "lockstep/engine/layout.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/importer/passes/passes.hpp"

namespace lockstep::importer {
namespace {

/// Whether, in PyTorch, the node's results are in the memory of its first argument.
bool shares_memory(const Program& program, const Node& node) {
  const auto self = node.id_of("self");
  if (!self || node.outputs.empty()) return false;
  if (node.kind() != Kind::kReshape) return node.kind() == Kind::kView;
  const Meta &from = program.values[*self], &to = program.values[node.outputs[0]];
  if (from.dtype != to.dtype || node.is_on("copy") || node.name == "_to_copy") return false;
  if (from.shape == to.shape) return node.name != "contiguous" || from.strides == to.strides;
  return from.shape.product() == to.shape.product() && reshaped_strides(from.shape, from.strides, to.shape).has_value();
}

class WriteRemover {
 public:
  WriteRemover(Program& program, Problems& problems)
      : program_(program),
        problems_(problems),
        old_nodes_(std::exchange(program.nodes, {})),
        names_(program.values.size()) {
    for (Id id = 0; id < names_.size(); ++id) names_[id] = {.same = id, .owner = id, .current = id};
  }

  void run() {
    for (const Node& node : old_nodes_) {
      const auto self = node.id_of("self");
      if (self && node.in_place && node.outputs.size() == 1) {
        replace_write(node, names_[*self].same);
        continue;
      }
      program_.nodes.push_back(up_to_date(node));
      if (!self || !shares_memory(program_, node)) continue;
      const Id parent = names_[*self].same, owner = names_[parent].owner;
      for (const Id id : node.outputs) names_[id] = {id, owner, id, &node, parent, names_[owner].writes};
    }
    for (Program::Named& output : program_.outputs) output.id = read(output.id);
  }

 private:
  /// What one of the original values now stands for.
  struct Name {
    Id same;   ///< The result of an in-place op is just another name for its argument.
    Id owner;  ///< Of the memory.
    Id current;
    const Node* view = nullptr;
    Id parent = 0;
    int writes = 0;  ///< For an owner, all so far. For a view, those that `current` has seen.
  };

  Node up_to_date(Node node) {
    for (Node::Argument& argument : node.arguments) {
      argument.value = argument.value.map([&](const Value& each) {
        return each.as<Reference>() != nullptr ? Reference{read(each.as<Reference>()->id)} : each;
      });
    }
    return node;
  }

  Id read(Id id) {
    const Name& name = names_[names_[id].same];
    if (const int writes = names_[name.owner].writes; name.writes != writes) {
      Node again = up_to_date(*name.view);
      for (Id& output : again.outputs) {
        Name& part = names_[output];
        part.writes = writes;
        output = part.current = program_.add_value(program_.values[output]);
      }
      program_.nodes.push_back(std::move(again));
    }
    return name.current;
  }

  /// Adds a node that gives a new value for `id`.
  Value emit(Node node, Id id) {
    node.outputs = {program_.add_value(program_.values[id])};
    return Reference{program_.nodes.emplace_back(std::move(node)).outputs[0]};
  }

  void replace_write(const Node& node, Id target) {
    refuse_lasting_change(node, names_[target].owner);
    Node pure = up_to_date(node);
    pure.in_place = false;
    Value value = emit(pure, target);
    pure.has_gradient = true;
    if (!node.has_gradient)
      value = emit(make_node("keep_gradient", {{"self", value}, {"old", pure["self"]}}, pure), target);
    const int writes = names_[names_[target].owner].writes + 1;
    for (Id id = target;; id = names_[id].parent) {
      names_[id].current = value.as<Reference>()->id;
      if (names_[id].view != nullptr) value = written_back(id, value, pure);
      names_[id].writes = writes;
      if (names_[id].view == nullptr) break;
    }
    names_[node.outputs[0]].same = target;
  }

  /// The new value of the parent of the view `id`.
  Value written_back(Id id, const Value& value, const Node& like) {
    const Node view = up_to_date(*names_[id].view);
    if (view.kind() == Kind::kReshape) {
      return emit(make_node("reshape_as", {{"self", value}, {"other", view["self"]}}, like), names_[id].parent);
    }
    Node node = make_node("write_back", view.arguments, like);
    node.view = view.row;
    node.set("written", value);
    node.set("part", int64_t{std::ranges::find(view.outputs, id) - view.outputs.begin()});
    return emit(node, names_[id].parent);
  }

  /// BatchNorm's count is kept with its statistics.
  void refuse_lasting_change(const Node& node, Id owner) {
    const Program::State* state = program_.state_of(owner);
    const bool lasts =
        state != nullptr || std::ranges::count(program_.constants, owner, &std::pair<Id, Value>::first) > 0;
    if (!lasts || (state != nullptr && state->name.ends_with("num_batches_tracked") && node.name == "add")) return;
    problems_.add(node, "forward changes a parameter or a buffer in place, which only BatchNorm may do",
                  "compute a new tensor instead, or take that layer out");
  }

  Program& program_;
  Problems& problems_;
  const std::vector<Node> old_nodes_;
  std::vector<Name> names_;
};

}  // namespace

void remove_writes(Program& program, Problems& problems) { WriteRemover(program, problems).run(); }

}  // namespace lockstep::importer
