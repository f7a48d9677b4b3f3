#include "lockstep/kernels/cuda/batch_norm.cuh"
#include "lockstep/kernels/cuda/columns.cuh"
#include "lockstep/kernels/cuda/team.cuh"
#include "lockstep/kernels/folding.hpp"

namespace lockstep::kernels::cuda {
namespace {

constexpr int kPack = 4;

/// A Source over the columns of z. The rows of x may start anywhere, so its packs are read an element at a time.
template <class A>
struct Centre {
  using Merger = MomentsMerger;
  static constexpr int kWidth = kPack, kSampledRows = 16;
  Centring problem;

  __device__ Pack<kWidth> fetch(int64_t row, int64_t column) const {
    Pack<kWidth> x = {};
    LOCKSTEP_LANES
    for (int lane = 0; lane < kWidth; ++lane) {
      if (column + lane < problem.width) x[lane] = problem.x[row * problem.width + column + lane];
    }
    return x;
  }

  __device__ void accumulate(Moments (&moments)[kWidth], const Walk& walk) const {
    Spread<kWidth> spread;
    LOCKSTEP_LANES
    for (int sample = 0; sample < kSampledRows; ++sample) {
      const auto x = fetch((2 * sample + 1) * walk.rows / (2 * kSampledRows), walk.column);
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) spread.pivot[lane] += x[lane] / kSampledRows;
    }
    if (walk.first_row == 0) Access<float, kWidth>::store(problem.pivots, walk.column, spread.pivot);
    walk.each<8>([&](int64_t row) { return fetch(walk.rows - 1 - row, walk.column); },
                 [&](int64_t row, const Pack<kWidth>& x) { A::store(problem.z.data, walk.at(row), spread.add(x)); });
    spread.write(moments);
  }
};

struct KeepMoments {
  Centring problem;
  __device__ void operator()(int64_t channel, Moments moments) const {
    if (channel < problem.width) problem.moments[channel] = moments;
  }
};

constexpr int kOutputsInBlock = 4;

/// A block takes a few outputs, which share the work on each channel. Any beyond the last repeat it.
template <class A>
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    scale_weights_kernel(const __grid_constant__ Folding problem) {
  struct Inputs {
    Pack<kOutputsInBlock> weights;
    Folding::Channel channel;
  };
  const auto output = [&](int i) { return std::min<int64_t>(blockIdx.x * kOutputsInBlock + i, problem.outputs - 1); };
  const auto fetch = [&](int64_t c) {
    if (c >= problem.width) return Inputs{};
    Inputs in;
    LOCKSTEP_LANES
    for (int i = 0; i < kOutputsInBlock; ++i) in.weights[i] = problem.weight[output(i) * problem.width + c];
    in.channel = problem.channel(c);
    return in;
  };
  begin_kernel();
  Pack<kOutputsInBlock> offsets = {};
  Walk{0, threadIdx.x, problem.room, kBlockSize}.each<7>(fetch, [&](int64_t c, const Inputs& in) {
    LOCKSTEP_LANES
    for (int i = 0; i < kOutputsInBlock; ++i) {
      A::store(problem.scaled.data, output(i) * problem.room + c, {in.weights[i] * in.channel.gain});
      offsets[i] += in.weights[i] * in.channel.intercept;
    }
  });
  LOCKSTEP_LANES
  for (int i = 0; i < kOutputsInBlock; ++i) {
    const float offset =
        across_team<fn::Sum>(offsets[i], kBlockSize) + (problem.bias != nullptr ? problem.bias[output(i)] : 0.F);
    if (threadIdx.x == 0) A::store(problem.offsets.data, output(i), {offset});
  }
}

/// A Source over the weight's columns, and its Sink.
struct UnfoldGradients {
  using Merger = SumsMerger<1>;
  static constexpr int kWidth = 1;
  Folding problem;

  struct Inputs {
    float weight, d_scaled, d_offset;
  };

  __device__ void accumulate(Merger::State (&sums)[1], const Walk& walk) const {
    const Folding::Channel channel = problem.channel(walk.column);
    const auto fetch = [&](int64_t row) {
      const int64_t output = walk.rows - 1 - row;
      return Inputs{problem.weight[walk.at(row)], problem.d_scaled[output * problem.room + walk.column],
                    problem.d_offsets[output]};
    };
    walk.each<8>(fetch, [&](int64_t row, const Inputs& in) {
      problem.d_weight[walk.at(row)] = in.d_scaled * channel.gain + in.d_offset * channel.intercept;
      sums[0] = Merger::merge(sums[0], {in.d_offset * in.weight, {in.d_scaled * in.weight}});
    });
  }

  __device__ void operator()(int64_t channel, Merger::State total) const {
    problem.write_norm_gradients(channel, total.sum, total.moments[0]);
  }
};

}  // namespace

void CudaBackend::centre(const Centring& problem) {
  with_access<kPack>(problem.z.dtype, [&](auto access) {
    reduce_columns(*this, {1, problem.rows, problem.room}, Centre<decltype(access)>{problem}, KeepMoments{problem});
  });
}

void CudaBackend::fold(const Folding& problem) {
  if (problem.d_scaled != nullptr) {
    const UnfoldGradients job{problem};
    return reduce_columns(*this, {1, problem.outputs, problem.width}, job, job);
  }
  with_access<1>(problem.scaled.dtype, [&](auto access) {
    launch(*this, scale_weights_kernel<decltype(access)>,
           geometry_of_teams(ceil_div(problem.outputs, kOutputsInBlock), kBlockSize), problem);
  });
}

}  // namespace lockstep::kernels::cuda
