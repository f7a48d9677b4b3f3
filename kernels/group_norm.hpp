#pragma once

#include "lockstep/kernels/batch_norm.hpp"
#include "lockstep/kernels/rows.hpp"

namespace lockstep::kernels {

/// One direction of GroupNorm, on dense (samples, positions, channels) arrays of one type. A group is not contiguous,
/// so a back end first sums over the positions for each channel, then joins each group's channels with the functions
/// here, and then writes `out`. Groups are numbered through all samples.
struct GroupNorm {
  int64_t samples, positions, channels, group_size;
  float epsilon;
  const float *weight, *bias;
  Standardisation saved;
  Elements x, out;
  Elements dy = {};  ///< Null for forward.
  /// Backward's sums of dy * z and of dy, as (samples, channels).
  float *weight_sums = nullptr, *bias_sums = nullptr;

  struct GradientMeans {
    float dz, dz_z;
  };

  LOCKSTEP_PORTABLE int64_t groups_in_sample() const { return divide(channels, group_size).quotient; }

  /// `moments` are those of the group's channels.
  LOCKSTEP_PORTABLE void standardise(int64_t group, const Moments* moments) const {
    const auto count = static_cast<float>(group_size);
    float mean = 0, within = 0, between = 0;
    for (int64_t i = 0; i < group_size; ++i) mean += moments[i].mean;
    mean /= count;
    for (int64_t i = 0; i < group_size; ++i) {
      within += moments[i].m2;
      between += (moments[i].mean - mean) * (moments[i].mean - mean);
    }
    saved.mean[group] = mean;
    saved.inverse_std[group] = inverse_std_of((within / static_cast<float>(positions) + between) / count, epsilon);
  }

  LOCKSTEP_PORTABLE GradientMeans gradient_means(int64_t group) const {
    const int64_t first = group * group_size;
    const float* weights = weight + divide(first, channels).remainder;
    float dz = 0, dz_z = 0;
    for (int64_t i = 0; i < group_size; ++i) {
      dz += weights[i] * bias_sums[first + i];
      dz_z += weights[i] * weight_sums[first + i];
    }
    const auto count = static_cast<float>(positions * group_size);
    return {dz / count, dz_z / count};
  }
};

}  // namespace lockstep::kernels
