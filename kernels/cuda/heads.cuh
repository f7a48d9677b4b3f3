#pragma once

#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/cuda/tiles.cuh"

namespace lockstep::kernels::cuda {

/// Attention's blocks are small, since their threads need many registers.
inline constexpr int kAttendingThreads = 128;
/// How many rows of a head lie in shared memory at a time.
inline constexpr int kStagedRows = 32;

/// One head of one sample, as a matrix of `Width` columns. Beyond its own rows and width, it reads as zeros.
template <class T, int Width>
class Head {
 public:
  static constexpr int kTiles = Width / kTileSide, kPiece = Heads::kPiece;
  /// Eight rows that are this far apart lie in different banks.
  static constexpr int kPitch = Width + kPiece;

  struct Staged {
    alignas(16) T rows[kStagedRows][kPitch];

    template <bool Transposed>
    __device__ Factor<T> tile(int first_row, int across) const {
      return load_factor<Transposed>(&rows[first_row][across * kTileSide], kPitch);
    }
  };

  __device__ Head(const Heads& heads, int64_t sample, int64_t head)
      : heads_(heads), start_(heads.elements.as<T>() + sample * heads.sample_stride + head * heads.head_stride) {}

  /// The 16 rows from `first_row` on. Without a branch, the loads go out together.
  __device__ void load(int first_row, Factor<T> (&tiles)[kTiles]) const {
    each_pair(first_row, [&](int tile, int i, T* pair, bool exists) {
      tiles[tile].words[i / 2] = Pair::at(pair, 0).words[0] & (exists ? ~0U : 0U);
    });
  }
  __device__ void store(int first_row, const Tile (&tiles)[kTiles]) const {
    each_pair(first_row, [&](int tile, int i, T* pair, bool exists) {
      if (exists) Pair::store(pair, 0, {tiles[tile][i], tiles[tile][i + 1]});
    });
  }

  /// Starts to copy the thread's share of the rows from `first_row` on.
  __device__ void stage(int first_row, Staged& staged) const {
    constexpr int kInRow = Width / kPiece;
    const int thread = static_cast<int>(threadIdx.x), column = thread % kInRow * kPiece;
    LOCKSTEP_LANES
    for (int above = 0; above < kStagedRows; above += kAttendingThreads / kInRow) {
      const int row = above + thread / kInRow;
      const bool exists = first_row + row < heads_.rows && column < heads_.width;
      cp_async(&staged.rows[row][column], exists ? start_ + (first_row + row) * heads_.row_stride + column : start_,
               exists ? 16 : 0);
    }
  }

 private:
  using Pair = Access<T, 2>;

  /// A pair that does not exist is given the address of one that does.
  template <class Visit>
  __device__ void each_pair(int first_row, const Visit& visit) const {
    LOCKSTEP_LANES
    for (int i = 0; i < 4; i += 2) {
      const int row = first_row + row_of(i);
      T* const first = start_ + std::min(row, heads_.rows - 1) * heads_.row_stride + column_of(0);
      LOCKSTEP_LANES
      for (int piece = 0; piece < Width / kPiece; ++piece) {
        const bool within = piece * kPiece < heads_.width;
        visit(piece / 2, i + piece % 2 * 4, first + (within ? piece * kPiece : 0), within && row < heads_.rows);
      }
    }
  }

  const Heads& heads_;
  T* start_;
};

}  // namespace lockstep::kernels::cuda
