#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "cudasim/device_code.hpp"

// The instructions that kernels/cuda/tiles.cuh uses, as NVIDIA's PTX manual lays out their operands.
namespace cudasim {

/// What each lane of the calling warp has offered. All of them must call it.
template <class Value>
std::array<Value, 32> from_all_lanes(const Value& value) {
  thread_local std::array<std::array<Value, 32>, 32> of_warps;
  of_warps[threadIdx.x / 32][threadIdx.x % 32] = value;
  shuffle(0xffffffff, 0, 0);
  const std::array<Value, 32> all = of_warps[threadIdx.x / 32];
  shuffle(0xffffffff, 0, 0);
  return all;
}

struct alignas(16) Piece {
  uint16_t elements[8];
};

/// The copies that each thread has started.
inline thread_local std::array<std::vector<std::pair<Piece*, Piece>>, 1024> copies;

}  // namespace cudasim

/// Until the thread waits for it, the destination holds NaN.
inline void cp_async(void* to, const void* from, int bytes) {
  using cudasim::Piece;
  cudasim::copies[threadIdx.x].emplace_back(static_cast<Piece*>(to),
                                            bytes > 0 ? *static_cast<const Piece*>(from) : Piece{});
  std::memset(to, 0xff, sizeof(Piece));
}

inline void cp_async_wait_all() {
  for (const auto& [to, piece] : std::exchange(cudasim::copies[threadIdx.x], {})) *to = piece;
}

/// Lanes 8 m to 8 m + 7 give the rows of matrix m, which has 8 x 8 elements of 16 bits.
template <bool Transposed>
void ldmatrix(uint32_t (&words)[4], const void* row) {
  const auto rows = cudasim::from_all_lanes(*static_cast<const cudasim::Piece*>(row));
  const unsigned group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  for (unsigned m = 0; m < 4; ++m) {
    const auto element = [&](unsigned i) -> uint32_t {
      return Transposed ? rows[8 * m + pair + i].elements[group] : rows[8 * m + group].elements[pair + i];
    };
    words[m] = element(0) | element(1) << 16;
  }
}

/// m16n8k16, with A by rows and B by columns.
template <class T>
void mma(float* sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  struct Operands {
    float a[8], b[4];
  };
  const uint32_t words[] = {a[0], a[1], a[2], a[3], b0, b1};
  T values[12];
  std::memcpy(static_cast<void*>(values), words, sizeof words);
  Operands own{};
  for (int i = 0; i < 12; ++i) (i < 8 ? own.a[i] : own.b[i - 8]) = static_cast<float>(values[i]);
  const auto lanes = cudasim::from_all_lanes(own);
  for (unsigned i = 0; i < 4; ++i) {
    const unsigned group = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 16; ++k) {
      sums[i] += lanes[4 * group + k % 8 / 2].a[k / 8 * 4 + i / 2 * 2 + k % 2] *
                 lanes[4 * column + k % 8 / 2].b[k / 8 * 2 + k % 2];
    }
  }
}
