#pragma once

#include "lockstep/importer/graph/program.hpp"

namespace lockstep::importer {

/// A node with the values of its arguments, as a row sees it. An argument is asked for by its name in the row.
class Call {
 public:
  Call(const Program& its_program, const Node& its_node, List its_values, Device its_device)
      : program(its_program), node(its_node), values(std::move(its_values)), device(its_device) {}

  /// None if the row has no such argument.
  const Value& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_none(); }
  /// The first argument.
  Tensor x() const { return values.at(0).tensor(); }
  Tensor tensor(std::string_view name) const { return (*this)[name].tensor(); }
  int64_t integer(std::string_view name) const { return (*this)[name].integer(); }
  double real(std::string_view name) const { return (*this)[name].real(); }
  double real_or(std::string_view name, double otherwise) const { return has(name) ? real(name) : otherwise; }
  bool flag(std::string_view name) const { return has(name) && integer(name) != 0; }
  Dims dims(std::string_view name) const { return (*this)[name].dims(); }
  /// An axis of the first argument, counted from the start.
  int axis(std::string_view name = "dim") const;
  /// A tensor, or a number as one on the device.
  Tensor operand(std::string_view name, const Tensor& beside = {}) const;
  /// Throws if the argument is given, and is not zero.
  void refuse(std::string_view name) const;

  /// Of the node's `inner`.
  Call inner() const;

  const Meta& result() const { return program.values[node.outputs.at(0)]; }
  /// Of the first argument.
  const Meta& source() const { return program.values[references_in(node.arguments.at(0).value).at(0)]; }

  const Program& program;
  const Node& node;
  List values;
  Device device;
};

}  // namespace lockstep::importer
