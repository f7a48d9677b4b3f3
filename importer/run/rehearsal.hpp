#pragma once

#include <span>

#include "lockstep/importer/graph/problems.hpp"

namespace lockstep::importer {

/// Runs a program once on the CPU, node by node, so that every argument that an op refuses is found before training.
/// Nodes that read only constants are then replaced by their results. Inputs beyond `given` are zeros.
/// With no samples it takes next to no time. Returns the outputs.
std::vector<Tensor> rehearse(Program& program, int64_t samples, std::span<const Tensor> given, Problems& problems);

}  // namespace lockstep::importer
