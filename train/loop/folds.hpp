#pragma once

#include "lockstep/train/loop/teams.hpp"

namespace lockstep {

/// The runs of a cross-validation, each in `options.out`/fold{i}, and their pooled results. All ranks make each call.
class Folds {
 public:
  /// `options` are the fold's own. The weights' generator has just been seeded.
  using Train = std::function<Summary(int64_t fold, const World& team, TrainOptions options)>;

  Folds(std::vector<int64_t> numbers, std::optional<int64_t> ranks_per_fold, const World& world, TrainOptions options);

  /// Counts in the summary are totals, and scores are means. It is `interrupted` if any fold is.
  Summary train(const Train& train_fold);
  /// Writes the pooled files and the report, with the means and deviations of `headlines`.
  void write(const Summary& all, const std::vector<std::string>& headlines);

  const Teams& teams() const { return teams_; }
  /// Null but on rank 0 of a run that has one.
  const RunFolder* folder() const { return folder_ ? &*folder_ : nullptr; }

 private:
  std::string folder_of(int64_t fold) const;
  Summary pool() const;

  std::vector<int64_t> numbers_;
  TrainOptions options_;
  FoldLayout layout_;
  int ranks_;
  Teams teams_;
  Console console_;
  std::optional<RunFolder> folder_;
  std::map<int64_t, Summary> results_;
};

}  // namespace lockstep
