#pragma once

#include <array>
#include <cmath>
#include <span>

// Pearson's correlation, from sums that ranks can add together.
namespace lockstep::correlation {

enum Sum { kCount, kX, kY, kXX, kYY, kXY, kSums };

/// It passes over values whose `truths` are NaN.
inline void add(std::span<const float> guesses, std::span<const float> truths, double* sums) {
  for (size_t i = 0; i < guesses.size(); ++i) {
    const double x = guesses[i], y = truths[i];
    if (std::isnan(y)) continue;
    const std::array<double, kSums> terms = {1, x, y, x * x, y * y, x * y};
    for (int sum = 0; sum < kSums; ++sum) sums[sum] += terms[sum];
  }
}

/// Over all the values of one or more sets of sums. NaN if either side is constant.
inline double of(std::span<const double> sets) {
  std::array<double, kSums> sums{};
  for (size_t i = 0; i < sets.size(); ++i) sums[i % kSums] += sets[i];
  const auto centred = [&](Sum product, Sum a, Sum b) { return sums[product] - sums[a] * sums[b] / sums[kCount]; };
  return centred(kXY, kX, kY) / std::sqrt(centred(kXX, kX, kX) * centred(kYY, kY, kY));
}

/// The mean of those of the sets that have one.
inline double mean_of(std::span<const double> sets) {
  double total = 0, count = 0;
  for (size_t at = 0; at < sets.size(); at += kSums) {
    if (const double own = of(sets.subspan(at, kSums)); std::isfinite(own)) total += own, ++count;
  }
  return total / count;
}

}  // namespace lockstep::correlation
