#include "lockstep/importer/archive/graph_reader.hpp"

#include <nlohmann/json.hpp>

#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using nlohmann::json;

constexpr int kDeepest = 16;
constexpr size_t kMostValues = 200'000;

/// The names of a node's results, in order. That of a result which is None is empty.
std::vector<std::string> result_names(const json& node) {
  std::vector<std::string> names;
  for (const json& output : node.at("outputs")) {
    const json& held = output.front();
    if (held.is_array()) {
      for (const json& each : held) names.push_back(each.at("name"));
    } else {
      names.push_back(held.is_object() ? held.front().get<std::string>() : "");
    }
  }
  return names;
}

/// The innermost module of a stack that has "key,path,class" for each, with ";" between them.
std::string layer_of(const json& node) {
  const std::string stack = node.at("metadata").value("nn_module_stack", "");
  const size_t end = stack.rfind(',');
  if (end == std::string::npos || end == 0) return "";
  const size_t begin = stack.rfind(',', end - 1) + 1;
  return stack.substr(begin, end - begin);
}

}  // namespace

Id GraphReader::define(const std::string& name) {
  if (program_.values.size() == kMostValues) fail("a graph has over {} values, which is the limit", kMostValues);
  const json& tensors = graph_.at("tensor_values");
  const Id id = program_.add_value();
  names_[name] = Reference{id};
  if (tensors.contains(name)) program_.values[id] = sizes_.read(tensors.at(name));
  return id;
}

Value GraphReader::read_value(const json& argument) const { return read_value("", argument, 0); }

Value GraphReader::read_value(std::string_view kind, const json& held, int depth) const {
  if (depth > kDeepest) fail("an argument is nested too deeply");
  if (kind == "as_none") return {};
  if (kind == "name" || kind == "as_name") {
    const auto found = names_.find(held);
    if (found == names_.end()) fail("{} is used before it is made", held.get<std::string>());
    return found->second;
  }
  if (held.is_array()) {
    List list;
    for (const json& each : held) list.push_back(read_value(kind, each, depth + 1));
    return list;
  }
  if (held.is_object()) {  // With several members it is a device or the like, which no row reads.
    return held.size() == 1 ? read_value(held.begin().key(), held.front(), depth + 1) : std::string(kind);
  }
  if (kind.starts_with("as_float")) {  // Infinities and NaN are text.
    return held.is_string() ? std::strtod(held.get<std::string>().c_str(), nullptr) : held.get<double>();
  }
  if (held.is_boolean()) return int64_t{held.get<bool>() ? 1 : 0};
  return held.is_string() ? Value(held.get<std::string>()) : Value(held.get<int64_t>());
}

void GraphReader::read_nodes() {
  for (const json& node : graph_.at("nodes")) {
    const std::string target = node.at("target");
    if (target == "torch.ops.higher_order.wrap_with_set_grad_enabled") {
      read_region(node, node.at("inputs").at(0).at("arg").at("as_bool"));
    } else if (target == "torch.ops.higher_order.wrap_with_autocast") {
      read_region(node, has_gradient_);
    } else {
      read_node(node);
    }
  }
}

void GraphReader::read_node(const json& node) {
  Node result{
      .layer = layer_of(node), .has_gradient = has_gradient_, .key = static_cast<uint32_t>(program_.nodes.size())};
  if (result.layer.empty()) result.layer = place_;
  std::vector<Node::Argument> given;
  for (const json& input : node.at("inputs")) given.push_back({input.at("name"), read_value(input.at("arg"))});
  look_up(result, node.at("target"), given, problems_);
  for (const std::string& name : result_names(node)) {
    try {
      result.outputs.push_back(define(name));
    } catch (const Error& error) {
      if (program_.values.size() == kMostValues) throw;
      problems_.add(result, error.what(), "write that step in another way");
      result.outputs.push_back(program_.values.size() - 1);
      result.row = nullptr;
    }
  }
  program_.nodes.push_back(std::move(result));
}

/// Its arguments are its settings, then its graph, and then that graph's inputs.
void GraphReader::read_region(const json& node, bool has_gradient) {
  if (depth_ == kDeepest) fail("regions are nested over {} deep", kDeepest);
  const json& inputs = node.at("inputs");
  size_t next = 0;
  while (!inputs.at(next).at("arg").contains("as_graph")) ++next;
  const json& graph = inputs.at(next++).at("arg").at("as_graph").at("graph");
  GraphReader inner(program_, sizes_, problems_, graph, place_);
  inner.has_gradient_ = has_gradient;
  inner.depth_ = depth_ + 1;
  for (const json& input : graph.at("inputs")) {
    const Value value = read_value(inputs.at(next++).at("arg"));
    if (input.front().is_object()) inner.names_[input.front().front()] = value;
  }
  inner.read_nodes();
  next = 0;
  for (const std::string& name : result_names(node)) {
    if (!name.empty()) names_[name] = inner.read_value(graph.at("outputs").at(next));
    ++next;
  }
}

}  // namespace lockstep::importer
