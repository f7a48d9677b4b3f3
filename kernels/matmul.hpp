#pragma once

#include <compare>

#include "lockstep/kernels/portable.hpp"

namespace lockstep::kernels {

/// A row-major matrix, or the transpose of one. `batch_stride` is zero for a matrix that the whole batch shares.
struct MatrixLayout {
  bool transposed = false;
  int64_t row_stride = 0;  ///< Between the rows as they are stored.
  int64_t batch_stride = 0;
  int64_t group_stride = 0;
  auto operator<=>(const MatrixLayout&) const = default;
};

/// out (m, n) = scale a (m, k) b (k, n) + bias (n), for `groups` batches of matrices. All are of the precision's type.
/// Without a bias, `out` may be float32, need not be dense, and may be added to.
struct Matmul {
  int64_t batch, m, n, k;
  MatrixLayout a, b;
  Precision precision;
  MatrixLayout out = {false, n, m* n};  ///< Never transposed.
  int64_t groups = 1;
  float scale = 1;
  bool accumulates = false;

  auto operator<=>(const Matmul&) const = default;
};

}  // namespace lockstep::kernels
