#pragma once

#include "lockstep/kernels/cuda/memory.cuh"

// What a thread keeps of a BatchNorm, for the channels of its pack.
namespace lockstep::kernels::cuda {

struct MomentsMerger {
  using State = Moments;
  static __device__ Moments identity() { return {}; }
  static __device__ Moments merge(Moments a, Moments b) { return Moments::merge(a, b); }
};

/// Sums the distances of values from a pivot, which must lie near enough to their mean that little cancels.
template <int Width>
struct Spread {
  Pack<Width> pivot = {}, sum = {}, squares = {};
  float count = 0;

  /// Returns the distances.
  __device__ Pack<Width> add(Pack<Width> x) {
    ++count;
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) {
      x[lane] -= pivot[lane];
      sum[lane] += x[lane];
      squares[lane] += x[lane] * x[lane];
    }
    return x;
  }

  __device__ void write(Moments (&moments)[Width]) const {
    const float share = 1 / fmaxf(count, 1);
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) {
      const float offset = sum[lane] * share;
      moments[lane] = {count, pivot[lane] + offset, math::max(squares[lane] - sum[lane] * offset, 0)};
    }
  }
};

/// Of a gradient, and of its products with the inputs of so many norms.
template <int Norms>
struct SumsMerger {
  struct State {
    float sum, moments[Norms];
  };
  static __device__ State identity() { return {}; }
  static __device__ State merge(State a, State b) {
    a.sum += b.sum;
    LOCKSTEP_LANES
    for (int i = 0; i < Norms; ++i) a.moments[i] += b.moments[i];
    return a;
  }
};

template <int Width>
struct NormGradients {
  NormGradient lanes[Width];

  __device__ NormGradients(const float* table, int64_t channels, int64_t column, const float* sums,
                           const float* moments) {
    const auto load = [&](const float* values) { return Access<float, Width>::load(values, column); };
    const auto mean = load(table + kMean * channels), inverse_std = load(table + kInverseStd * channels);
    const auto scale = load(table + kScale * channels), share = load(table + kInverseCount * channels);
    const auto sum = load(sums), moment = load(moments);
    LOCKSTEP_LANES
    for (int i = 0; i < Width; ++i)
      lanes[i] = NormGradient::of(mean[i], inverse_std[i], scale[i], share[i], sum[i], moment[i]);
  }

  __device__ Pack<Width> operator()(Pack<Width> dz, const Pack<Width>& x) const {
    LOCKSTEP_LANES
    for (int i = 0; i < Width; ++i) dz[i] = lanes[i](dz[i], x[i]);
    return dz;
  }
};

}  // namespace lockstep::kernels::cuda
