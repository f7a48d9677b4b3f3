#pragma once

#include "lockstep/kernels/backend.hpp"

namespace lockstep::kernels::cpu {

/// Does the pass as products with the patches of x, if that is faster than oneDNN's own code, and says whether it has.
bool convolve_by_patches(const Convolution& problem, const ConvolutionArrays& arrays, Backend& backend);

}  // namespace lockstep::kernels::cpu
