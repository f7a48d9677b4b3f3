#pragma once

#include "lockstep/engine/tensor.hpp"

// Ops that slide a window over the one, two or three spatial axes of (batch, channels, spatial...).
namespace lockstep {

/// One number for every spatial axis, or one for each.
struct PerAxis {
  PerAxis(int64_t all) : values{all} {}                           // NOLINT(google-explicit-constructor)
  PerAxis(std::initializer_list<int64_t> each) : values(each) {}  // NOLINT(google-explicit-constructor)
  static PerAxis of(const Dims& each) {
    PerAxis result = {};
    result.values = each;
    return result;
  }

  /// One number for each of `rank` axes. Throws, naming `what`, if there are too few, or one is below `least`.
  Dims resolve(std::string_view what, int rank, int64_t least) const;

  Dims values;
};

struct ConvolutionOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  int64_t groups = 1;
  PerAxis padding_after = {};  ///< The same as `padding`, unless given.
};

/// The options with PyTorch's padding "same", which keeps the size. Throws if they have a stride.
ConvolutionOptions with_same_padding(ConvolutionOptions options, const Dims& kernel);

/// As PyTorch's conv1d, conv2d and conv3d. `weight` is (out, in / groups, kernel...), and `bias` may be undefined.
Tensor convolution(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                   const ConvolutionOptions& options = {});

struct TransposedOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis output_padding = 0;
  int64_t groups = 1;
  PerAxis dilation = 1;
};

/// As PyTorch's conv_transpose1d to 3d. `weight` is (in, out / groups, kernel...), and `bias` may be undefined.
Tensor conv_transpose(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                      const TransposedOptions& options = {});

struct PoolOptions {
  PerAxis stride = {};  ///< The kernel, unless given.
  PerAxis padding = 0;
  bool ceil_mode = false;         ///< Whether a last window may hang over the end.
  bool count_include_pad = true;  ///< Whether an average counts the padding, as zeros.
  PerAxis dilation = 1;           ///< Only for a maximum.
};

Tensor max_pool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options = {});
Tensor avg_pool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options = {});

}  // namespace lockstep
