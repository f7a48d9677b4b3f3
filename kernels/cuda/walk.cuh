#pragma once

#include "lockstep/kernels/cuda/launch.cuh"

namespace lockstep::kernels::cuda {

/// One thread's way down a column of packs in a dense (rows, columns) array. Staying in one column lets it keep in
/// registers whatever it needs for each channel.
struct Walk {
  int64_t column, first_row, rows, step;
  int64_t origin, pitch;

  /// The index of the thread's pack in a row.
  __device__ int64_t at(int64_t row) const { return origin + row * pitch; }

  /// Calls `use(row, fetch(row))` for each of the thread's rows, with `Depth` rows fetched before the first is used.
  template <int Depth, class Fetch, class Use>
  __device__ void each(const Fetch& fetch, const Use& use) const {
    for (int64_t row = first_row; row < rows; row += Depth * step) {
      decltype(fetch(row)) fetched[Depth] = {};
      LOCKSTEP_LANES
      for (int i = 0; i < Depth; ++i) {
        if (row + i * step < rows) fetched[i] = fetch(row + i * step);
      }
      LOCKSTEP_LANES
      for (int i = 0; i < Depth; ++i) {
        if (row + i * step < rows) use(row + i * step, fetched[i]);
      }
    }
  }
};

/// The rows are cut into stretches, and the threads of each lie over its first `step` rows, a pack each. Blocks start
/// in order, so the array is passed once, from its start, which a reduction before this has left in the cache.
template <class Body>
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    walk_kernel(int64_t rows, int64_t columns, int64_t step, int64_t stretch, const __grid_constant__ Body body) {
  const auto [row, column] = divide((int64_t{blockIdx.x} * kBlockSize + threadIdx.x) * Body::kWidth, columns);
  const int64_t start = blockIdx.y * stretch, end = std::min(start + stretch, rows);
  begin_kernel();
  if (row < step && start + row < end) body(Walk{column, start + row, end, step, column, columns});
}

/// Calls `body(walk)` for walks that together cover the array, in packs of `Body::kWidth`.
template <class Body>
void for_each_walk(CudaBackend& backend, int64_t rows, int64_t columns, const Body& body) {
  // A walk of a few rows pays for setting it up. Several waves even out when other streams hold part of the GPU.
  constexpr int64_t kRowsInWalk = 4, kMostWaves = 8;
  if (rows == 0) return;
  const int64_t packs = columns / Body::kWidth;
  const int64_t wave = traits_of(backend, walk_kernel<Body>).resident_blocks * kBlockSize;
  const int64_t waves = std::clamp<int64_t>(rows * packs / (kRowsInWalk * wave), 1, kMostWaves);
  const int64_t walks = std::clamp<int64_t>(waves * wave / packs, 1, rows);
  const int64_t stretches = std::min(waves, walks), step = walks / stretches;
  const dim3 grid(static_cast<unsigned>(ceil_div(step * packs, kBlockSize)), static_cast<unsigned>(stretches));
  launch(backend, walk_kernel<Body>, {grid}, rows, columns, step, ceil_div(rows, stretches), body);
}

}  // namespace lockstep::kernels::cuda
