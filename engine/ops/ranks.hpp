#pragma once

#include "lockstep/engine/tensor.hpp"

// For a loss that is no mean over samples, and must still be the same on any number of ranks.
//
// Every rank that shares the batch must make the same calls, on the same shapes, also one that has no samples. An
// argument must need a gradient on all of them or on none. Results are float32, and the same on every rank.
namespace lockstep {

/// How many ranks share the current batch. One outside any BatchScope.
int batch_ranks();

Tensor sum_over_ranks(const Tensor& x);
/// Each rank's `x`, along a new first axis.
Tensor stack_over_ranks(const Tensor& x);

}  // namespace lockstep
