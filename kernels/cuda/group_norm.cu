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

template <class A>
struct GradientTerms {
  using Merger = PairMerger;
  static constexpr int kWidth = 1;
  StandardisedSums problem;

  __device__ void accumulate(PairMerger::State (&states)[1], const Walk& walk) const {
    const bool by_row = problem.group_size == 0;
    const int64_t group = by_row ? 0 : divide(column_of(walk, -walk.pitch), problem.group_size).quotient;
    const auto terms = [&](int64_t row) {
      const int64_t own = by_row ? walk.rows - 1 - row : group;  // The walk runs from the last row up.
      const float x = A::load(problem.x.data, walk.at(row))[0], dy = A::load(problem.dy.data, walk.at(row))[0];
      return PairMerger::State{dy * (x - problem.saved.mean[own]) * problem.saved.inverse_std[own], dy};
    };
    walk.each<4>(terms, [&](int64_t /*row*/, PairMerger::State term) { states[0] = Merger::merge(states[0], term); });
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

/// A thread keeps to one channel of one sample, and takes every `step`th position.
template <class A>
struct WriteOutput {
  static constexpr int kPositions = 8;
  GroupNorm problem;
  const GroupNorm::GradientMeans* means;  ///< Null for forward.
  int64_t step;

  struct Inputs {
    typename A::Raw x, dy;
  };

  __device__ void operator()(int64_t thread) const {
    const int64_t channels = problem.channels;
    const Division in_row = divide(thread, channels), in_sample = divide(in_row.quotient, step);
    const int64_t channel = in_row.remainder, sample = in_sample.quotient;
    const int64_t group = divide(sample * channels + channel, problem.group_size).quotient;
    const Walk walk{
        channel, in_sample.remainder, problem.positions, step, sample * problem.positions * channels + channel,
        channels};
    const float mean = problem.saved.mean[group], scale = problem.saved.inverse_std[group];
    const float weight = problem.weight[channel], bias = problem.dy ? 0.F : problem.bias[channel];
    const auto back = problem.dy ? means[group] : GroupNorm::GradientMeans{};
    const auto fetch = [&](int64_t row) {
      return Inputs{A::fetch(problem.x, walk.at(row)), A::fetch_optional(problem.dy, walk.at(row))};
    };
    walk.each<kPositions / 2>(fetch, [&](int64_t row, const Inputs& inputs) {
      const float z = (inputs.x.widen()[0] - mean) * scale, dz = inputs.dy.widen()[0] * weight;
      const float value = problem.dy ? through_standardisation(dz, z, scale, back.dz, back.dz_z) : z * weight + bias;
      A::store(problem.out.data, walk.at(row), {value});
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
  for_each(backend, problem.samples * step * problem.channels, WriteOutput<A>{problem, means, step});
}

}  // namespace

void sum_for_norm(CudaBackend& backend, const Extent& extent, const StandardisedSums& problem) {
  with_access<1>(problem.x.dtype, [&](auto access) {
    reduce_columns(backend, extent, GradientTerms<decltype(access)>{problem},
                   StoreSums{problem.weight_sums, problem.bias_sums});
  });
}

void CudaBackend::group_norm(const GroupNorm& problem) {
  with_access<1>(problem.x.dtype, [&](auto access) { run_group_norm<decltype(access)>(*this, problem); });
}

}  // namespace lockstep::kernels::cuda
