#pragma once

#include <bit>
#include <cstring>
#include <optional>

#include "lockstep/kernels/cuda/walk.cuh"

// Reduces the rows of a dense (outer, rows, columns) array, without atomics: the order of every merge follows from
// the shape and the card alone, so results repeat bit for bit.
//
// A Merger has a State of floats, with `identity()` and `merge(a, b)`. A Source names its Merger and its kWidth, and
// has `accumulate(states, walk)`, which folds a thread's packs into one state a lane. A Sink is called with (outer *
// columns + column, state) for each result.
namespace lockstep::kernels::cuda {

struct Extent {
  int64_t outer, rows, columns;
};

template <class Source>
using StateOf = typename Source::Merger::State;

template <class State>
__device__ State from_other_lane(State state, unsigned lane_xor) {
  float words[sizeof(State) / sizeof(float)];  // NOLINT(bugprone-sizeof-expression): a State may be one float.
  memcpy(words, &state, sizeof state);
  LOCKSTEP_LANES
  for (float& word : words) word = __shfl_xor_sync(0xffffffff, word, lane_xor);
  memcpy(static_cast<void*>(&state), words, sizeof state);
  return state;
}

/// In pairs, the merges overlap, and round less.
template <class Merger, int Count, class State>
__device__ State merge_pairwise(const State* states, int stride) {
  if constexpr (Count == 1) {
    return *states;
  } else {
    return Merger::merge(merge_pairwise<Merger, Count / 2>(states, stride),
                         merge_pairwise<Merger, Count / 2>(states + Count / 2 * stride, stride));
  }
}

// For Blackwell, the fused op's backward takes more registers than two blocks could have.
inline constexpr int kLeastColumnBlocks = kCompiledFor >= 1000 ? 1 : kLeastBlocks;

/// Threads run across the columns in x, at most a warp of them, and down the rows in y. The rows are also split over
/// gridDim.y. Each split's results then go to `partials` in place of the sink.
template <class Source, class Sink>
__global__ void __launch_bounds__(kBlockSize, kLeastColumnBlocks)
    reduce_columns_kernel(Extent extent, const __grid_constant__ Source source, StateOf<Source>* partials,
                          const __grid_constant__ Sink sink) {
  using Merger = typename Source::Merger;
  constexpr int kWidth = Source::kWidth;
  const auto [outer, column_block] = divide(blockIdx.x, divide(gridDim.x, extent.outer).quotient);
  const int64_t column = (column_block * blockDim.x + threadIdx.x) * kWidth;
  begin_kernel();

  StateOf<Source> states[kWidth];
  LOCKSTEP_LANES
  for (auto& state : states) state = Merger::identity();
  if (column < extent.columns) {
    // From the last row up: the end of what the last kernel wrote is still in the cache, and the start will be for the
    // next kernel.
    const int64_t last_row = ((outer + 1) * extent.rows - 1) * extent.columns;
    source.accumulate(states, Walk{column, blockIdx.y * blockDim.y + threadIdx.y, extent.rows,
                                   int64_t{gridDim.y} * blockDim.y, last_row + column, -extent.columns});
  }

  auto* shared = reinterpret_cast<StateOf<Source>*>(shared_memory);
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  LOCKSTEP_LANES
  for (int lane = 0; lane < kWidth; ++lane) shared[lane * kBlockSize + thread] = states[lane];
  __syncthreads();

  // Warp w finishes lane w of every pack: first across the warps, then across the rows that one warp held.
  const unsigned lane = thread / kWarpSize, place = thread % kWarpSize;
  if (lane >= kWidth) return;
  auto total = merge_pairwise<Merger, kBlockSize / kWarpSize>(shared + lane * kBlockSize + place, kWarpSize);
  for (unsigned distance = kWarpSize / 2; distance >= blockDim.x; distance /= 2) {
    total = Merger::merge(total, from_other_lane(total, distance));
  }

  if (place >= blockDim.x || column >= extent.columns) return;
  const int64_t index = (outer * gridDim.y + blockIdx.y) * extent.columns + column + lane;
  if (partials != nullptr) {
    partials[index] = total;
  } else {
    sink(index, total);
  }
}

/// The Source of a second pass.
template <class M>
struct Partials {
  using Merger = M;
  using State = typename M::State;
  static constexpr int kWidth = 1;
  const State* states;

  __device__ void accumulate(State (&total)[1], const Walk& walk) const {
    walk.each<8>([&](int64_t row) { return states[walk.at(row)]; },
                 [&](int64_t /*row*/, State state) { total[0] = Merger::merge(total[0], state); });
  }
};

template <class Source>
Geometry column_geometry(const Extent& extent, int64_t most_across) {
  const int64_t packs = extent.columns / Source::kWidth;
  const auto across = static_cast<unsigned>(std::min<uint64_t>(std::bit_ceil<uint64_t>(packs), most_across));
  return {dim3(static_cast<unsigned>(extent.outer * ceil_div(packs, across))), dim3(across, kBlockSize / across),
          sizeof(StateOf<Source>) * Source::kWidth * kBlockSize};
}

/// With `folds` above one, each row of `extent` holds that many rows of a narrower array, which is the one reduced.
/// The work is split for `blocks` at once. Unless that is given, it is what this card holds.
template <class Source, class Sink>
void reduce_columns(CudaBackend& backend, const Extent& extent, const Source& source, const Sink& sink,
                    int64_t folds = 1, std::optional<int64_t> blocks = std::nullopt) {
  using State = StateOf<Source>;
  using Rest = Partials<typename Source::Merger>;
  constexpr State* kToSink = nullptr;
  const auto kernel = reduce_columns_kernel<Source, Sink>;

  // Narrow blocks put more threads on each column. With few rows, that spares a second pass.
  constexpr int64_t kFewRows = 256, kLeastRowsPerThread = 2;
  const int64_t across = extent.rows <= kFewRows ? 4 : Source::kWidth == 1 ? kWarpSize : kWarpSize / 2;
  Geometry first = column_geometry<Source>(extent, across);
  const int64_t room = blocks.value_or(traits_of(backend, kernel, first).resident_blocks) / first.grid.x;
  const int64_t splits =
      std::max<int64_t>(1, std::min(room, ceil_div(extent.rows, kLeastRowsPerThread * first.block.y)));
  if (folds == 1 && (splits == 1 || extent.rows <= kFewRows)) {
    return launch(backend, kernel, first, extent, source, kToSink, sink);
  }

  const Extent rest{extent.outer, splits * folds, extent.columns / folds};
  const Buffer buffer = backend.allocator().allocate(rest.outer * rest.rows * rest.columns * int64_t{sizeof(State)});
  auto* partials = reinterpret_cast<State*>(buffer.get());
  first.grid.y = static_cast<unsigned>(splits);
  launch(backend, kernel, first, extent, source, partials, sink);
  const Geometry second = column_geometry<Rest>(rest, rest.rows <= kWarpSize ? kWarpSize : 4);
  launch(backend, reduce_columns_kernel<Rest, Sink>, second, rest, Rest{partials}, kToSink, sink);
}

}  // namespace lockstep::kernels::cuda
