#pragma once

#include "lockstep/kernels/batch_norm.hpp"

// A BatchNorm that is folded into the Linear after it. Their product reads z, a copy of the input x whose rows are
// filled up with zeros from `width` to `room`, which is a multiple of eight.
namespace lockstep::kernels {

/// Measures a dense float32 x, and in the same pass writes z = x - pivot. A channel's pivot is the mean of a few rows,
/// which is near enough to that of all that z loses little in 16 bits.
struct Centring {
  int64_t rows, width, room;
  const float* x;
  Elements z;
  float* pivots;
  Moments* moments;
};

/// With norm(x) = z * gain + intercept, this writes the Linear's weight and bias for z: `scaled` and `offsets`.
/// Or, if `d_scaled` is given, it goes from the gradients of those two to the gradients of the layers' own.
struct Folding {
  int64_t outputs, width, room;
  const float *table, *norm_weight;
  const float* pivots;  ///< Null if z is x, standardised.
  const float* weight;  ///< (outputs, width).

  const float* bias = nullptr;  ///< May be null.
  Elements scaled, offsets;     ///< (outputs, room) and (outputs), of one type.

  const float *d_scaled = nullptr, *d_offsets = nullptr;
  float *d_weight = nullptr, *d_norm_weight = nullptr, *d_norm_bias = nullptr;

  struct Channel {
    float gain, intercept;
    float mean, inverse_std;  ///< What standardises z.
  };
  LOCKSTEP_PORTABLE Channel channel(int64_t c) const {
    const float shift = table[kShift * width + c];
    if (pivots == nullptr) return {norm_weight[c], shift, 0, 1};
    const float scale = table[kScale * width + c], mean = table[kMean * width + c] - pivots[c];
    return {scale, shift - scale * mean, mean, table[kInverseStd * width + c]};
  }

  /// From a channel's sums, over the outputs, of d_offsets * weight and of d_scaled * weight.
  LOCKSTEP_PORTABLE void write_norm_gradients(int64_t c, float sum, float moment) const {
    const Channel own = channel(c);
    d_norm_bias[c] = sum;
    d_norm_weight[c] = (moment - own.mean * sum) * own.inverse_std;
  }
};

}  // namespace lockstep::kernels
