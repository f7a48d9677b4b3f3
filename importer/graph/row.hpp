#pragma once

#include "lockstep/importer/graph/value.hpp"

namespace lockstep::importer {

class Call;

/// What the passes need to know about an op.
enum class Kind {
  kPlain,
  kView,       ///< Shows part of its first argument's memory, so that writing to one changes the other.
  kReshape,    ///< Gives the same elements in the same order, as a view if PyTorch's strides allow that.
  kFill,       ///< Takes nothing from its arguments but a shape.
  kRandom,     ///< Draws random numbers.
  kSpatial,    ///< Takes (batch, channels, ...), and gives a result that lies channels-last.
  kReduction,  ///< Can reduce over the samples of all ranks: see Node::across_ranks.
  kMean,       ///< A reduction in which each sample counts alike.
  kNumber,     ///< Arithmetic on sizes.
  kVmap,       ///< Enters or leaves a loop of torch.vmap.
};

/// A row of the table of PyTorch's ops.
struct Row {
  /// With spaces between them. A name stands for all its overloads that have no row of their own, and for the op's
  /// in-place form.
  std::string names;
  /// Their names, each perhaps with a default in JSON, as in `self dim=0`. The default is otherwise None.
  std::string_view arguments;
  std::function<Value(const Call&)> run;
  Kind kind = Kind::kPlain;
  /// The axes of its first argument along which it mixes or moves elements, if the shapes would not show that: the
  /// name of the argument that lists them, or the number of the first, as in "-2".
  std::string_view along;
};

}  // namespace lockstep::importer
