#pragma once

#include "lockstep/engine/tensor.hpp"
#include "lockstep/kernels/stream.hpp"

namespace lockstep {

/// As much of a process group as SyncBatchNorm and sum_over_ranks need.
class Collective : public kernels::Interface {
 public:
  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Sums a dense float32 tensor over the ranks, in place. Work queued afterwards sees the sum.
  virtual void all_reduce(const Tensor& tensor) = 0;
};

}  // namespace lockstep
