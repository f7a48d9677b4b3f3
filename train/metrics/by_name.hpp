#pragma once

#include <memory>

#include "lockstep/train/metrics/metric.hpp"

// The metrics that are chosen by name, for any model. docs/models.md defines them.
namespace lockstep {

/// What a model's output stands for.
enum class OutputKind {
  /// Of the classes along axis 1. The target has labels, or probabilities in the output's shape.
  kClassLogits,
  /// Each of a yes or a no.
  kLogits,
  kProbabilities,
  kLogRates,
  /// Of how a sample's counts are spread.
  kProfileLogits,
  /// In the target's own units.
  kValues,
  /// Values, or where a yes or a no is asked for, logits.
  kUnknown,
};

inline bool is_yes_or_no(OutputKind kind) { return kind == OutputKind::kLogits || kind == OutputKind::kProbabilities; }

enum class Suitability { kNone, kPossible, kUsual };
/// Throws if there is no such metric.
Suitability suitability(const std::string& metric, OutputKind kind);

/// Scores those of `accuracy`, `auroc`, `auprc`, `pearson`, `r2`, `dice` and `iou` that are named. Each is a mean over
/// the columns of an output, whose samples have this shape, without the columns for which it is undefined. Its memory
/// does not grow with the samples. It passes over targets that are NaN, and labels that are no class.
std::unique_ptr<Metric> metrics_by_name(std::vector<std::string> names, OutputKind kind, const Shape& output);

}  // namespace lockstep
