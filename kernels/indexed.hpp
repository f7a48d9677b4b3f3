#pragma once

#include "lockstep/kernels/math.hpp"
#include "lockstep/kernels/neighbours.hpp"

// Jobs that follow indices between the rows of dense (rows, channels) arrays, written once for both back ends.
//
// A back end calls a job for each pack of channels of each row. It passes an A, which has `kWidth`, and `load` and
// `store` for the type of the job's first array. A::Floats is the same for float32. No two calls write to one place,
// and each sums in a fixed order.
namespace lockstep::kernels {

/// The pack that one call is for.
struct Spot {
  int64_t row, column, channels;

  /// The index of the same channels in another row.
  LOCKSTEP_PORTABLE int64_t in(int64_t other) const { return other * channels + column; }
  LOCKSTEP_PORTABLE int64_t index() const { return in(row); }
};

/// Row r of y is row indices[r] of x, or is all `missing` if x has no such row.
struct Gather {
  Elements x, y;
  const int32_t* indices;
  int64_t x_rows;
  /// Takes each run of so many indices backwards.
  int64_t mirrored_run = 1;
  float missing = 0;

  auto arrays() const { return std::array{x, y}; }
  template <class A>
  LOCKSTEP_PORTABLE void operator()(A /*access*/, Spot at) const {
    const int64_t place = mirrored_run > 1 ? divide(at.row, mirrored_run).remainder : 0;
    const int64_t source = indices[at.row + mirrored_run - 1 - 2 * place];
    if (!is_row(source, x_rows)) return A::store(y.data, at.index(), Pack<A::kWidth>::filled(missing));
    A::store(y.data, at.index(), A::load(x.data, at.in(source)));
  }
};

/// Segment s has the rows from offsets[s] up to offsets[s + 1], or those that `members` lists there.
struct Segments {
  const int32_t* offsets;
  int64_t rows;  ///< Offsets are kept within these, since a GPU's cannot be checked.
  const int32_t* members = nullptr;

  LOCKSTEP_PORTABLE int64_t begin(int64_t segment) const {
    const int64_t offset = offsets[segment];
    return offset < 0 ? 0 : offset < rows ? offset : rows;
  }
  LOCKSTEP_PORTABLE int64_t end(int64_t segment) const { return begin(segment + 1); }
  LOCKSTEP_PORTABLE int64_t row(int64_t place) const { return members != nullptr ? members[place] : place; }
};

/// How much each of so many rows counts in their mean, or in their sum.
LOCKSTEP_PORTABLE float share_among(int64_t rows, bool averages) {
  return averages && rows > 0 ? 1 / static_cast<float>(rows) : 1.F;
}

/// Row s of y is the sum, or the mean, of segment s of x. An empty segment gives zeros.
struct SegmentSum {
  Elements x, y;
  Segments segments;
  bool averages = false;

  auto arrays() const { return std::array{x, y}; }
  template <class A>
  LOCKSTEP_PORTABLE void operator()(A /*access*/, Spot at) const {
    const int64_t begin = segments.begin(at.row), end = segments.end(at.row);
    const float share = share_among(end - begin, averages);
    auto sum = Pack<A::kWidth>::filled(0);
    for (int64_t place = begin; place < end; ++place) {
      const auto& value = A::load(x.data, at.in(segments.row(place)));
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) sum[lane] += value[lane] * share;
    }
    A::store(y.data, at.index(), sum);
  }
};

/// The transpose of SegmentSum: each row of segment s of y is row s of x, or its share of that.
struct SegmentRepeat {
  Elements x, y;
  Segments segments;
  bool averages = false;

  auto arrays() const { return std::array{x, y}; }
  template <class A>
  LOCKSTEP_PORTABLE void operator()(A /*access*/, Spot at) const {
    const int64_t begin = segments.begin(at.row), end = segments.end(at.row);
    const float share = share_among(end - begin, averages);
    auto value = A::load(x.data, at.index());
    LOCKSTEP_LANES
    for (int lane = 0; lane < A::kWidth; ++lane) value[lane] *= share;
    for (int64_t row = begin; row < end; ++row) A::store(y.data, at.in(row), value);
  }
};

/// Row s of y is the maximum of segment s of x. An empty segment gives zeros.
struct SegmentMax {
  Elements x, y;
  Segments segments;

  auto arrays() const { return std::array{x, y}; }
  template <class A>
  LOCKSTEP_PORTABLE void operator()(A /*access*/, Spot at) const {
    const int64_t begin = segments.begin(at.row), end = segments.end(at.row);
    auto peak = Pack<A::kWidth>::filled(end > begin ? -kInfinity : 0.F);
    for (int64_t row = begin; row < end; ++row) {
      const auto& value = A::load(x.data, at.in(row));
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) peak[lane] = math::max(value[lane], peak[lane]);
    }
    A::store(y.data, at.index(), peak);
  }
};

/// Gives a segment's gradient to the first of its rows that has the maximum.
struct SegmentMaxBackward {
  Elements x, y, dy, dx;
  Segments segments;

  auto arrays() const { return std::array{x, y, dy, dx}; }
  template <class A>
  LOCKSTEP_PORTABLE void operator()(A /*access*/, Spot at) const {
    const auto peak = A::load(y.data, at.index());
    auto left = A::load(dy.data, at.index());
    for (int64_t row = segments.begin(at.row), end = segments.end(at.row); row < end; ++row) {
      auto taken = A::load(x.data, at.in(row));
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) {
        const bool loses = taken[lane] < peak[lane];
        taken[lane] = loses ? 0.F : left[lane];
        left[lane] = loses ? left[lane] : 0.F;
      }
      A::store(dx.data, at.in(row), taken);
    }
  }
};

}  // namespace lockstep::kernels
