#include "lockstep/train/metrics/regression.hpp"

#include <array>
#include <cmath>

#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

enum Sum { kCount, kTarget, kTargetSquared, kErrorSquared, kNonZero, kRelativeError, kSums };

void tally(double output, double target, double* sums) {
  if (std::isnan(target)) return;
  const double error = output - target;
  const std::array<double, kSums> terms = {
      1, target, target * target, error * error, target != 0 ? 1.0 : 0.0, target != 0 ? std::abs(error / target) : 0};
  for (int sum = 0; sum < kSums; ++sum) sums[sum] += terms[sum];
}

/// NaN if the targets are all equal, but for rounding.
double r2(const double* sums) {
  const double spread = sums[kTargetSquared] - sums[kTarget] * sums[kTarget] / sums[kCount];
  return spread > 1e-13 * sums[kTargetSquared] ? 1 - sums[kErrorSquared] / spread : kernels::kNaN;
}

}  // namespace

size_t PartsAndTotal::size() const { return kSums * (1 + parts_.size()); }

void PartsAndTotal::add(const Tensor& output, const Tensor& target, std::span<double> sums) const {
  const size_t parts = parts_.size();
  if (output.dim() != 2 || output.size(1) != std::ssize(parts_) || output.shape() != target.shape()) {
    fail("r2: shapes {} and {} are not both (batch, {})", output.shape().str(), target.shape().str(), parts);
  }
  const std::vector<float> outputs = output.to_vector(), targets = target.to_vector();
  for (size_t first = 0; first < outputs.size(); first += parts) {
    double whole_output = 0, whole_target = 0;
    for (size_t part = 0; part < parts; ++part) {
      tally(outputs[first + part], targets[first + part], &sums[kSums * (1 + part)]);
      whole_output += outputs[first + part];
      whole_target += targets[first + part];
    }
    tally(whole_output, whole_target, sums.data());
  }
}

Scores PartsAndTotal::scores(std::span<const double> sums) const {
  Scores scores;
  for (size_t i = has_total_ ? 0 : 1; i <= parts_.size(); ++i) {
    const std::string start = i == 0 ? prefix_ : prefix_ + parts_[i - 1] + "_";
    const double* own = &sums[kSums * i];
    scores.emplace_back(start + "r2", r2(own));
    scores.emplace_back(start + "rmse", std::sqrt(own[kErrorSquared] / own[kCount]));
    scores.emplace_back(start + "mape", own[kRelativeError] / own[kNonZero]);
  }
  return scores;
}

}  // namespace lockstep
