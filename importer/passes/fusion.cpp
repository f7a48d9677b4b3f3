#include <algorithm>
#include <ranges>
#include <utility>

#include "lockstep/engine/layout.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/importer/passes/passes.hpp"
#include "lockstep/kernels/format.hpp"

namespace lockstep::importer {
namespace {

namespace fn = kernels::fn;

/// Those that the fused op can apply.
std::optional<kernels::Activation> activation_of(const Node& node) {
  if (node.name == "relu") return fn::Relu{};
  if (node.name == "silu") return fn::Silu{static_cast<float>(node["factor"].real())};
  if (node.name == "hardswish") return fn::Hardswish{};
  if (node.name == "relu6" || (node.name == "hardtanh" && node["min_val"].is(0) && node["max_val"].is(6)))
    return fn::Relu6{};
  if (node.name == "softplus" && node["beta"].is(1) && node["threshold"].is(20)) return fn::Softplus{};
  if (node.name == "leaky_relu" && node["negative_slope"].is_number()) {
    return fn::LeakyRelu{static_cast<float>(node["negative_slope"].real())};
  }
  if (node.name != "gelu") return std::nullopt;
  return node["approximate"].text() == "tanh" ? kernels::Activation(fn::GeluTanh{}) : fn::Gelu{};
}

class Fuser {
 public:
  explicit Fuser(Program& program) : program_(program), uses_(program.count_uses()), reader_(uses_.size()) {
    for (Node& node : program.nodes) {
      for (const Id id : node.inputs()) reader_[id] = &node;
    }
  }

  /// The fused node takes the place of the last that it stands for, where all its inputs are ready.
  void fuse_from(Node* node) {
    if (fused_.contains(node)) return;
    if (node->name == "batch_norm") {
      if (Node* next = sole_reader(*node); next != nullptr && adds_residual(*next)) {
        node->set("residual", (*next)[next->id_of("self") == node->outputs[0] ? "other" : "self"]);
        node = replace(next, node);
      }
      Node* next = sole_reader(*node);
      if (const auto activation = next != nullptr ? activation_of(*next) : std::nullopt) {
        node->activation = *activation;
        node = replace(next, node);
      }
    }
    Node* next = sole_reader(*node);
    if (next == nullptr || next->name != "dropout" || program_.values[next->outputs.at(0)].batch_axis() != 0) return;
    if (node->name == "batch_norm") {
      node->set("p", (*next)["p"]);
      replace(next, node);
    } else if (const auto activation = activation_of(*node)) {
      next->activation = *activation;
      next->set("self", (*node)["self"]);
    }
  }

 private:
  Node* sole_reader(const Node& node) const {
    if (node.outputs.size() != 1 || uses_[node.outputs[0]] != 1) return nullptr;
    Node* reader = reader_[node.outputs[0]];
    return reader != nullptr && reader->has_gradient == node.has_gradient ? reader : nullptr;
  }

  bool adds_residual(const Node& node) const {
    const auto a = node.id_of("self"), b = node.id_of("other");
    if (node.name != "add" || !node["alpha"].is(1) || !a || !b) return false;
    const Meta &left = program_.values[*a], &right = program_.values[*b];
    return left.shape == right.shape && left.sizes == right.sizes && left.dtype == right.dtype;
  }

  Node* replace(Node* later, Node* earlier) {
    earlier->outputs = later->outputs;
    *later = std::exchange(*earlier, {});
    fused_.insert(later);
    return later;
  }

