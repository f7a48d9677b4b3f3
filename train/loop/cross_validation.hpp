#pragma once

#include "lockstep/train/loop/trainer.hpp"
#include "lockstep/train/metrics/classification.hpp"

namespace lockstep {

/// How a job's ranks take on folds: in equal groups of neighbours, each of which trains its folds in turn.
struct FoldLayout {
  /// Unless `wanted_group_size` is given, there are as many groups as the ranks and the folds allow.
  FoldLayout(int ranks, int64_t folds, std::optional<int64_t> wanted_group_size);

  int group_size, groups;
};

/// A classifier's folds.
struct CrossValidation {
  /// Trains one fold on the caller's group. The task must have test data, which is scored by the confusion matrix.
  using Train = std::function<void(const Task&)>;

  std::vector<int64_t> folds;
  int64_t classes;
  /// Makes a fold's model and data, and passes them to `train`. The weights' generator has just been seeded.
  std::function<void(int64_t fold, const Train& train)> run_fold;
  std::optional<int64_t> ranks_per_fold;
  /// Whether the summary's `test_sums` get the pooled confusion matrix, at 8 bytes for each pair of classes.
  bool returns_matrix = true;
  /// For the report. It may be empty.
  std::vector<std::string> class_names;
};

/// Trains the folds side by side, each in `options.out`/fold{i}, and pools their results. Counts in the summary are
/// totals, and metrics are means. All ranks must call it, and get the same summary. On resuming, a finished
/// fold is only scored again.
Summary cross_validate(const CrossValidation& job, const World& world, TrainOptions options);

}  // namespace lockstep
