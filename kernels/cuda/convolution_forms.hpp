#pragma once

#include "lockstep/kernels/cuda/backend.hpp"

namespace lockstep::kernels::cuda {

/// Computes the problem as another convolution, for which cuDNN has faster code. False if there is none.
bool convolve_in_faster_form(CudaBackend& backend, const Convolution& problem, const ConvolutionArrays& arrays);

}  // namespace lockstep::kernels::cuda
