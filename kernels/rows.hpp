#pragma once

#include <variant>

#include "lockstep/kernels/reduction.hpp"

// Functions of whole rows, written once for both back ends. A row stays in the cache while its function goes over it
// several times, so memory is passed only once.
//
// A back end calls a function with a few rows at a time, each in a lane of its own. They have these members:
//   length                      Of each row.
//   x(at), dy(at), out(at)      An element of the problem's arrays.
//   reduce(op, term)            For each row, the merge of `term(at)` over its elements.
//   write(value)                Sets each element of `out` to `value(at)`.
//   write_and_sum(value)        Does that for a `write` that is to follow, and gives each row's sum.
//   per_row(value)              `value(lane)` for each row.
//   save(array, values), load(array)    Moves one number a row to or from memory.
namespace lockstep::kernels {

/// One element of a row. `index` is the back end's own.
struct Place {
  int lane;
  int64_t position, index;
};

/// The mean and the inverse standard deviation of each row or group, which forward saves for backward.
struct Standardisation {
  float *mean, *inverse_std;
};

LOCKSTEP_PORTABLE float inverse_std_of(float variance, float epsilon) { return 1 / sqrtf(variance + epsilon); }

/// The gradient of x, given that of z = (x - mean) * inverse_std, and the means of dz and of dz * z.
LOCKSTEP_PORTABLE float through_standardisation(float dz, float z, float inverse_std, float mean_dz, float mean_dz_z) {
  return (dz - mean_dz - z * mean_dz_z) * inverse_std;
}

namespace row {

/// A maximum that may pass over NaN, which is cheaper.
struct Peak : fn::Max {
  static LOCKSTEP_PORTABLE float merge(float a, float b) { return a > b ? a : b; }
};

/// What to subtract from a row before `exp`.
template <class Rows>
LOCKSTEP_PORTABLE auto shift_of(const Rows& rows) {
  const auto peak = rows.reduce(Peak{}, [&](Place at) { return rows.x(at); });
  return rows.per_row([&](int lane) { return peak[lane] == -kInfinity ? 0.F : peak[lane]; });
}

struct Softmax {
  /// Whether a row that is all minus infinity gives zeros, and not NaN.
  bool allows_empty = false;

  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto shift = shift_of(rows);
    const auto total = rows.write_and_sum([&](Place at) { return math::exp_to_one(rows.x(at) - shift[at.lane]); });
    const float if_empty = allows_empty ? 0.F : kNaN;
    const auto scale = rows.per_row([&](int lane) { return total[lane] == 0 ? if_empty : 1 / total[lane]; });
    rows.write([&](Place at) { return rows.out(at) * scale[at.lane]; });
  }
};

/// Its `x` is the softmax's output.
struct SoftmaxBackward {
  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto total = rows.reduce(fn::Sum{}, [&](Place at) { return rows.x(at) * rows.dy(at); });
    rows.write([&](Place at) { return rows.x(at) * (rows.dy(at) - total[at.lane]); });
  }
};

struct LogSoftmax {
  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto shift = shift_of(rows);
    const auto total = rows.reduce(fn::Sum{}, [&](Place at) { return math::exp_to_one(rows.x(at) - shift[at.lane]); });
    const auto log_total = rows.per_row([&](int lane) { return math::log(total[lane]); });
    rows.write([&](Place at) { return rows.x(at) - shift[at.lane] - log_total[at.lane]; });
  }
};

/// Its `x` is the log-softmax's output.
struct LogSoftmaxBackward {
  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto total = rows.reduce(fn::Sum{}, [&](Place at) { return rows.dy(at); });
    rows.write([&](Place at) { return rows.dy(at) - math::exp_to_one(rows.x(at)) * total[at.lane]; });
  }
};

/// Each row's Euclidean length. It has no `out`.
struct Length {
  float* lengths;

  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto total = rows.reduce(fn::Sum{}, [&](Place at) { return rows.x(at) * rows.x(at); });
    rows.save(lengths, rows.per_row([&](int lane) { return sqrtf(total[lane]); }));
  }
};

/// LayerNorm if it centres, and otherwise RMSNorm.
struct Norm {
  bool centres;
  float epsilon;
  const float *weight, *bias;
  Standardisation saved;

  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto count = static_cast<float>(rows.length);
    const auto total = rows.reduce(fn::Sum{}, [&](Place at) { return rows.x(at); });
    const auto mean = rows.per_row([&](int lane) { return centres ? total[lane] / count : 0.F; });
    const auto centred = [&](Place at) { return rows.x(at) - mean[at.lane]; };
    const auto squares = rows.reduce(fn::Sum{}, [&](Place at) { return centred(at) * centred(at); });
    const auto scale = rows.per_row([&](int lane) { return inverse_std_of(squares[lane] / count, epsilon); });
    rows.write([&](Place at) { return centred(at) * scale[at.lane] * weight[at.position] + bias[at.position]; });
    rows.save(saved.mean, mean);
    rows.save(saved.inverse_std, scale);
  }
};

struct NormBackward {
  bool centres;
  const float* weight;
  Standardisation saved;
  /// Both or neither are null. The back end sums dy * z and dy over the rows, which must be contiguous, into them.
  float *weight_gradient, *bias_gradient;

  template <class Rows>
  LOCKSTEP_PORTABLE void operator()(const Rows& rows) const {
    const auto count = static_cast<float>(rows.length);
    const auto mean = rows.load(saved.mean), scale = rows.load(saved.inverse_std);
    const auto z = [&](Place at) { return (rows.x(at) - mean[at.lane]) * scale[at.lane]; };
    const auto dz = [&](Place at) { return rows.dy(at) * weight[at.position]; };
    const auto moment = rows.reduce(fn::Sum{}, [&](Place at) { return dz(at) * z(at); });
    const auto total = rows.reduce(fn::Sum{}, dz);
    const auto mean_dz = rows.per_row([&](int lane) { return centres ? total[lane] / count : 0.F; });
    const auto mean_dz_z = rows.per_row([&](int lane) { return moment[lane] / count; });
    rows.write([&](Place at) {
      return through_standardisation(dz(at), z(at), scale[at.lane], mean_dz[at.lane], mean_dz_z[at.lane]);
    });
  }
};

}  // namespace row

using RowFunction = std::variant<row::Softmax, row::SoftmaxBackward, row::LogSoftmax, row::LogSoftmaxBackward,
                                 row::Length, row::Norm, row::NormBackward>;

/// Applies a function along the middle axis of dense (outer, length, inner) arrays. On the CPU they have one type,
/// which is float32 unless the function is a norm.
struct RowPass {
  /// Rows that are not contiguous are only fast up to this length.
  static constexpr int64_t kLongestStrided = 512;

  RowFunction function;
  int64_t outer, length, inner;
  Elements x, dy, out;  ///< Null where the function has no use for one. `out` may be either of the others.

  int64_t rows() const { return outer * inner; }
};

}  // namespace lockstep::kernels
