#pragma once

#include "lockstep/engine/ops/window.hpp"

// Ops that bring the one, two or three spatial axes of (batch, channels, spatial...) to a given size.
namespace lockstep {

/// kLinear is PyTorch's linear, bilinear and trilinear, and kCubic its bicubic.
enum class Interpolation { kNearest, kNearestExact, kLinear, kCubic };

/// Give either `size` or `scale_factor`, with one number for every spatial axis, or one for each.
struct InterpolateOptions {
  Dims size;
  std::vector<double> scale_factor;
  Interpolation mode = Interpolation::kNearest;
  bool align_corners = false;
};

Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

Tensor adaptive_avg_pool(const Tensor& x, const PerAxis& size);
Tensor adaptive_max_pool(const Tensor& x, const PerAxis& size);

}  // namespace lockstep
