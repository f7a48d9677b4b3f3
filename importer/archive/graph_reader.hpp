#pragma once

#include <nlohmann/json_fwd.hpp>

#include <unordered_map>

#include "lockstep/importer/archive/sizes.hpp"
#include "lockstep/importer/graph/problems.hpp"

namespace lockstep::importer {

/// Turns a graph in JSON into nodes of a program. Those of a no_grad or autocast region join the others.
class GraphReader {
 public:
  /// `place` stands for the layer of nodes that have none.
  GraphReader(Program& program, const Sizes& sizes, Problems& problems, const nlohmann::json& graph, std::string place)
      : program_(program), sizes_(sizes), problems_(problems), graph_(graph), place_(std::move(place)) {}

  /// A new value for one of the graph's names.
  Id define(const std::string& name);
  void read_nodes();
  /// An argument in JSON, which may use the names defined so far.
  Value read_value(const nlohmann::json& argument) const;

 private:
  Value read_value(std::string_view kind, const nlohmann::json& held, int depth) const;
  void read_node(const nlohmann::json& node);
  void read_region(const nlohmann::json& node, bool has_gradient);

  Program& program_;
  const Sizes& sizes_;
  Problems& problems_;
  const nlohmann::json& graph_;
  std::string place_;
  std::unordered_map<std::string, Value> names_;
  bool has_gradient_ = true;
  int depth_ = 0;
};

}  // namespace lockstep::importer
