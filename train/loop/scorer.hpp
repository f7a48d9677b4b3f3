#pragma once

#include "lockstep/train/step/objective.hpp"

namespace lockstep {

/// Adds up each head's loss and each metric over batches, in sums that ranks can add together.
class Scorer {
 public:
  /// `metric`, which may be null, sees the first head. `prefix`, as in "val", starts the names of the heads' scores.
  Scorer(Objective objective, const Metric* metric, const data::Fields& fields, std::string prefix);

  /// All ranks must call it, also for a batch of no samples.
  void add(const data::Batch& batch, ScoredBatch scored);
  std::span<double> sums() { return sums_; }

  double loss() const;
  /// The metrics', and then each head's loss if they have several.
  Scores scores() const;
  /// Which way each of those is better.
  std::vector<std::pair<std::string, Goal>> goals() const;
  /// Those of the first head's `metric`.
  std::vector<double> metric_sums() const { return {sums_.begin(), sums_.begin() + first_size_}; }
  size_t first_target() const { return heads_[0].target; }

 private:
  struct HeadSums {
    std::string label;
    size_t target;
    double weight;
    size_t at;  ///< Of its weighted loss, which the sum of the weights follows.
  };
  struct MetricSums {
    const Metric* metric;
    size_t head, at;
    std::string prefix;
  };

  /// Makes room for so many more sums, and says where they start.
  size_t reserve(size_t count);
  void for_each_score(const std::function<void(const std::string& name, double value, Goal goal)>& visit) const;

  Objective objective_;
  std::string prefix_;
  std::vector<HeadSums> heads_;
  std::vector<MetricSums> metrics_;
  std::vector<double> sums_;
  int64_t first_size_ = 0;
};

}  // namespace lockstep
