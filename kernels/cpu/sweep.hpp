#pragma once

#include <utility>
#include <vector>

#include "lockstep/kernels/cpu/offset_product.hpp"
#include "lockstep/kernels/window.hpp"

namespace lockstep::kernels::cpu {

/// Places of a convolution's result that all use the same taps, cut into tiles.
///
/// A plain convolution, from x to y, is one sweep. A transposed one, from y to x, has one for each remainder of the
/// stride. What a tile reads of the source is first copied to a small dense block, with zeros for the padding, so a
/// tap is the same offset from every place.
class Sweep {
 public:
  /// `pitch` is the number of floats that the block has for each place.
  static std::vector<Sweep> all_of(const Convolution& problem, bool transposed, int64_t pitch);

  int64_t tiles() const { return batch_ * axes_[0].tiles() * axes_[1].tiles() * axes_[2].tiles(); }
  int64_t block_size() const { return std::ssize(axes_[0].reads) * line_count() * line_length() * pitch_; }

  /// The offset of each tap in the block, and its number in the kernel.
  std::vector<Offsets> taps() const;
  /// The offset of each of a tile's places in the block, and that in a result with so many channels.
  void list_places(int64_t tile, int64_t channels, std::vector<Offsets>& places) const;

  /// Fills the block for a tile. `copy(to, first, count, step)` is to copy so many places of the source, `step` apart.
  template <class Copy>
  void fill(int64_t tile, float* block, const Copy& copy) const {
    const auto [sample, first] = corner_of(tile);
    const Axis &d = axes_[0], &h = axes_[1], &w = axes_[2];
    for (int64_t run = 0; run < line_length(); run += w.in_run) {
      const int64_t left = first[2] * w.step + w.reads[run], step = w.step / w.step_in_block;
      const auto before = [&](int64_t k) { return std::min(ceil_div(std::max<int64_t>(k - left, 0), step), w.in_run); };
      const int64_t begin = before(0), end = before(w.source_size);
      float* to = block + run * pitch_;
      for (const int64_t read_d : d.reads) {
        for (const int64_t read_h : h.reads) {
          const int64_t i = first[0] * d.step + read_d, j = first[1] * h.step + read_h;
          const int64_t count = i >= 0 && i < d.source_size && j >= 0 && j < h.source_size ? end - begin : 0;
          const int64_t line = ((sample * d.source_size + i) * h.source_size + j) * w.source_size;
          std::fill(to, to + begin * pitch_, 0.F);
          if (count > 0) copy(to + begin * pitch_, line + left + begin * step, count, step);
          std::fill(to + (begin + count) * pitch_, to + w.in_run * pitch_, 0.F);
          to += line_length() * pitch_;
        }
      }
    }
  }

 private:
  /// Place q of `count` is `first + q * spacing` in the result, and reads the source near `q * step`.
  struct Axis {
    Axis(const WindowAxis& window, bool transposed, int64_t remainder, int64_t most_in_tile);
    int64_t tiles() const { return ceil_div(count, in_tile); }

    int64_t source_size, result_size, kernel, first, spacing, step, count, in_tile;
    std::vector<int64_t> reads;  ///< The coordinates that the block holds, from the tile's first `q * step`.
    int64_t in_run = 0;          ///< So many of those are evenly spaced.
    int64_t step_in_block;
    std::vector<Offsets> taps;
  };

  struct Corner {
    int64_t sample;
    std::array<int64_t, 3> first;
  };

  Sweep(int64_t batch, int64_t pitch, std::array<Axis, 3> axes)
      : batch_(batch), pitch_(pitch), axes_(std::move(axes)) {}
  Corner corner_of(int64_t tile) const;
  int64_t line_count() const { return std::ssize(axes_[1].reads); }
  int64_t line_length() const { return std::ssize(axes_[2].reads); }
  int64_t in_block(int64_t d, int64_t h, int64_t w) const {
    return ((d * line_count() + h) * line_length() + w) * pitch_;
  }

  int64_t batch_, pitch_;
  std::array<Axis, 3> axes_;
};

}  // namespace lockstep::kernels::cpu