  Program& program_;
  std::vector<int> uses_;
  std::vector<Node*> reader_;
  std::set<const Node*> fused_;
};

/// Later nodes read what an op that changes nothing was given.
void bypass_aliases(Program& program) {
  std::map<Id, Value> sources;
  for (Node& node : program.nodes) {
    for (Node::Argument& argument : node.arguments) {
      argument.value = argument.value.map([&](const Value& each) {
        const auto found = each.as<Reference>() != nullptr ? sources.find(each.as<Reference>()->id) : sources.end();
        return found != sources.end() ? found->second : each;
      });
    }
    if (node.name == "alias" && node.has_gradient) sources[node.outputs.at(0)] = node["self"];
  }
}

using Makers = std::map<Id, Node*>;

/// The node that made a value, if it is that op and records gradients as `reader` does.
Node* maker_of(const Makers& makers, std::optional<Id> id, std::string_view name, const Node& reader) {
  Node* maker = id && makers.contains(*id) ? makers.at(*id) : nullptr;
  return maker != nullptr && maker->name == name && maker->has_gradient == reader.has_gradient ? maker : nullptr;
}

/// Finds x * sigmoid(x), and x * sigmoid(1.702 * x), as Enformer and CLIP write GELU.
void name_gated_units(Program& program) {
  Makers makers;
  for (Node& node : program.nodes) {
    for (const auto& [plain, gated] : {std::pair("self", "other"), std::pair("other", "self")}) {
      const Node* gate = node.name == "mul" ? maker_of(makers, node.id_of(gated), "sigmoid", node) : nullptr;
      if (gate == nullptr) continue;
      const Node* scale = maker_of(makers, gate->id_of("self"), "mul", node);
      if (gate->id_of("self") == node.id_of(plain)) {
        node = make_node("silu", {{"self", node[plain]}}, node);
      } else if (scale != nullptr && scale->id_of("self") == node.id_of(plain) && (*scale)["other"].is_number()) {
        node = make_node("silu", {{"self", node[plain]}, {"factor", (*scale)["other"]}}, node);
      }
    }
    for (const Id id : node.outputs) makers[id] = &node;
  }
}

/// As attention takes its queries, keys and values from one tensor. Each selection's gradient would be of full size.
void join_selections(Program& program) {
  std::map<std::tuple<Id, int64_t, bool>, std::vector<Node*>> selections;
  for (Node& node : program.nodes) {
    const auto source = node.id_of("self");
    if (node.name == "select" && source && node["index"].is_number()) {
      selections[{*source, node["dim"].integer(), node.has_gradient}].push_back(&node);
    }
  }
  for (const auto& [key, nodes] : selections) {
    const Meta& source = program.values[std::get<0>(key)];
    const int axis = resolve_axis("select", std::get<1>(key), source.shape);
    if (source.sizes[axis] != Size::kFixed || source.shape[axis] != std::ssize(nodes)) continue;
    std::map<int64_t, Id> parts;
    for (const Node* node : nodes) parts[(*node)["index"].integer()] = node->outputs.at(0);
    if (parts.size() != nodes.size() || parts.begin()->first != 0) continue;
    Node all = make_node("unbind", {{"self", (*nodes[0])["self"]}, {"dim", int64_t{axis}}}, *nodes[0]);
    all.outputs.clear();
    for (const auto& [index, id] : parts) all.outputs.push_back(id);
    for (Node* node : nodes) *node = {};
    *nodes[0] = all;
  }
}

/// A rectifier keeps the order of values, so it can follow a maximum, where there are fewer of them.
void pool_before_rectifying(Program& program) {
  const std::vector<int> uses = program.count_uses();
  std::map<Id, Node*> rectifiers;
  for (Node& node : program.nodes) {
    const bool leaks = node.name == "leaky_relu" && node["negative_slope"].is_number();
    if (node.name == "relu" || (leaks && node["negative_slope"].real() >= 0)) rectifiers[node.outputs.at(0)] = &node;
    if (!node.name.starts_with("max_pool") || node.outputs.size() != 1 || node.inputs().size() != 1) continue;
    const auto found = rectifiers.find(node.inputs()[0]);
    if (found == rectifiers.end() || uses[found->first] != 1 || found->second->has_gradient != node.has_gradient)
      continue;
    Node& rectifier = *found->second;
    const Id pooled = program.add_value(program.values[node.outputs[0]]);
    node.set("self", rectifier["self"]);
    rectifier.set("self", Reference{pooled});
    rectifier.outputs = std::exchange(node.outputs, {pooled});
    std::swap(node, rectifier);
  }
}

/// MultiheadAttention parts its heads by way of (length, batch * heads, width), which its projections could only be
/// copied to.
void split_heads_in_place(Program& program) {
  Makers makers;
  const std::vector<int> uses = program.count_uses();
  const auto source_of = [&](const Node* reader, std::string_view name) {
    const auto id = reader != nullptr ? reader->id_of("self") : std::nullopt;
    return id && uses[*id] == 1 ? maker_of(makers, id, name, *reader) : nullptr;
  };
  for (Node& node : program.nodes) {
    for (const Id id : node.outputs) makers[id] = &node;
    Node* swap = node.name == "view" ? source_of(&node, "transpose") : nullptr;
    const Node* join = source_of(swap, "view");
    if (join == nullptr || !(*swap)["dim0"].is(0) || !(*swap)["dim1"].is(1)) continue;
    const Meta &first = program.values[join->inputs().at(0)], &last = program.values[node.outputs.at(0)];
    if (last.shape.size() != 4 || last.batch_axis() != 0 || first.batch_axis() != 1) continue;
    const int64_t samples = last.shape[0], heads = last.shape[1], length = last.shape[2], width = last.shape[3];
    if (first.shape != Shape{length, samples, heads * width} || last.sizes[1] != Size::kFixed ||
        last.sizes[3] != Size::kFixed ||
        program.values[join->outputs[0]].shape != Shape{length, samples * heads, width}) {
      continue;
    }
    Meta& parted = program.values[swap->outputs.at(0)];
    parted.shape = {length, samples, heads, width};
    parted.sizes = {first.sizes[0], first.sizes[1]};
    *swap =
        make_node("unflatten", {{"self", (*join)["self"]}, {"dim", int64_t{2}}, {"sizes", List{heads, width}}}, *swap);
    node = make_node("permute",
                     {{"self", node["self"]}, {"dims", List{int64_t{1}, int64_t{2}, int64_t{0}, int64_t{3}}}}, node);
  }
}

/// The argument at which a node can apply a BatchNorm itself, if it can apply that one.
const char* place_for_norm(const Program& program, const Node& node, const Node& norm) {
  if (norm.inner || norm.is_on("residual") || norm.is_on("p") || node.outputs.size() != 1) return nullptr;
  const int spatial_axes = program.values[norm.outputs.at(0)].shape.size() - 2;
  if (node.name == fmt::format("max_pool{}d", spatial_axes)) return "self";
  if (!std::holds_alternative<fn::Identity>(norm.activation)) return nullptr;
  return node.name == "batch_norm" ? "residual" : node.name == "linear" ? "self" : nullptr;
}

/// A max pool or a Linear takes over the BatchNorm before it, and a BatchNorm that of its residual.
void take_over_norms(Program& program) {
  const std::vector<int> uses = program.count_uses();
  Makers makers;
  for (Node& node : program.nodes) {
    for (const Id id : node.inputs()) {
      Node* norm = uses[id] == 1 ? maker_of(makers, id, "batch_norm", node) : nullptr;
      const char* place = norm != nullptr ? place_for_norm(program, node, *norm) : nullptr;
      if (place == nullptr || node.id_of(place) != id) continue;
      node.inner = std::make_shared<Node>(std::exchange(*norm, {}));
      node.set(place, (*node.inner)["self"]);
      for (const auto& [name, value] : node.inner->arguments) node.set("inner " + name, value);
    }
    for (const Id id : node.outputs) makers[id] = &node;
  }
}

/// Directly, or by way of transposes.
void mark_what_feeds_products(Program& program) {
  std::vector<int> other_uses = program.count_uses();
  for (Node& node : program.nodes | std::views::reverse) {
    node.feeds_products = node.outputs.size() == 1 && other_uses[node.outputs[0]] == 0;
    const bool rounds = node.name == "linear" ? !node.inner : node.name == "transpose" && node.feeds_products;
    if (const auto input = node.id_of("self"); input && rounds) other_uses[*input] -= 1;
  }
}

/// A dropout takes its input as it probably lies, which spares a copy.
void choose_layouts(Program& program) {
  std::vector<bool> channels_last(program.values.size());
  for (Node& node : program.nodes) {
    const bool follows = (node.kind() == Kind::kPlain || node.kind() == Kind::kRandom) && node.name != "linear";
    node.channels_last = node.kind() == Kind::kSpatial ||
                         (follows && std::ranges::any_of(node.inputs(), [&](Id id) { return channels_last[id]; }));
    for (const Id id : node.outputs) channels_last[id] = node.channels_last;
  }
}

}  // namespace

void fuse(Program& program) {
  bypass_aliases(program);
  name_gated_units(program);
  remove_dead_nodes(program);
  Fuser fuser(program);
  for (Node& node : program.nodes) fuser.fuse_from(&node);
  join_selections(program);
  split_heads_in_place(program);
  pool_before_rectifying(program);
  take_over_norms(program);
  remove_dead_nodes(program);
  mark_what_feeds_products(program);
  choose_layouts(program);
}

}  // namespace lockstep::importer
