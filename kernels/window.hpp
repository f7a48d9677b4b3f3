#pragma once

#include <algorithm>
#include <array>
#include <compare>

#include "lockstep/kernels/math.hpp"
#include "lockstep/kernels/matmul.hpp"

// The problems in which a window slides over the spatial axes of dense (batch, spatial..., channels) arrays.
namespace lockstep::kernels {

/// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t input = 1, output = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;
  auto operator<=>(const WindowAxis&) const = default;
};

/// Depth, height and width. With fewer than three spatial axes, the leading ones have size 1.
struct Window {
  int rank = 0;
  std::array<WindowAxis, 3> axes;

  /// One field of each of the last `count` axes.
  Dims last(int count, int64_t WindowAxis::*field) const {
    Dims values;
    for (int axis = 3 - count; axis < 3; ++axis) values.push_back(axes[axis].*field);
    return values;
  }
  int64_t volume(int64_t WindowAxis::*field) const { return last(3, field).product(); }
  /// Whether 32 bits can number the positions of a batch, as a GPU's kernels do.
  bool has_few_positions(int64_t batch) const {
    return batch * std::max(volume(&WindowAxis::input), volume(&WindowAxis::output)) < int64_t{1} << 31;
  }
  auto operator<=>(const Window&) const = default;
};

/// A cross-correlation of x (batch, spatial..., in) with w (out, spatial..., in / groups) into
/// y (batch, spatial..., out), or one of its gradients. All are of the precision's type, but the weight's gradient is
/// float32.
struct Convolution {
  /// Which of the three is computed from the other two. For the gradients, y holds the gradient of the output.
  enum class Pass { kForward, kInputGradient, kWeightGradient };

  Pass pass;
  int64_t batch, in_channels, out_channels;
  Window window;
  Precision precision;
  int64_t groups = 1;

  /// The size of y is positions() x out_channels, and that of w is out_channels x patch_size().
  int64_t positions() const { return batch * window.volume(&WindowAxis::output); }
  int64_t patch_size() const { return window.volume(&WindowAxis::kernel) * in_channels / groups; }
  /// Whether each position of y depends on the same position of x alone, and on all its channels.
  bool is_pointwise() const {
    return groups == 1 && patch_size() == in_channels && window.volume(&WindowAxis::stride) == 1 &&
           window.last(3, &WindowAxis::padding) == Dims{0, 0, 0};
  }
  /// The pass as a product, given x and w as matrices with rows of `width`: y = x w', dx = dy w, or dw = dy' x.
  Matmul as_product(int64_t width) const {
    const MatrixLayout plain{false, width}, of_y{false, out_channels};
    if (pass == Pass::kForward) return {1, positions(), out_channels, width, plain, {true, width}, precision};
    if (pass == Pass::kInputGradient) return {1, positions(), width, out_channels, of_y, plain, precision};
    return {1, out_channels, width, positions(), {true, out_channels}, plain, precision};
  }
  auto operator<=>(const Convolution&) const = default;
};

/// The arrays of a Convolution. `bias` may be null. It is added to y, or for a transposed convolution to the gradient
/// of x.
struct ConvolutionArrays {
  Elements x, w, bias, y;
};

/// Max or average pooling of x into y, or its gradient from y into x.
struct Pooling {
  enum class Kind { kMax, kAverage };

  Kind kind;
  bool backward;
  int64_t batch, channels;
  Window window;
  Elements x, y;
  /// For kMax, like y: the number of the first greatest tap of each window. It may be null in the forward pass.
  Elements winners;
  /// For the forward pass of kMax: a tap wins by its value times its channel's scale. May be null.
  const float* scales = nullptr;

  /// NaN beats all.
  static LOCKSTEP_PORTABLE bool beats(float value, float best, float scale) {
    return ((value - best) * scale > 0) | math::is_nan(value);
  }
};

}  // namespace lockstep::kernels
