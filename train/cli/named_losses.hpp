#pragma once

#include "lockstep/train/metrics/by_name.hpp"

namespace lockstep {

/// One of the losses that --loss takes.
struct NamedLoss {
  enum class Targets { kAny, kFractions, kCounts };

  std::string_view name;
  /// What it takes the output for. One of class logits takes labels too.
  OutputKind output;
  /// The range of a target that has the output's shape.
  Targets targets;
  /// It has one of these two. Only terms can be masked.
  Tensor (*terms)(const Tensor& output, const Tensor& target);
  Tensor (*mean)(const Tensor& output, const Tensor& target);
  /// Its usual ones.
  std::vector<std::string> metrics;
};

/// `activation` is the one that the model ends in. After a sigmoid, `bce` takes probabilities in place of logits, and
/// after a softplus, exp or ReLU, the Poisson losses take rates in place of their logarithms. Throws for a wrong name.
const NamedLoss& named_loss(std::string_view name, std::string_view activation);
/// What an output is, as far as its activation tells.
OutputKind kind_after(std::string_view activation);

}  // namespace lockstep
