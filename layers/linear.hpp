#pragma once

#include "lockstep/engine/ops/pad.hpp"
#include "lockstep/engine/ops/window.hpp"
#include "lockstep/layers/module.hpp"

// The layers that are linear maps. Their first weights are drawn as PyTorch draws them.
namespace lockstep::nn {

/// A weight (out, in, kernel...), stored channels-last, and perhaps a bias.
class Weighted : public Module {
 public:
  bool is_static() const override { return true; }
  const Tensor& weight() const { return weight_; }
  /// Undefined if the layer has none.
  const Tensor& bias() const { return bias_; }

 protected:
  Weighted(const Shape& shape, bool has_bias) : Weighted(shape, has_bias, shape[0]) {}
  Weighted(const Shape& shape, bool has_bias, int64_t outputs);

  /// (first, second / groups, kernel...). Throws unless the groups divide both.
  static Shape grouped(int64_t first, int64_t second, int64_t groups, const Dims& kernel);

 private:
  Tensor weight_, bias_;
};

struct LinearOptions {
  bool bias = true;
};

class Linear : public Weighted {
 public:
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {})
      : Weighted({out_features, in_features}, options.bias) {}
  Tensor forward(const Tensor& x) override;
};

struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  bool bias = true;
  int64_t groups = 1;
  bool same_padding = false;  ///< PyTorch's padding="same", in place of `padding`.
  PadMode padding_mode = PadMode::kConstant;

  /// Those of the op.
  ConvolutionOptions for_kernel(const Dims& kernel) const;
};

/// A convolution whose padding is not zeros, but what `mode` makes of the input.
Tensor convolution_padded(PadMode mode, const Tensor& x, const Tensor& weight, const Tensor& bias,
                          ConvolutionOptions options);

template <int Rank>
class Conv : public Weighted {
 public:
  Conv(int64_t in_channels, int64_t out_channels, const PerAxis& kernel, const ConvOptions& options = {})
      : Weighted(grouped(out_channels, in_channels, options.groups, kernel.resolve("kernel", Rank, 1)), options.bias),
        options_(options.for_kernel(weight().shape().slice(2, 2 + Rank))),
        padding_mode_(options.padding_mode) {}
  Tensor forward(const Tensor& x) override { return convolution_padded(padding_mode_, x, weight(), bias(), options_); }
  const ConvolutionOptions& options() const { return options_; }

 private:
  ConvolutionOptions options_;
  PadMode padding_mode_;
};

using Conv1d = Conv<1>;
using Conv2d = Conv<2>;
using Conv3d = Conv<3>;

struct ConvTransposeOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  PerAxis dilation = 1;
};

/// Its weight is (in, out / groups, kernel...).
template <int Rank>
class ConvTranspose : public Weighted {
 public:
  ConvTranspose(int64_t in_channels, int64_t out_channels, const PerAxis& kernel,
                const ConvTransposeOptions& options = {})
      : Weighted(grouped(in_channels, out_channels, options.groups, kernel.resolve("kernel", Rank, 1)), options.bias,
                 out_channels),
        options_{options.stride, options.padding, options.output_padding, options.groups, options.dilation} {}
  Tensor forward(const Tensor& x) override { return conv_transpose(x, weight(), bias(), options_); }

 private:
  TransposedOptions options_;
};

using ConvTranspose1d = ConvTranspose<1>;
using ConvTranspose2d = ConvTranspose<2>;
using ConvTranspose3d = ConvTranspose<3>;

}  // namespace lockstep::nn
