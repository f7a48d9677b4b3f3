#include "lockstep/kernels/cuda/norm_sums.cuh"
#include "lockstep/kernels/rows.hpp"

namespace lockstep::kernels::cuda {
namespace {

struct RowArrays {
  int64_t rows, length, inner;
  Elements x, dy, out;
  unsigned team;  ///< The threads that share a row: a power of two up to a warp, or the whole block.
};

/// One thread's part of a row. Threads beyond the last row have no elements, but take part in shuffles.
template <class A>
struct TeamRow {
  using Values = Pack<1>;

  const RowArrays& arrays;
  int64_t length, row, start, first;

  __device__ float x(Place at) const { return A::load(arrays.x.data, at.index)[0]; }
  __device__ float dy(Place at) const { return A::load(arrays.dy.data, at.index)[0]; }
  __device__ float out(Place at) const { return A::load(arrays.out.data, at.index)[0]; }

  template <class Op, class Term>
  __device__ Values reduce(Op /*op*/, const Term& term) const {
    float total = Op::kIdentity;
    each(term, [&](int64_t /*index*/, float value) { total = Op::merge(total, value); });
    return {across_team<Op>(total)};
  }
  template <class Value>
  __device__ Values write_and_sum(const Value& value) const {
    float total = 0;
    each(value, [&](int64_t index, float result) {
      A::store(arrays.out.data, index, {result});
      total += result;
    });
    return {across_team<fn::Sum>(total)};
  }
  template <class Value>
  __device__ void write(const Value& value) const {
    each(value, [&](int64_t index, float result) { A::store(arrays.out.data, index, {result}); });
  }

  template <class Value>
  __device__ Values per_row(const Value& value) const {
    return {value(0)};
  }
  __device__ void save(float* array, Values values) const {
    if (first == 0) array[row] = values[0];
  }
  __device__ Values load(const float* array) const { return {row < arrays.rows ? array[row] : 0.F}; }

 private:
  template <class Value, class Use>
  __device__ void each(const Value& value, const Use& use) const {
    constexpr int kDepth = 4;
    const Walk walk{0, first, length, arrays.team, start, arrays.inner};
    walk.each<kDepth>(
        [&](int64_t position) {
          return value(Place{0, position, walk.at(position)});
        },
        [&](int64_t position, float result) { use(walk.at(position), result); });
  }

  /// Leaves the merged value with every thread.
  template <class Op>
  __device__ float across_team(float value) const {
    for (unsigned distance = 1; distance < arrays.team && distance < kWarpSize; distance *= 2) {
      value = Op::merge(value, __shfl_xor_sync(0xffffffff, value, distance));
    }
    if (arrays.team <= kWarpSize) return value;
    auto* of_warps = reinterpret_cast<float*>(shared_memory);
    if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    value = merge_pairwise<Op, kBlockSize / kWarpSize>(of_warps, 1);
    __syncthreads();
    return value;
  }
};

template <class A, class Function>
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    rows_kernel(const __grid_constant__ RowArrays arrays, const __grid_constant__ Function function) {
  const int64_t row = int64_t{blockIdx.x} * (kBlockSize / arrays.team) + threadIdx.x / arrays.team;
  const auto [outer, column] = divide(row, arrays.inner);
  const int64_t first = row < arrays.rows ? threadIdx.x % arrays.team : arrays.length;
  begin_kernel();
  function(TeamRow<A>{arrays, arrays.length, row, outer * arrays.length * arrays.inner + column, first});
}

/// Neighbouring threads read neighbouring elements: of one row if that is contiguous, and otherwise of the next rows.
unsigned team_for(const RowPass& problem) {
  constexpr int64_t kLongestForWarp = 1024, kLeastForThread = 4;
  if (problem.inner > 1) return 1;
  if (problem.length > kLongestForWarp) return kBlockSize;
  return std::bit_ceil(static_cast<unsigned>(std::clamp<int64_t>(problem.length / kLeastForThread, 1, kWarpSize)));
}

template <class Function>
void launch_rows(CudaBackend& backend, const RowPass& problem, const Function& function) {
  const RowArrays arrays{problem.rows(), problem.length, problem.inner,    problem.x,
                         problem.dy,     problem.out,    team_for(problem)};
  const Geometry geometry{dim3(static_cast<unsigned>(ceil_div(arrays.rows, kBlockSize / arrays.team))),
                          dim3(kBlockSize), kBlockSize / kWarpSize * sizeof(float)};
  if constexpr (row::kTakes16Bits<Function>) {
    with_access<1>(problem.x.dtype, [&](auto access) {
      launch(backend, rows_kernel<decltype(access), Function>, geometry, arrays, function);
    });
  } else {
    launch(backend, rows_kernel<Access<float, 1>, Function>, geometry, arrays, function);
  }
}

}  // namespace

void CudaBackend::along_rows(const RowPass& problem) {
  const auto* norm = std::get_if<row::NormBackward>(&problem.function);
  if (norm != nullptr && norm->weight_gradient != nullptr) {
    sum_for_norm(*this, {1, problem.rows(), problem.length},
                 {problem.x, problem.dy, norm->saved, 0, norm->weight_gradient, norm->bias_gradient});
  }
  std::visit([&](const auto& function) { launch_rows(*this, problem, function); }, problem.function);
}

}  // namespace lockstep::kernels::cuda
