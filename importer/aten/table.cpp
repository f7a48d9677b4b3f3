#include "lockstep/importer/aten/table.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

/// These say where and how PyTorch keeps a result, and change none of its values. Its type is in the archive anyway.
constexpr std::array kHarmless = {"dtype",        "device",       "layout",        "pin_memory", "memory_format",
                                  "non_blocking", "cudnn_enable", "cudnn_enabled", "implicit"};

struct Entry {
  const Row* row;
  std::vector<Node::Argument> defaults;
};

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

Node::Argument parse_default(const std::string& word) {
  const size_t mark = word.find('=');
  if (mark == std::string::npos) return {word};
  const auto value = nlohmann::json::parse(word.substr(mark + 1));
  const std::string name = word.substr(0, mark);
  if (value.is_string()) return {name, value.get<std::string>()};
  return {name, value.is_number_float() ? Value(value.get<double>()) : Value(value.get<int64_t>())};
}

const Entry* find_entry(const std::string& name) {
  static const Rows kRows =
      joined({arithmetic_rows(), creation_rows(), indexing_rows(), norm_rows(), loss_rows(), number_rows(),
              product_rows(), random_rows(), reduction_rows(), shape_rows(), window_rows()});
  static const auto kEntries = [] {
    std::map<std::string, Entry> entries;
    for (const Row& row : kRows) {
      Entry entry{&row};
      std::ranges::transform(words_of(row.arguments), std::back_inserter(entry.defaults), parse_default);
      for (const std::string& each : words_of(row.names)) entries[each] = entry;
    }
    return entries;
  }();
  const auto found = kEntries.find(name);
  return found != kEntries.end() ? &found->second : nullptr;
}

/// Names the node, and returns the overload, as in ".Tensor". ATen's ops lose their prefix, and others keep theirs.
std::string take_name(Node& node, const std::string& target) {
  constexpr std::string_view kAten = "torch.ops.aten.";
  node.name = target;
  if (!target.starts_with(kAten)) return "";
  const size_t dot = std::min(target.find('.', kAten.size()), target.size());
  node.name = target.substr(kAten.size(), dot - kAten.size());
  const bool is_operator = node.name.starts_with("__");  // As in __and__ and __iand__.
  node.in_place = is_operator ? node.name.starts_with("__i") : node.name.ends_with('_');
  if (node.in_place) node.name.erase(is_operator ? 2 : node.name.size() - 1, 1);
  return target.substr(dot);
}

}  // namespace

void look_up(Node& node, const std::string& target, const std::vector<Node::Argument>& given, Problems& problems) {
  const std::string overload = take_name(node, target);
  const Entry* entry = find_entry(node.name + overload);
  if (entry == nullptr) entry = find_entry(node.name);
  if (entry == nullptr) {
    node.arguments = given;
    return problems.add(node, fmt::format("the op {} is not supported", node.name), "write that step with other ops");
  }
  node.row = entry->row;
  node.arguments = entry->defaults;
  // Such an op changes the shape of a tensor, and none of its values.
  if (node.kind() == Kind::kView || node.kind() == Kind::kReshape) node.in_place = false;
  for (size_t i = 0; i < given.size(); ++i) {
    std::string name = given[i].name == "input" ? "self" : given[i].name;
    if (name.empty() && i < node.arguments.size()) name = node.arguments[i].name;
    if (std::ranges::count(entry->defaults, name, &Node::Argument::name) > 0) {
      if (!given[i].value.is_none()) node.set(name, given[i].value);
    } else if (std::ranges::count(kHarmless, name) == 0) {
      problems.add(node, fmt::format("the argument {} of {} is not supported", name, node.name), "leave it out");
      node.row = nullptr;
    }
  }
}

Node make_node(const std::string& name, const std::vector<Node::Argument>& given, const Node& like) {
  const Entry& entry = *find_entry(name);
  Node node{name, like.layer, entry.row, entry.defaults, like.outputs, false, like.has_gradient, like.key};
  for (const Node::Argument& argument : given) node.set(argument.name, argument.value);
  return node;
}

Rows joined(std::initializer_list<Rows> parts) {
  Rows all;
  for (const Rows& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace lockstep::importer
