#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "lockstep/engine/tensor.hpp"

// What the losses do with their arguments. `op` names the caller in error messages.
namespace lockstep {

/// Broadcasting in a loss is nearly always a mistake, such as (N, 1) against (N).
void require_same_shape(std::string_view op, const Tensor& output, const Tensor& target);
/// Both as float32, after that check.
std::pair<Tensor, Tensor> as_floats(std::string_view op, const Tensor& output, const Tensor& target);

/// Labels of a floating type become integers. One with a fraction becomes -1, which is no class.
Tensor whole_labels(const Tensor& labels);

/// Labels, of which some may be ignored.
struct ClassLabels {
  /// On the CPU, throws if one is neither a class nor ignored.
  ClassLabels(std::string_view op, const Tensor& given, int64_t classes, std::optional<int64_t> ignore_index);

  Tensor labels;   ///< Integers, with zero in place of those that are ignored.
  Tensor counted;  ///< A mask, or undefined if there is no ignore_index.
};

}  // namespace lockstep
