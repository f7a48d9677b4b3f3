#include "lockstep/engine/ops/resize.hpp"

#include <numeric>

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops/reduce.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/spatial.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using kernels::BlendRule;
using kernels::Window;
using kernels::WindowAxis;

Window resized(std::string_view op, const Tensor& x, const PerAxis& size) {
  Window window{compute::spatial_rank(op, x)};
  const Dims inputs = x.shape().slice(2, x.dim()), outputs = size.resolve(fmt::format("{}: size", op), window.rank, 1);
  if (inputs.product() == 0) fail("{}: shape {} has an empty spatial axis", op, x.shape().str());
  for (int i = 0; i < window.rank; ++i) window.axes[3 - window.rank + i] = {inputs[i], outputs[i]};
  return window;
}

/// One for each spatial axis, or none.
std::vector<double> factors_of(const Tensor& x, const InterpolateOptions& options) {
  const size_t rank = compute::spatial_rank("interpolate", x);
  std::vector<double> factors = options.scale_factor;
  if (factors.empty() == options.size.empty()) fail("interpolate: give either `size` or `scale_factor`");
  if (factors.size() == 1) factors.assign(rank, options.scale_factor[0]);
  if (!factors.empty() && factors.size() != rank) {
    fail("interpolate: {} scale factors don't fit shape {}", factors.size(), x.shape().str());
  }
  return factors;
}

Dims scaled_size(const Tensor& x, const std::vector<double>& factors) {
  Dims size;
  for (const double factor : factors) {
    const double scaled = factor * static_cast<double>(x.size(2 + size.size()));
    if (!(scaled >= 1 && scaled < 0x1p31))
      fail("interpolate: shape {} cannot be scaled by {}", x.shape().str(), factor);
    size.push_back(static_cast<int64_t>(scaled));
  }
  return size;
}

/// `factor` is zero if the size was given.
float step_along(const WindowAxis& axis, double factor, const InterpolateOptions& options, int rank) {
  const auto ratio = [](int64_t a, int64_t b) { return b > 0 ? static_cast<float>(a) / static_cast<float>(b) : 0.F; };
  if (options.align_corners) return ratio(axis.input - 1, axis.output - 1);
  // In these cases PyTorch goes by the sizes, whatever factor was rounded to give them.
  const bool is_nearest_2d = options.mode == Interpolation::kNearest && rank == 2;
  const bool by_sizes = axis.output == axis.input ? is_nearest_2d || options.mode == Interpolation::kLinear
                                                  : is_nearest_2d && axis.output == 2 * axis.input;
  return factor > 0 && !by_sizes ? static_cast<float>(1 / factor) : ratio(axis.input, axis.output);
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  using enum BlendRule::Kind;
  constexpr BlendRule::Kind kKinds[] = {kNearest, kNearestExact, kLinear, kCubic};
  if (options.align_corners && options.mode < Interpolation::kLinear) {
    fail("interpolate: `align_corners` is only for the linear and cubic modes");
  }
  const std::vector<double> factors = factors_of(x, options);
  const Window window =
      resized("interpolate", x, PerAxis::of(factors.empty() ? options.size : scaled_size(x, factors)));
  BlendRule rule{.kind = kKinds[static_cast<int>(options.mode)], .align_corners = options.align_corners};
  for (int i = 0; i < window.rank; ++i) {
    const int axis = 3 - window.rank + i;
    rule.steps[axis] = step_along(window.axes[axis], factors.empty() ? 0 : factors[i], options, window.rank);
  }
  return compute::resample("interpolate", x, window, rule);
}

Tensor adaptive_avg_pool(const Tensor& x, const PerAxis& size) {
  const Window window = resized("adaptive_avg_pool", x, size);
  if (window.volume(&WindowAxis::output) == 1) {
    return cast(mean(x, Dims::iota(x.dim()).slice(2, x.dim()), true), compute::kernel_type(x));
  }
  return compute::resample("adaptive_avg_pool", x, window, {BlendRule::Kind::kAdaptiveMean});
}

Tensor adaptive_max_pool(const Tensor& x, const PerAxis& size) {
  Window window = resized("adaptive_max_pool", x, size);
  for (WindowAxis& axis : window.axes) {
    // The widest window. They start at multiples of gcd / output.
    axis.kernel = kernels::ceil_div(axis.input + axis.output - std::gcd(axis.input, axis.output), axis.output);
    axis.output *= axis.kernel;
  }
  const bool is_even = window.volume(&WindowAxis::output) == window.volume(&WindowAxis::input);
  return max_pool(is_even ? x : compute::resample("adaptive_max_pool", x, window, {BlendRule::Kind::kAdaptiveTaps}),
                  PerAxis::of(window.last(window.rank, &WindowAxis::kernel)));
}

}  // namespace lockstep
