#include "lockstep/kernels/cuda/norm_sums.cuh"
#include "lockstep/kernels/group_norm.hpp"

namespace lockstep::kernels::cuda {
namespace {

/// The index of a walk's column among those of all samples.
__device__ int64_t column_of(const Walk& walk, int64_t columns) {
  return divide(walk.origin, walk.rows * columns).quotient * columns + walk.column;
}

struct Standardise {
  GroupNorm problem;
  const Moments* moments;
  __device__ void operator()(int64_t group) const { problem.standardise(group, moments + group * problem.group_size); }
};

struct PairMerger {
  struct State {
    float weight, bias;
  };
  static __device__ State identity() { return {0, 0}; }
  static __device__ State merge(State a, State b) { return {a.weight + b.weight, a.bias + b.bias}; }
};

template <int Width, bool ByRow>
struct GradientTerms {
  using Merger = PairMerger;
  static constexpr int kWidth = Width;
  StandardisedSums problem;

  struct Inputs {
    AnyRaw<Width> x, dy;
    float mean, scale;
  };

  __device__ void accumulate(PairMerger::State (&states)[Width], const Walk& walk) const {
    const Standardisation saved = problem.saved;
    Pack<Width> means = {}, scales = {};
    LOCKSTEP_LANES
    for (int lane = 0; lane < (ByRow ? 0 : Width); ++lane) {
      const int64_t group = divide(column_of(walk, -walk.pitch) + lane, problem.group_size).quotient;
      means[lane] = saved.mean[group];
      scales[lane] = saved.inverse_std[group];
    }
    const auto fetch = [&](int64_t row) {
      const int64_t own = walk.rows - 1 - row;  // The walk runs from the last row up.
      return Inputs{AnyRaw<Width>::fetch(problem.x, walk.at(row)), AnyRaw<Width>::fetch(problem.dy, walk.at(row)),
                    ByRow ? saved.mean[own] : 0.F, ByRow ? saved.inverse_std[own] : 0.F};
    };
    walk.each<2>(fetch, [&](int64_t /*row*/, const Inputs& in) {
      const Pack<Width> x = in.x.widen(problem.x.dtype), dy = in.dy.widen(problem.dy.dtype);
      LOCKSTEP_LANES
      for (int lane = 0; lane < Width; ++lane) {
        const float z = ByRow ? (x[lane] - in.mean) * in.scale : (x[lane] - means[lane]) * scales[lane];
        states[lane] = Merger::merge(states[lane], {dy[lane] * z, dy[lane]});
      }
    });
  }
};

struct StoreSums {
  float *weight_sums, *bias_sums;
  __device__ void operator()(int64_t index, PairMerger::State state) const {
    weight_sums[index] = state.weight;
    bias_sums[index] = state.bias;
  }
};

struct FindGradientMeans {
  GroupNorm problem;
  GroupNorm::GradientMeans* means;
  __device__ void operator()(int64_t group) const { means[group] = problem.gradient_means(group); }
};

/// A thread keeps to one pack of channels of one sample, and takes every `step`th position.
template <class A>
struct WriteOutput {
  static constexpr int kWidth = A::kWidth, kPositions = 8;
  GroupNorm problem;
  const GroupNorm::GradientMeans* means;  ///< Null for forward.
  int64_t step;

  struct Inputs {
    typename A::Raw x, dy;
  };
  struct Channel {
    float mean, scale, weight;
    GroupNorm::GradientMeans back;  ///< In forward, its first holds the bias.
  };

  __device__ void operator()(int64_t thread) const {
    const int64_t channels = problem.channels;
    const Division in_row = divide(thread * kWidth, channels), in_sample = divide(in_row.quotient, step);
    const int64_t first = in_row.remainder, sample = in_sample.quotient;
    const Walk walk{
        first, in_sample.remainder, problem.positions, step, sample * problem.positions * channels + first, channels};
    Channel own[kWidth];
    LOCKSTEP_LANES
    for (int lane = 0; lane < kWidth; ++lane) {
      const int64_t group = divide(sample * channels + first + lane, problem.group_size).quotient;
      own[lane] = {problem.saved.mean[group], problem.saved.inverse_std[group], problem.weight[first + lane],
                   problem.dy ? means[group] : GroupNorm::GradientMeans{problem.bias[first + lane], 0}};
    }
    const auto fetch = [&](int64_t row) {
      return Inputs{A::fetch(problem.x, walk.at(row)), A::fetch_optional(problem.dy, walk.at(row))};
    };
    walk.each<std::min(A::kDepth, 4)>(fetch, [&](int64_t row, const Inputs& inputs) {
      auto values = inputs.x.widen();
      const auto dy = inputs.dy.widen();
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) {
        const auto [mean, scale, weight, back] = own[lane];
        const float z = (values[lane] - mean) * scale;
        values[lane] = problem.dy ? through_standardisation(dy[lane] * weight, z, scale, back.dz, back.dz_z)
                                  : z * weight + back.dz;
      }
      A::store(problem.out.data, walk.at(row), values);
    });
  }
};

template <class A>
void run_group_norm(CudaBackend& backend, const GroupNorm& problem) {
  const Extent extent{problem.samples, problem.positions, problem.channels};
  const int64_t groups = problem.samples * problem.groups_in_sample();
  const Buffer buffer =
      backend.allocator().allocate(problem.dy ? groups * int64_t{sizeof(GroupNorm::GradientMeans)}
                                              : groups * problem.group_size * int64_t{sizeof(Moments)});
  auto* means = reinterpret_cast<GroupNorm::GradientMeans*>(buffer.get());
  if (problem.dy) {
    sum_for_norm(backend, extent,
                 {problem.x, problem.dy, problem.saved, problem.group_size, problem.weight_sums, problem.bias_sums});
    for_each(backend, groups, FindGradientMeans{problem, means});
  } else {
    auto* moments = reinterpret_cast<Moments*>(buffer.get());
    backend.moments_of_each(problem.samples, problem.positions, problem.channels, problem.x, moments, nullptr);
    for_each(backend, groups, Standardise{problem, moments});
  }
  const int64_t step = ceil_div(problem.positions, WriteOutput<A>::kPositions);
  for_each(backend, problem.samples * step * problem.channels / A::kWidth, WriteOutput<A>{problem, means, step});
}

}  // namespace

void sum_for_norm(CudaBackend& backend, const Extent& extent, const StandardisedSums& problem) {
  const auto sum = [&](const auto& terms) {
    reduce_columns(backend, extent, terms, StoreSums{problem.weight_sums, problem.bias_sums});
  };
  const bool wide = fits_wide(extent.columns, {problem.x, problem.dy});
  if (problem.group_size == 0)
    return wide ? sum(GradientTerms<kWide, true>{problem}) : sum(GradientTerms<1, true>{problem});
  wide ? sum(GradientTerms<kWide, false>{problem}) : sum(GradientTerms<1, false>{problem});
}

void CudaBackend::group_norm(const GroupNorm& problem) {
  with_access(problem.x.dtype, fits_wide(problem.channels, {problem.x, problem.dy, problem.out}),
              [&](auto access) { run_group_norm<decltype(access)>(*this, problem); });
}

}  // namespace lockstep::kernels::cuda
