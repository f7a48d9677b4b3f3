#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/sliding.cuh"
#include "lockstep/kernels/cuda/walk.cuh"

// The loops over a window have no branches, so that their loads go out together: a tap that falls outside the array
// reads the nearest one inside.
namespace lockstep::kernels::cuda {
namespace {

__device__ int nearest_inside(int coordinate, int size) { return std::min(std::max(coordinate, 0), size - 1); }

template <class A>
struct Pool {
  static constexpr int kWidth = A::kWidth;
  Pooling problem;
  Sliding window;

  __device__ void operator()(const Walk& walk) const {
    for (int64_t row = walk.first_row; row < walk.rows; row += walk.step) {
      const Point at = window.output.point(static_cast<int>(row));
      if (problem.kind == Pooling::Kind::kMax) {
        take_greatest(walk, row, at);
      } else {
        take_average(walk, row, at);
      }
    }
  }

  /// Calls `use(values, tap, inside)` for each tap, numbered as the one that was read.
  template <class Use>
  __device__ void each_tap(const Walk& walk, const Point& at, const Use& use) const {
    int start[3], first[3], last[3];
    LOCKSTEP_LANES
    for (int axis = 0; axis < 3; ++axis) {
      const Divisor& dilation = window.dilation.sizes[axis];
      start[axis] = at.along[axis] * window.stride[axis] - window.padding[axis];
      first[axis] = dilation.quotient(std::max(dilation.value - 1 - start[axis], 0));
      last[axis] = dilation.quotient(window.input[axis] - 1 - start[axis]);
    }
    LOCKSTEP_UNROLL_4
    for (int number = 0; number < window.kernel.volume; ++number) {
      Point tap = window.kernel.point(number), source = at;
      bool inside = true;
      LOCKSTEP_LANES
      for (int axis = 0; axis < 3; ++axis) {
        const int nearest = std::min(std::max(tap.along[axis], first[axis]), last[axis]);
        inside &= nearest == tap.along[axis];
        tap.along[axis] = nearest;
        source.along[axis] = start[axis] + nearest * window.dilation[axis];
      }
      use(A::load(problem.x.data, walk.at(window.input.index(source))), window.kernel.index(tap), inside);
    }
  }

  __device__ void take_greatest(const Walk& walk, int64_t row, const Point& at) const {
    auto best = Pack<kWidth>::filled(-kInfinity), winner = Pack<kWidth>::filled(-1);
    each_tap(walk, at, [&](const Pack<kWidth>& value, int tap, bool /*inside*/) {
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) {
        winner[lane] = (value[lane] > best[lane]) | (winner[lane] < 0) ? static_cast<float>(tap) : winner[lane];
        best[lane] = math::max(value[lane], best[lane]);
      }
    });
    A::store(problem.y.data, walk.at(row), best);
    if (problem.winners) A::store(problem.winners.data, walk.at(row), winner);
  }

  __device__ void take_average(const Walk& walk, int64_t row, const Point& at) const {
    const float share = 1 / static_cast<float>(window.kernel.volume);
    Pack<kWidth> mean = {};
    each_tap(walk, at, [&](const Pack<kWidth>& value, int /*tap*/, bool inside) {
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) mean[lane] += inside ? value[lane] * share : 0.F;
    });
    A::store(problem.y.data, walk.at(row), mean);
  }
};

/// Each input gathers from the windows over it, so that nothing is written twice and the order of sums is fixed.
template <class A>
struct Unpool {
  static constexpr int kWidth = A::kWidth;
  Pooling problem;
  Sliding window;
  Box overlap;  ///< The most windows that lie over one input.

  __device__ void operator()(const Walk& walk) const {
    for (int64_t row = walk.first_row; row < walk.rows; row += walk.step) {
      A::store(problem.x.data, walk.at(row), gather(walk, window.input.point(static_cast<int>(row))));
    }
  }

  __device__ Pack<kWidth> gather(const Walk& walk, const Point& at) const {
    const float share = problem.winners ? 1.F : 1 / static_cast<float>(window.kernel.volume);
    Pack<kWidth> sum = {};
    LOCKSTEP_UNROLL_4
    for (int number = 0; number < overlap.volume; ++number) {
      Point tap = overlap.point(number), source = at;
      bool inside = true;
      LOCKSTEP_LANES
      for (int axis = 0; axis < 3; ++axis) {
        const int padded = at.along[axis] + window.padding[axis];
        const int output = window.stride.sizes[axis].quotient(padded) - tap.along[axis];
        source.along[axis] = nearest_inside(output, window.output[axis]);
        tap.along[axis] = padded - output * window.stride[axis];
        if (window.dilation.volume > 1) inside &= window.dilation.sizes[axis].split(tap.along[axis]) == 0;
        inside &= (source.along[axis] == output) & (tap.along[axis] < window.kernel[axis]);
      }
      const int64_t index = walk.at(window.output.index(source));
      const auto dy = A::fetch(problem.y, index).widen(), winner = A::fetch_optional(problem.winners, index).widen();
      // An average has no winners, which reads as zeros.
      const float own = !inside ? -1.F : problem.winners ? static_cast<float>(window.kernel.index(tap)) : 0.F;
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) sum[lane] += winner[lane] == own ? dy[lane] * share : 0.F;
    }
    return sum;
  }
};

}  // namespace

void CudaBackend::pool(const Pooling& problem) {
  const Sliding window(problem.window);
  Dims overlap;
  for (const WindowAxis& axis : problem.window.axes) {
    overlap.push_back((axis.kernel - 1) * axis.dilation / axis.stride + 1);
  }
  with_access(problem.x.dtype, fits_wide(problem.channels, {problem.x, problem.y, problem.winners}), [&](auto access) {
    using A = decltype(access);
    if (problem.backward) {
      for_each_walk(*this, problem.batch * window.input.volume, problem.channels,
                    Unpool<A>{problem, window, Box(overlap)});
    } else {
      for_each_walk(*this, problem.batch * window.output.volume, problem.channels, Pool<A>{problem, window});
    }
  });
}

}  // namespace lockstep::kernels::cuda
