#pragma once

#include "lockstep/kernels/cpu/tiling.hpp"

namespace lockstep::kernels::cpu {

/// Reduces `term(index, lane)` over the rows of one task, in a tile of `totals`. The result is in its first row.
template <class ReduceOp, class Term>
void reduce_tiles(const Tiling& tiling, int64_t task, float* totals, const Term& term) {
  std::fill_n(totals, tiling.width(), ReduceOp::kIdentity);
  tiling.for_each_tile(task, [=](int64_t offset, int64_t length) {
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) totals[i] = ReduceOp::merge(totals[i], term(offset + i, i));
  });
  tiling.fold<ReduceOp>(totals);
}

/// The same for `term(x[index], lane)`, in a new tile.
template <class ReduceOp, class Term>
Lanes reduce_task(const Tiling& tiling, int64_t task, const float* x, const Term& term) {
  Lanes lanes(tiling.width(), 0);
  reduce_tiles<ReduceOp>(tiling, task, lanes.data(), [=](int64_t index, int64_t lane) { return term(x[index], lane); });
  return lanes;
}

}  // namespace lockstep::kernels::cpu
