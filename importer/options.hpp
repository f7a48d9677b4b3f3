#pragma once

#include <string>

#include "lockstep/kernels/dims.hpp"
#include "lockstep/kernels/dtype.hpp"

namespace lockstep::importer {

/// An input, an output or a target.
struct Port {
  static constexpr int64_t kAnySize = -1;

  /// An input's is that of forward's argument, and a target's that of the loss's. Outputs are "output", or "output0"
  /// and so on, unless forward gives a dict.
  std::string name;
  /// Of one sample. A size is kAnySize if it was exported as dynamic.
  Shape shape;
  /// float32, int64, int32, uint8 or bool. Whatever is passed is converted to it.
  DType dtype = DType::kFloat32;
  /// What an output comes from, but for changes of shape: "sigmoid", "softmax", "softplus", "exp", "relu", or nothing.
  std::string activation;
  /// For a target that the loss takes as labels for cross-entropy: the classes, and the one other label that it allows.
  int64_t classes = 0, ignored_label = 0;
};

struct Options {
  /// What the model will be used for. Whatever stands in the way of that is refused when it is loaded.
  bool training = true;
  /// Whether to use the archive's loss, if it has one.
  bool loss = true;
  int ranks = 1;
  /// Keeps only some activations, and computes the others again in backward.
  bool recompute = false;
};

}  // namespace lockstep::importer
