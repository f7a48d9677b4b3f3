#pragma once

#include "lockstep/kernels/dropout.hpp"
#include "lockstep/kernels/special.hpp"

// Small jobs that fill an array from its positions, for both back ends. See Routine.
namespace lockstep::kernels {

/// 0, 1, 2 and so on.
struct CountUp {
  int64_t length;
  int64_t* to;

  LOCKSTEP_PORTABLE int64_t count() const { return length; }
  LOCKSTEP_PORTABLE void operator()(int64_t index) const { to[index] = index; }
};

/// Running sums down the middle axis of a dense (outer, rows, columns) array.
template <class T>
struct RunningSums {
  int64_t outer, rows, columns;
  const T* from;
  T* to;

  LOCKSTEP_PORTABLE int64_t count() const { return outer * columns; }
  LOCKSTEP_PORTABLE void operator()(int64_t index) const {
    const auto [slab, column] = divide(index, columns);
    T total = 0, lost = 0;  // What the additions round off is summed apart.
    for (int64_t row = 0, at = slab * rows * columns + column; row < rows; ++row, at += columns) {
      const T term = from[at], next = total + term, taken = next - total;
      lost += (total - (next - taken)) + (term - taken);
      total = next;
      to[at] = math::is_finite(total) ? total + lost : total;
    }
  }
};

/// Fills a dense (samples, sample_size) array with random numbers, keyed as a dropout mask is.
struct DrawNoise {
  static constexpr int kDraws = 4;  ///< From one Philox block.

  int64_t samples;
  DropoutMask key;
  bool normal;  ///< Otherwise they are uniform in [0, 1).
  float* to;
  /// If false, there is one sample, which has no place in the batch.
  bool by_sample = true;

  LOCKSTEP_PORTABLE int64_t count() const { return samples * ceil_div(key.sample_size, kDraws); }
  LOCKSTEP_PORTABLE void operator()(int64_t index) const {
    const auto [sample, group] = divide(index, ceil_div(key.sample_size, kDraws));
    const DropoutMask::Stream shared{{key.words[0], key.words[1], key.words[2]}, UINT32_MAX, key.layer};
    const PhiloxBlock block = (by_sample ? key.stream(sample) : shared).draws(static_cast<uint32_t>(group));
    write_pair(sample, group * kDraws, block.a, block.b);
    write_pair(sample, group * kDraws + 2, block.c, block.d);
  }

 private:
  LOCKSTEP_PORTABLE void write_pair(int64_t sample, int64_t element, uint32_t first, uint32_t second) const {
    float u = static_cast<float>(first >> 8) * 0x1p-24F, v = static_cast<float>(second >> 8) * 0x1p-24F;
    if (normal) {  // Box and Muller's transform.
      const float radius = sqrtf(-2 * math::log(1 - u)), half_turns = v - 0.5F;
      u = radius * math::sin_pi(0.5F - fabsf(half_turns)) * (second % 2 == 0 ? 1.F : -1.F);
      v = radius * math::sin_pi(half_turns);
    }
    if (element < key.sample_size) to[sample * key.sample_size + element] = u;
    if (element + 1 < key.sample_size) to[sample * key.sample_size + element + 1] = v;
  }
};

}  // namespace lockstep::kernels
