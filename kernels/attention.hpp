#pragma once

#include "lockstep/kernels/dropout.hpp"

namespace lockstep::kernels {

/// A (samples, heads, rows, width) array of a 16-bit type. Each row is dense, and is made of aligned pieces.
struct Heads {
  /// The elements in a piece.
  static constexpr int64_t kPiece = 8;

  Elements elements;
  int32_t rows = 0, width = 0;
  int64_t sample_stride = 0, head_stride = 0, row_stride = 0;
};

/// All that backward needs to compute one query's weights, and their slopes, again.
struct alignas(16) QuerySummary {
  float peak, inverse_total;
  float mean_slope;  ///< Backward fills it in.
};

/// out = dropout(softmax(scale q k' + mask)) v, or its gradients, without the scores ever being in memory.
struct Attention {
  int64_t samples, heads;
  Heads q, k, v, out;
  Elements mask;  ///< Null, or bool, or float32.
  int64_t mask_strides[4];
  float scale;
  bool is_causal;
  DropoutMask dropout;      ///< Its `sample_size` counts queries.
  QuerySummary* summaries;  ///< (samples, heads, queries).
  Heads dy, dq, dk, dv;     ///< Null for forward.
};

/// The dropout draws of one row of scores, which has so many groups of kDraws keys, as a function of the group.
LOCKSTEP_PORTABLE auto draws_of_scores(const DropoutMask& mask, int64_t row, int64_t groups) {
  const auto [sample, row_in_sample] = divide(row, mask.sample_size);
  const auto first = static_cast<uint64_t>(row_in_sample * groups);
  DropoutMask::Stream stream = mask.stream(sample);
  stream.layer += static_cast<uint32_t>(first >> 32);
  return [=](int group) { return stream.draws(static_cast<uint32_t>(first) + group); };
}

}  // namespace lockstep::kernels
