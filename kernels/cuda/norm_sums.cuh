#pragma once

#include "lockstep/kernels/cuda/columns.cuh"
#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/rows.hpp"

namespace lockstep::kernels::cuda {

/// Sums dy * z and dy down the columns of dense (outer, rows, columns) arrays, where z is x, standardised.
struct StandardisedSums {
  Elements x, dy;
  Standardisation saved;
  /// So many columns of one outer index share their statistics. Zero if each row has its own.
  int64_t group_size;
  float *weight_sums, *bias_sums;
};

void sum_for_norm(CudaBackend& backend, const Extent& extent, const StandardisedSums& problem);

}  // namespace lockstep::kernels::cuda
