#pragma once

#include <filesystem>

#include "lockstep/importer/graph/problems.hpp"
#include "lockstep/importer/options.hpp"

namespace lockstep::importer {

/// An archive's programs, ready to run unless there are problems. They share their state.
struct Loaded {
  std::optional<Program> training, loss;
  Program evaluation;
  /// Each name of the `state_dict`, in the order that forward reads them.
  std::vector<Program::State> state;
  std::vector<Port> inputs, outputs, targets;
  Problems problems;
  std::vector<std::string> warnings;
  bool mixes_samples = false;
};

/// Throws only if the archive cannot be read at all.
Loaded load(const std::filesystem::path& archive, const Options& options);

}  // namespace lockstep::importer
