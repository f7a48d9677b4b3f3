#pragma once

#include "lockstep/engine/tensor.hpp"

namespace lockstep::compute {

struct ProductOptions {
  Precision precision = Precision::kFp32;
  Tensor bias = {};  ///< Needs a contiguous output of the precision's type.
  double scale = 1;
  bool accumulates = false;
};

/// Writes the product of two matrices, or batches that broadcast, to `out`, or adds it. `out` is of the precision's
/// type or float32. Transposes, slices and the heads of attention are read and written where they lie.
void product_into(const Tensor& out, const Tensor& a, const Tensor& b, const ProductOptions& options);

/// A view with the last two axes swapped, unknown to autograd.
Tensor transposed(const Tensor& x);

}  // namespace lockstep::compute
