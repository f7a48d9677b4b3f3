#include "lockstep/importer/archive/leaf_names.hpp"

#include <nlohmann/json.hpp>

#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using nlohmann::json;

constexpr int kDeepest = 32;

json tree_of(const json& signature, const char* key) {
  return std::move(json::parse(signature.at(key).get<std::string>()).at(1));
}

/// An entry of a dict is called by its key, and one of a list by the list's name and its number.
void add_leaves(const json& tree, const std::string& name, std::vector<std::string>& names, int depth = 0) {
  if (depth > kDeepest) fail("its inputs or outputs are nested over {} deep", kDeepest);
  if (tree.at("type").is_null()) return names.push_back(name);
  const json& context = tree.at("context");
  const json keys = context.is_string() ? json::parse(context.get<std::string>(), nullptr, false) : json();
  const json& children = tree.at("children_spec");
  for (size_t i = 0; i < children.size(); ++i) {
    const bool has_key = keys.is_array() && i < keys.size() && keys[i].is_string();
    const std::string number = children.size() > 1 ? std::to_string(i) : "";
    add_leaves(children.at(i), has_key ? keys[i].get<std::string>() : name + number, names, depth + 1);
  }
}

}  // namespace

std::vector<std::string> input_names(const json& signature) {
  const json tree = tree_of(signature, "in_spec");
  std::vector<std::string> names;
  size_t next = 0;
  for (const json& positional_or_keywords : tree.at("children_spec")) {
    for (const json& argument : positional_or_keywords.at("children_spec")) {
      add_leaves(argument, signature.at("forward_arg_names").at(next++), names);
    }
  }
  return names;
}

std::vector<std::string> output_names(const json& signature) {
  std::vector<std::string> names;
  add_leaves(tree_of(signature, "out_spec"), "output", names);
  return names;
}

}  // namespace lockstep::importer
