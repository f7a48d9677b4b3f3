#pragma once

#include "lockstep/train/metrics/metric.hpp"

namespace lockstep {

/// For outputs (batch, parts) that add up to a whole. It scores `r2`, `rmse` and `mape` of the whole, and then of each
/// part, as in `wood_r2`. `mape` is a fraction, and leaves out targets of zero.
class PartsAndTotal final : public Metric {
 public:
  /// `prefix` starts every name. Without `has_total`, the parts do not add up, and only they are scored.
  explicit PartsAndTotal(std::vector<std::string> parts, std::string prefix = "", bool has_total = true)
      : parts_(std::move(parts)), prefix_(std::move(prefix)), has_total_(has_total) {}

  size_t size() const override;
  void add(const Tensor& output, const Tensor& target, std::span<double> sums) const override;
  Scores scores(std::span<const double> sums) const override;
  Goal goal(std::string_view score) const override { return score.ends_with("r2") ? Goal::kHigh : Goal::kLow; }

 private:
  std::vector<std::string> parts_;
  std::string prefix_;
  bool has_total_;
};

}  // namespace lockstep
