#pragma once

#include <algorithm>

#include "lockstep/kernels/rows.hpp"

// The two ways in which the CPU shows rows to a function of rows.hpp.
namespace lockstep::kernels::cpu {

/// Floats in a cache line.
inline constexpr int kLine = 16;

/// Into the L2 cache. Prefetches into L1 take the buffers that loads need, and are slower than none.
inline void prefetch_line(const float* address) { __builtin_prefetch(address, 0, 2); }

/// `count` rows from `first` on, with their elements in the three arrays.
template <int Count>
struct SomeRows {
  static constexpr int kLanes = Count;
  using Values = Pack<kLanes>;

  int64_t first, count, length;
  const float *xs, *dys;
  float* outs;
  int64_t ahead;  ///< From an element to its like among the rows that come later.

  float x(Place at) const { return xs[at.index]; }
  float dy(Place at) const { return dys[at.index]; }
  float out(Place at) const { return outs[at.index]; }

  template <class Value>
  static Values per_row(const Value& value) {
    Values values;
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = value(lane);
    return values;
  }
  void save(float* array, const Values& values) const { std::copy_n(values.lanes, count, array + first); }
  Values load(const float* array) const {
    auto values = Values::filled(0);
    std::copy_n(array + first, count, values.lanes);
    return values;
  }

  /// Keeps memory busy in every sweep: one that reads asks for later outputs, and one that writes for later inputs.
  template <bool Writes>
  void prefetch(int64_t index) const {
    if constexpr (Writes) {
      prefetch_line(xs + 3 * ahead + index);
      prefetch_line(dys + 3 * ahead + index);
    } else {
      prefetch_line(outs + 2 * ahead + index);
    }
  }
};

/// Contiguous rows where they lie, with a vector along each. A row's last vector ends with the row, and overlaps the
/// one before, so no element is left to a scalar loop.
struct LongRows : SomeRows<16> {
  static constexpr int kVector = 16;

  template <class Op, class Term>
  Values reduce(Op /*op*/, const Term& term) const {
    return sweep<Op, false>(term);
  }
  template <class Value>
  Values write_and_sum(const Value& value) const {
    return sweep<fn::Sum, true>(value);
  }
  template <class Value>
  void write(const Value& value) const {
    sweep<fn::Sum, true>(value);  // The compiler drops the sums.
  }

 private:
  template <class Op, bool Writes, class Term>
  Values sweep(const Term& term) const {
    const int64_t last = length - kVector;
    const auto repeated = static_cast<int>(round_up(length, kVector) - length);
    alignas(64) float totals[kLanes][kVector];
    std::fill_n(totals[0], kLanes * kVector, 1.F);  // For the lanes without a row.
    for (int lane = 0; lane < count; ++lane) {
      const int64_t start = lane * length;
      prefetch<Writes>(start + last);
      // The last vector is read first, since `out` may be an input.
      alignas(64) float ending[kVector], total[kVector];
#pragma omp simd
      for (int i = 0; i < kVector; ++i) ending[i] = term(Place{lane, last + i, start + last + i});
#pragma omp simd
      for (int i = 0; i < kVector; ++i) total[i] = i < repeated ? Op::kIdentity : ending[i];
      for (int64_t position = 0; position < last; position += kVector) {
        asm volatile("");  // Otherwise GCC jams two turns of this loop together, and vectorises neither.
        prefetch<Writes>(start + position);
#pragma omp simd
        for (int i = 0; i < kVector; ++i) {
          const float value = term(Place{lane, position + i, start + position + i});
          if constexpr (Writes) outs[start + position + i] = value;
          total[i] = Op::merge(total[i], value);
        }
      }
#pragma omp simd
      for (int i = 0; i < kVector; ++i) {
        if constexpr (Writes) outs[start + last + i] = ending[i];
        totals[lane][i] = total[i];
      }
    }
    return fold<Op, kLanes * kVector>(totals[0]);
  }

  /// Merges neighbours until one value a row is left, which takes a few instructions for all rows together.
  template <class Op, int Size>
  static Values fold(const float* values) {
    Pack<Size / 2> merged;
#pragma omp simd
    for (int i = 0; i < Size / 2; ++i) merged[i] = Op::merge(values[2 * i], values[2 * i + 1]);
    if constexpr (Size / 2 == kLanes) {
      return merged;
    } else {
      return fold<Op, Size / 2>(merged.lanes);
    }
  }
};

/// Rows that lie side by side, perhaps in a copy, with vectors across them.
struct TiledRows : SomeRows<64> {
  int64_t pitch;  ///< Between the elements of a row.

  template <class Op, class Term>
  Values reduce(Op /*op*/, const Term& term) const {
    auto totals = Values::filled(Op::kIdentity);
    each<false>([&](Place at) { totals[at.lane] = Op::merge(totals[at.lane], term(at)); });
    return totals;
  }
  template <class Value>
  Values write_and_sum(const Value& value) const {
    return reduce(fn::Sum{}, [&](Place at) { return outs[at.index] = value(at); });
  }
  template <class Value>
  void write(const Value& value) const {
    each<true>([&](Place at) { outs[at.index] = value(at); });
  }

 private:
  template <bool Writes, class Body>
  void each(const Body& body) const {
    for (int64_t position = 0; position < length; ++position) {
      asm volatile("");  // As above.
      for (int lane = 0; lane < kLanes; lane += kLine) prefetch<Writes>(position * pitch + lane);
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) body(Place{lane, position, position * pitch + lane});
    }
  }
};

}  // namespace lockstep::kernels::cpu
