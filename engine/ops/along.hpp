#pragma once

#include "lockstep/engine/tensor.hpp"

// Ops that depend on the order of the values along one axis.
namespace lockstep {

/// Running sums: float32, or exact and int64 for integers and bools.
Tensor cumsum(const Tensor& x, int axis);

/// Values of the input's type, and where along the axis they are, as int64.
struct Extremes {
  Tensor values, indices;
};

/// The first of equal values is the one named, and takes the gradient. NaN wins.
Extremes max(const Tensor& x, int axis, bool keep_dim = false);
Extremes min(const Tensor& x, int axis, bool keep_dim = false);

}  // namespace lockstep
