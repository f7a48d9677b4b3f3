#pragma once

#include "lockstep/engine/ops/window.hpp"
#include "lockstep/kernels/resampling.hpp"

// What the ops over the spatial axes of (batch, channels, spatial...) share. `op` names the caller in error messages.
namespace lockstep::compute {

/// Throws unless there are one to three spatial axes.
int spatial_rank(std::string_view op, const Tensor& x);

/// How a kernel slides over the spatial axes of `shape`. Throws if it does not fit.
kernels::Window make_window(std::string_view op, const Shape& shape, const Dims& kernel,
                            const ConvolutionOptions& options, bool ceil_mode = false);
/// The same for a pool, with its further limits.
kernels::Window pool_window(std::string_view op, const Tensor& x, const PerAxis& size, const PoolOptions& options);

/// Whether 16-bit floats can number its taps, as a max pool does its winners.
inline bool has_few_taps(const kernels::Window& window) { return window.volume(&kernels::WindowAxis::kernel) <= 256; }

/// Channels-last, with the samples of `x` and the window's outputs.
Tensor empty_output(const Tensor& x, int64_t channels, const kernels::Window& window, DType dtype);

/// Throws if `x` is on a GPU, and 32 bits cannot number its positions or those of the output.
void require_few_positions(std::string_view op, const Tensor& x, const kernels::Window& window);

/// The window's outputs, blended from `x` by `rule`, and known to autograd.
Tensor resample(std::string_view op, const Tensor& input, const kernels::Window& window,
                const kernels::BlendRule& rule);

}  // namespace lockstep::compute
