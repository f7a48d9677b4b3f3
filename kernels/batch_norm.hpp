#pragma once

#include "lockstep/kernels/math.hpp"

// BatchNorm's arithmetic on each channel, for both back ends.
namespace lockstep::kernels {

/// A count, a mean and a sum of squared deviations. Unlike raw sums, they merge without cancellation.
struct Moments {
  float count = 0, mean = 0, m2 = 0;

  static LOCKSTEP_PORTABLE Moments merge(Moments a, Moments b) {
    const float count = a.count + b.count;
    const float share = count > 0 ? b.count / count : 0.F;
    const float delta = b.mean - a.mean;
    return {count, a.mean + delta * share, a.m2 + b.m2 + delta * delta * a.count * share};
  }
};
inline constexpr int64_t kMomentsWords = sizeof(Moments) / sizeof(float);

/// The rows of a (kNormRows, channels) table that says how to normalise: (x - mean) * scale + shift.
/// kInverseCount is zero where running statistics were used, through which no gradient flows.
enum NormRow { kMean, kInverseStd, kScale, kShift, kInverseCount, kNormRows };

/// The rows of a (kStagedRows, channels) table of batch statistics, weighted by their count, so that the sum over
/// passes and ranks gives their average.
enum StagedRow { kStagedCount, kStagedMean, kStagedVariance, kStagedRows };

/// Fills the norm table from the moments of each rank, and stages the batch's statistics.
struct PrepareNorm {
  int64_t channels;
  const Moments* moments;  ///< (parts, channels). With no parts, or one value, running statistics are used.
  int parts;
  const float *running_mean, *running_variance;
  const float *weight, *bias;  ///< May be null.
  float epsilon;
  float* table;
  float* staged;  ///< May be null.
  bool add_to_staged;

  LOCKSTEP_PORTABLE int64_t count() const { return channels; }
  LOCKSTEP_PORTABLE void operator()(int64_t c) const {
    // Read before anything is stored, so that a GPU waits for all its loads together.
    const float gain = weight != nullptr ? weight[c] : 1.F, shift = bias != nullptr ? bias[c] : 0.F;
    Moments total;
    for (int part = 0; part < parts; ++part) total = Moments::merge(total, moments[part * channels + c]);
    const bool use_batch = total.count > 1;
    const float inverse_std = 1 / sqrtf((use_batch ? total.m2 / total.count : running_variance[c]) + epsilon);
    table[kMean * channels + c] = use_batch ? total.mean : running_mean[c];
    table[kInverseStd * channels + c] = inverse_std;
    table[kScale * channels + c] = inverse_std * gain;
    table[kShift * channels + c] = shift;
    table[kInverseCount * channels + c] = use_batch ? 1 / total.count : 0.F;
    if (staged == nullptr) return;
    const auto stage = [&](StagedRow row, float value) {
      float& slot = staged[row * channels + c];
      slot = (add_to_staged ? slot : 0.F) + (use_batch ? value * total.count : 0.F);
    };
    stage(kStagedCount, 1);
    stage(kStagedMean, total.mean);
    stage(kStagedVariance, total.m2 / (total.count - 1));
  }
};

/// The gradient of BatchNorm's input is dz * scale + (x - mean) * slope + offset.
struct NormGradient {
  float mean, scale, slope, offset;

  /// From the sums of dz and of dz * (x - mean) * inverse_std, over every rank that shared the statistics.
  static LOCKSTEP_PORTABLE NormGradient of(float mean, float inverse_std, float scale, float inverse_count, float sum,
                                           float moment) {
    return {mean, scale, -scale * inverse_count * moment * inverse_std, -scale * inverse_count * sum};
  }
  LOCKSTEP_PORTABLE float operator()(float dz, float x) const { return dz * scale + (x - mean) * slope + offset; }
};

/// Where one BatchNorm layer keeps its statistics.
struct StatisticsSlot {
  int64_t channels;
  float momentum;
  const float* staged;
  float *mean, *variance;
  int64_t* batches;
  float* average = nullptr;  ///< (channels, 2): the moving averages of the mean and the variance. May be null.
};

/// Moves every layer's running statistics towards what the step staged.
struct CommitStatistics {
  const StatisticsSlot* slots;
  int64_t layers, most_channels;
  const int32_t* skip;
  const float* average_decay = nullptr;  ///< Null leaves the averages alone.

  LOCKSTEP_PORTABLE int64_t count() const { return layers * most_channels; }
  LOCKSTEP_PORTABLE void operator()(int64_t index) const {
    const auto [layer, c] = divide(index, most_channels);
    const StatisticsSlot slot = slots[layer];
    if (*skip != 0 || c >= slot.channels) return;
    const float count = slot.staged[kStagedCount * slot.channels + c];
    if (count != 0) {
      slot.mean[c] += slot.momentum * (slot.staged[kStagedMean * slot.channels + c] / count - slot.mean[c]);
      slot.variance[c] += slot.momentum * (slot.staged[kStagedVariance * slot.channels + c] / count - slot.variance[c]);
      if (c == 0) ++*slot.batches;
    }
    if (average_decay == nullptr) return;
    slot.average[2 * c] = math::moving_average(slot.average[2 * c], slot.mean[c], *average_decay);
    slot.average[2 * c + 1] = math::moving_average(slot.average[2 * c + 1], slot.variance[c], *average_decay);
  }
};

}  // namespace lockstep::kernels
