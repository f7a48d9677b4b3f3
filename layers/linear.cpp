#include "lockstep/layers/linear.hpp"

#include <cmath>

#include "lockstep/engine/ops/matmul.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

Weighted::Weighted(const Shape& shape, bool has_bias, int64_t outputs) {
  if (shape[0] < 1 || shape[1] < 1) fail("a layer cannot map {} features to {}", shape[1], shape[0]);
  const double bound = 1 / std::sqrt(static_cast<double>(shape.slice(1, shape.size()).product()));
  weight_ = add_parameter("weight", channels_last(random_uniform(shape, -bound, bound)));
  if (has_bias) bias_ = add_parameter("bias", random_uniform({outputs}, -bound, bound));
}

Shape Weighted::grouped(int64_t first, int64_t second, int64_t groups, const Dims& kernel) {
  if (groups < 1 || first % groups != 0 || second % groups != 0) {
    fail("a convolution between {} and {} channels cannot have {} groups", second, first, groups);
  }
  return Shape{first, second / groups}.joined(kernel);
}

Tensor Linear::forward(const Tensor& x) { return linear(x, weight(), bias()); }

ConvolutionOptions ConvOptions::for_kernel(const Dims& kernel) const {
  const ConvolutionOptions options{stride, padding, dilation, groups};
  if (!same_padding) return options;
  if (padding.resolve("padding", kernel.size(), 0) != Dims::filled(kernel.size(), 0)) {
    fail("a convolution takes either `padding` or `same_padding`");
  }
  return with_same_padding(options, kernel);
}

Tensor convolution_padded(PadMode mode, const Tensor& x, const Tensor& weight, const Tensor& bias,
                          ConvolutionOptions options) {
  if (mode == PadMode::kConstant || x.dim() != weight.dim()) return convolution(x, weight, bias, options);
  const int rank = x.dim() - 2;
  const Dims before = options.padding.resolve("padding", rank, 0);
  const Dims after =
      options.padding_after.values.empty() ? before : options.padding_after.resolve("padding_after", rank, 0);
  std::vector<int64_t> pairs;
  for (int i = rank - 1; i >= 0; --i) pairs.insert(pairs.end(), {before[i], after[i]});
  options.padding = options.padding_after = 0;
  return convolution(pad(channels_last(x), pairs, mode), weight, bias, options);
}

}  // namespace lockstep::nn
