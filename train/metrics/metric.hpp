#pragma once

#include <span>
#include <string>

#include "lockstep/engine/tensors.hpp"
#include "lockstep/kernels/stream.hpp"

namespace lockstep {

/// Named results, in the order to show them.
using Scores = std::vector<std::pair<std::string, double>>;

/// Throws if there is none of that name.
double score_of(const Scores& scores, std::string_view name);

/// Which way a score is better.
enum class Goal { kUnknown, kLow, kHigh };

/// All that is known of a batch of validation or test data. Its tensors are on the rank's device.
struct ScoredBatch {
  Tensors inputs, outputs, targets;
  /// Of the head that is scored.
  Tensor output, target;
};

/// A measure of predictions, made from sums over the samples, so that it is the same however ranks share them.
class Metric : public kernels::Interface {
 public:
  /// How many sums it keeps.
  virtual size_t size() const = 0;
  /// Takes a batch's output and target, on the rank's device. A masked target has NaN where a value is missing.
  virtual void add(const Tensor& output, const Tensor& target, std::span<double> sums) const = 0;
  /// For a metric that looks at more than one output and its target.
  virtual void add_batch(const ScoredBatch& batch, std::span<double> sums) const {
    add(batch.output, batch.target, sums);
  }
  /// The first score is the one that the log shows.
  virtual Scores scores(std::span<const double> sums) const = 0;
  /// For choosing the best weights by one of them.
  virtual Goal goal(std::string_view /*score*/) const { return Goal::kUnknown; }
};

/// Pearson's correlation of exp(output) with the target, both (batch, tracks, bins). It scores `val_pearson` over all
/// values, and `val_pearson_track_N` for each track.
class RatePearson final : public Metric {
 public:
  /// `tracks` are the numbers to name them by.
  explicit RatePearson(std::vector<int64_t> tracks) : tracks_(std::move(tracks)) {}

  size_t size() const override;
  void add(const Tensor& output, const Tensor& target, std::span<double> sums) const override;
  Scores scores(std::span<const double> sums) const override;
  Goal goal(std::string_view /*score*/) const override { return Goal::kHigh; }

 private:
  std::vector<int64_t> tracks_;
};

}  // namespace lockstep
