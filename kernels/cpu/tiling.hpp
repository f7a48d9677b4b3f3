#pragma once

#include <algorithm>
#include <memory>

#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/portable.hpp"

namespace lockstep::kernels::cpu {

/// A scratch array that starts on a cache line.
class Lanes {
 public:
  /// Its values are not set.
  explicit Lanes(int64_t count) : memory_(count > 0 ? new float[count + kCacheLine / sizeof(float)] : nullptr) {}
  Lanes(int64_t count, float value) : Lanes(count) { std::fill_n(data(), count, value); }
  float* data() const {
    return memory_.get() + -reinterpret_cast<std::uintptr_t>(memory_.get()) % kCacheLine / sizeof(float);
  }

 private:
  static constexpr size_t kCacheLine = 64;
  std::unique_ptr<float[]> memory_;  ///< An aligned `new` takes several times as long.
};

/// Cuts a dense (rows, channels) array into tiles of whole rows, and the tiles into tasks.
///
/// A loop over one row would be too short to vectorise when channels are few. So loops run flat over a tile, with
/// per-channel constants repeated to its width, and per-channel sums kept at that width and folded at the end.
class Tiling {
 public:
  Tiling(int64_t rows, int64_t channels)
      : channels_(channels),
        size_(rows * channels),
        width_(std::min(rows, ceil_div(kLeastWidth, channels)) * channels) {}

  int64_t width() const { return width_; }
  int64_t tasks() const { return ceil_div(size_, kTilesInTask * width_); }
  int64_t rows_in(int64_t task) const { return (start(task + 1) - start(task)) / channels_; }

  /// Calls `body(offset, length)` for each tile of the task.
  template <class Body>
  void for_each_tile(int64_t task, const Body& body) const {
    const int64_t end = start(task + 1);
    for (int64_t offset = start(task); offset < end; offset += width_) body(offset, std::min(width_, end - offset));
  }

  /// `value(channel)` for each element of a tile.
  template <class Value>
  Lanes repeat(const Value& value) const {
    Lanes lanes(width_, 0);
    float* data = lanes.data();
    for (int64_t c = 0; c < channels_; ++c) data[c] = value(c);
    for (int64_t done = channels_; done < width_; done *= 2) {
      std::copy_n(data, std::min(done, width_ - done), data + done);
    }
    return lanes;
  }

  /// Merges the rows of a tile into its first row.
  template <class ReduceOp>
  void fold(float* tile) const {
    fold_rows<ReduceOp>(tile, width_ / channels_, channels_);
  }

  /// Merges the rows of a dense array into its first row, pairwise, which keeps the rounding error small.
  template <class ReduceOp>
  static void fold_rows(float* data, int64_t rows, int64_t columns) {
    for (; rows > 1; rows -= rows / 2) {
      const int64_t length = rows / 2 * columns;
      const float* upper = data + rows * columns - length;
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) data[i] = ReduceOp::merge(data[i], upper[i]);
    }
  }

 private:
  static constexpr int64_t kLeastWidth = 512;
  static constexpr int64_t kTilesInTask = kTaskSize / kLeastWidth;

  int64_t start(int64_t task) const { return std::min(size_, task * kTilesInTask * width_); }

  int64_t channels_, size_, width_;
};

}  // namespace lockstep::kernels::cpu
