#include <algorithm>

#include "lockstep/importer/aten/table.hpp"
#include "lockstep/importer/passes/passes.hpp"

namespace lockstep::importer {
namespace {

/// The argument that Module.train() sets, or null. A BatchNorm without running statistics is the same in both modes.
const char* switch_of(const Node& node) {
  if (node.name == "batch_norm") return node.is_on("running_mean") ? "training" : nullptr;
  return node["train"].is_none() ? nullptr : "train";
}

}  // namespace

bool is_in_evaluation_mode(const Program& program) {
  const auto trains = [](const Node& node) { return switch_of(node) != nullptr && node.is_on(switch_of(node)); };
  return std::ranges::any_of(program.nodes, switch_of) && std::ranges::none_of(program.nodes, trains);
}

void switch_to_evaluation(Program& program, Problems& problems) {
  for (Node& node : program.nodes) {
    if (const char* name = switch_of(node)) {
      node.set(name, int64_t{0});
    } else if (node.is_on("dropout_p")) {
      node.set("dropout_p", 0.0);
    } else if (node.kind() == Kind::kRandom) {
      problems.add(node, node.name + " draws random numbers, and the archive does not say what evaluation does instead",
                   "write it with lockstep.export, which saves a graph for each mode");
    }
  }
}

void remove_idle_dropout(Program& program) {
  for (Node& node : program.nodes) {
    const bool is_dropout = node.kind() == Kind::kRandom && switch_of(node) != nullptr;
    if (is_dropout && !(node.is_on("train") && node.is_on("p")))
      node = make_node("alias", {{"self", node["self"]}}, node);
  }
}

}  // namespace lockstep::importer
