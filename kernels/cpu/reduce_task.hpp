#pragma once

#include "lockstep/kernels/cpu/tiling.hpp"

namespace lockstep::kernels::cpu {

/// Reduces the rows of one task, in a tile of `totals`. The result is in its first row. `terms(offset, length)` gives
/// a function that has the term of each of that tile's lanes.
template <class ReduceOp, class Terms>
void reduce_tiles(const Tiling& tiling, int64_t task, float* totals, const Terms& terms) {
  std::fill_n(totals, tiling.width(), ReduceOp::kIdentity);
  tiling.for_each_tile(task, [=, &terms](int64_t offset, int64_t length) {
    const auto term = terms(offset, length);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) totals[i] = ReduceOp::merge(totals[i], term(i));
  });
  tiling.fold<ReduceOp>(totals);
}

}  // namespace lockstep::kernels::cpu
