#pragma once

#include "lockstep/kernels/cuda/backend.hpp"

namespace lockstep::kernels::cuda {

/// Puts a kernel in the place of each small memset of a captured graph. The libraries clear a counter before many of
/// their kernels, and a GPU idles for several microseconds on the way to a memset and back. It needs CUDA 13.
void clear_with_kernels(CudaBackend& backend, cudaGraph_t graph);

}  // namespace lockstep::kernels::cuda
