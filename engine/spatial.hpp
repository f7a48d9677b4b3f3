#pragma once

#include "lockstep/engine/tensor.hpp"
#include "lockstep/kernels/resampling.hpp"

// What the ops over the spatial axes of (batch, channels, spatial...) share. `op` names the caller in error messages.
namespace lockstep::compute {

/// Throws unless there are one to three spatial axes.
int spatial_rank(std::string_view op, const Tensor& x);

/// Channels-last, with the samples of `x` and the window's outputs.
Tensor empty_output(const Tensor& x, int64_t channels, const kernels::Window& window, DType dtype);

/// Throws if `x` is on a GPU, and 32 bits cannot number its positions or those of the output.
void require_few_positions(std::string_view op, const Tensor& x, const kernels::Window& window);

/// The window's outputs, blended from `x` by `rule`, and known to autograd.
Tensor resample(std::string_view op, const Tensor& input, const kernels::Window& window,
                const kernels::BlendRule& rule);

}  // namespace lockstep::compute
