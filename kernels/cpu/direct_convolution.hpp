#pragma once

#include "lockstep/kernels/allocator.hpp"
#include "lockstep/kernels/window.hpp"

namespace lockstep::kernels::cpu {

/// Does the pass with our own loops if it is of a kind at which oneDNN is slow, and says whether it has: depthwise or
/// in small groups, to or from a few channels, or wide and 1-D.
bool convolve_directly(const Convolution& problem, const ConvolutionArrays& arrays, Allocator& allocator);

}  // namespace lockstep::kernels::cpu
