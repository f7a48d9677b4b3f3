#pragma once

#include "lockstep/kernels/half.hpp"
#include "lockstep/kernels/portable.hpp"

// Loads and stores of Packs, for loops that keep several channels in registers.
namespace lockstep::kernels::cpu {

/// Asks for the bytes that lie a page further on, for a loop whose order the processor cannot guess.
template <class T, int Width>
void prefetch_ahead(const void* array, int64_t index) {
  constexpr size_t kAhead = 4096, kLine = 64;
  for (size_t at = 0; at < Width * sizeof(T); at += kLine)
    __builtin_prefetch(static_cast<const char*>(array) + index * sizeof(T) + kAhead + at, 0, 2);
}

template <int Width>
struct Access {
  using Floats = Access;
  static constexpr int kWidth = Width;

  static void prefetch(const void* array, int64_t index) { prefetch_ahead<float, Width>(array, index); }
  static const Pack<Width>& load(const void* array, int64_t index) {
    asm volatile("");  // Otherwise GCC jams two turns of a job's loop over rows together, and vectorises neither.
    return *reinterpret_cast<const Pack<Width>*>(static_cast<const float*>(array) + index);
  }
  static void store(void* array, int64_t index, const Pack<Width>& pack) {
    float* to = static_cast<float*>(array) + index;
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) to[lane] = pack[lane];
  }
};

template <int Width>
struct Bf16Access {
  using Floats = Access<Width>;
  static constexpr int kWidth = Width;

  static void prefetch(const void* array, int64_t index) { prefetch_ahead<uint16_t, Width>(array, index); }
  static Pack<Width> load(const void* array, int64_t index) {
    asm volatile("");  // As above.
    Pack<Width> pack;
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane)
      pack[lane] = from_bfloat16(static_cast<const uint16_t*>(array)[index + lane]);
    return pack;
  }
  static void store(void* array, int64_t index, const Pack<Width>& pack) {
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) static_cast<uint16_t*>(array)[index + lane] = to_bfloat16(pack[lane]);
  }
};

}  // namespace lockstep::kernels::cpu
