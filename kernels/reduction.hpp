#pragma once

#include <variant>

#include "lockstep/kernels/math.hpp"

namespace lockstep::kernels {

// A reducer turns each value into a `term`, and `merge`s terms, starting from kIdentity.
namespace fn {

struct Sum {
  static constexpr float kIdentity = 0;
  static LOCKSTEP_PORTABLE float term(float x) { return x; }
  static LOCKSTEP_PORTABLE float merge(float a, float b) { return a + b; }
};

struct SumOfSquares : Sum {
  static LOCKSTEP_PORTABLE float term(float x) { return x * x; }
};

struct Max {
  static constexpr float kIdentity = -kInfinity;
  static LOCKSTEP_PORTABLE float term(float x) { return x; }
  static LOCKSTEP_PORTABLE float merge(float a, float b) { return math::max(a, b); }
};

}  // namespace fn

using ReduceOp = std::variant<fn::Sum, fn::SumOfSquares, fn::Max>;
using Reducer = ReduceOp;  ///< Its former name.

/// Reduces the middle axis of a dense (outer, rows, columns) array, and multiplies by `scale`.
struct Reduction {
  ReduceOp reducer;
  int64_t outer, rows, columns;
  Elements input;
  float* output;
  float scale = 1;
  /// For a Sum of products: an array like `input`, each of whose values is capped at `ceiling` and then multiplied.
  Elements factors = {};
  float ceiling = kInfinity;
};

}  // namespace lockstep::kernels
