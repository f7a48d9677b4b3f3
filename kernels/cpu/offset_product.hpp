#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>

#include "lockstep/kernels/portable.hpp"

// A matrix product whose operands are found through tables of offsets, so that a convolution's patches need never be
// written out.
namespace lockstep::kernels::cpu {

/// What each of `a`'s elements is: one float for all lanes, or a float for each.
enum class Factor { kShared, kPerLane };

/// Of a row or a term: its offset in `a`, and that in the other array that it picks from.
struct Offsets {
  int64_t in_a, other;
};

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

template <int Width>
struct Register {
  std::conditional_t<Width == 4, Floats4, std::conditional_t<Width == 8, Floats8, Floats16>> lanes;

  void load(const float* from) { std::memcpy(&lanes, from, sizeof lanes); }
  void store(float* to) const { std::memcpy(to, &lanes, sizeof lanes); }
  void add(const float* from) {
    Register other;
    other.load(from);
    lanes += other.lanes;
  }
  float total() const {
    if constexpr (Width == 4) {
      return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    } else {
      Register<Width / 2> halves[2];
      std::memcpy(halves, &lanes, sizeof lanes);
      halves[0].lanes += halves[1].lanes;
      return halves[0].total();
    }
  }
};

/// For each row, `Lanes` sums over the terms of a[row.in_a + term.in_a] times b[term.other + lane]. Each register of
/// them goes to `emit(row.other, lane, sums)`, lowest lane first. `Width` floats fill one of the machine's registers.
template <int Width, int Lanes, Factor Kind, class Emit>
void multiply(const float* a, std::span<const Offsets> rows, std::span<const Offsets> terms, const float* b,
              const Emit& emit) {
  // As many sums as stay in registers, beside a pointer for each row. Nine rows suit the usual numbers of taps.
  constexpr int kColumns = Lanes == 16 ? 1 : Width == 16 ? 4 : 2, kRows = kColumns == 1 ? 9 : 6;
  for (size_t first = 0; first < rows.size(); first += kRows) {
    for (int lane = 0; lane < Lanes; lane += kColumns * Width) {
      const float* starts[kRows];
      Register<Width> sums[kRows][kColumns];
#pragma GCC unroll 9
      for (int i = 0; i < kRows; ++i) {
        starts[i] = a + rows[std::min(first + i, rows.size() - 1)].in_a + (Kind == Factor::kPerLane ? lane : 0);
#pragma GCC unroll 4
        for (int j = 0; j < kColumns; ++j) sums[i][j] = Register<Width>{};
      }
      for (const Offsets& term : terms) {
#pragma GCC unroll 9
        for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
          for (int j = 0; j < kColumns; ++j) {
            Register<Width> left, right;
            right.load(b + term.other + lane + j * Width);
            if constexpr (Kind == Factor::kShared) {
              sums[i][j].lanes += starts[i][term.in_a] * right.lanes;
            } else {
              left.load(starts[i] + term.in_a + j * Width);
              sums[i][j].lanes += left.lanes * right.lanes;
            }
          }
        }
      }
#pragma GCC unroll 9
      for (int i = 0; i < kRows; ++i) {
        if (first + i >= rows.size()) break;
#pragma GCC unroll 4
        for (int j = 0; j < kColumns; ++j) emit(rows[first + i].other, lane + j * Width, sums[i][j]);
      }
    }
  }
}

}  // namespace lockstep::kernels::cpu
