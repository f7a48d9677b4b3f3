#pragma once

#include <span>

#include "lockstep/importer/graph/program.hpp"

namespace lockstep::importer {

/// A program's values in one run. Those not yet made, or no longer needed, are None.
struct Frame {
  /// Starts with the program's state and constants, and with `inputs`, which say what the device is.
  Frame(const Program& program, std::span<const Tensor> inputs);

  /// Calls the node's row, and holds the results to the shapes and types that the archive names.
  void run(const Node& node);

  const Program& program;
  Device device;
  List values;
};

/// Runs all its nodes, and gives its outputs. The program must outlive their backward pass.
std::vector<Tensor> execute(const Program& program, std::span<const Tensor> inputs);

}  // namespace lockstep::importer
