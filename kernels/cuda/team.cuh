#pragma once

#include <bit>

#include "lockstep/kernels/cuda/launch.cuh"

// A team is a power of two of neighbouring threads that share a row.
namespace lockstep::kernels::cuda {

/// The least team, up to `most`, in which a thread has at most `each` of a row's elements.
inline unsigned team_for(int64_t length, int64_t each, int64_t most) {
  return std::bit_ceil(static_cast<unsigned>(std::min(ceil_div(length, each), most)));
}

/// For so many teams, with the shared memory that `across_team` needs.
inline Geometry geometry_of_teams(int64_t count, unsigned team) {
  return {dim3(static_cast<unsigned>(ceil_div(count, kBlockSize / team))), dim3(kBlockSize),
          kBlockSize / kWarpSize * sizeof(float)};
}

/// Leaves the merged value with every thread of a team. The whole warp must call it, or for a team of several warps
/// the whole block.
template <class Op>
__device__ float across_team(float value, unsigned team) {
  for (unsigned distance = 1; distance < team && distance < kWarpSize; distance *= 2) {
    value = Op::merge(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  if (team <= kWarpSize) return value;
  auto* of_warps = reinterpret_cast<float*>(shared_memory);
  if (threadIdx.x % kWarpSize == 0) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  const unsigned warps = team / kWarpSize, first = threadIdx.x / kWarpSize & ~(warps - 1);
  value = of_warps[first];
  for (unsigned warp = 1; warp < warps; ++warp) value = Op::merge(value, of_warps[first + warp]);
  __syncthreads();
  return value;
}

}  // namespace lockstep::kernels::cuda
