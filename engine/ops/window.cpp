#include "lockstep/engine/ops/window.hpp"

#include <utility>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/pad.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/spatial.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using autograd::record;
using compute::empty_output;
using compute::make_window;
using compute::pool_window;
using compute::spatial_rank;
using kernels::Convolution;
using kernels::Pooling;
using kernels::Window;

/// Throws unless the weight fits an input and an output with the channels that it implies, and returns the latter.
int64_t output_channels(std::string_view op, bool transposed, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        int64_t groups) {
  compute::require_one_device(op, {x, weight, bias});
  if (weight.dim() != x.dim() || weight.numel() == 0 || groups < 1 || weight.size(0) % groups != 0 ||
      x.size(1) != (transposed ? weight.size(0) : weight.size(1) * groups)) {
    fail("{}: an input of shape {} does not fit a weight of shape {}{}", op, x.shape().str(), weight.shape().str(),
         groups != 1 ? fmt::format(" in {} groups", groups) : "");
  }
  const int64_t channels = transposed ? weight.size(1) * groups : weight.size(0);
  if (bias.defined() && bias.shape() != Shape{channels}) {
    fail("{}: a bias of shape {} does not fit {} channels", op, bias.shape().str(), channels);
  }
  return channels;
}

/// A transposed convolution is the gradient of a plain one's input, which goes from the window's outputs to its inputs.
Tensor convolve(bool transposed, const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& out_shape,
                const Window& window, int64_t groups) {
  using enum Convolution::Pass;
  const Precision precision = Autocast::of_convolutions_on(input.device());
  const DType dtype = storage_type(precision);
  const Dims order = channels_last_order(input.dim());
  const auto run = [=](Convolution::Pass pass, const Tensor& in, const Tensor& w, const Tensor& out, const Tensor& b) {
    const Tensor &x = transposed ? out : in, &y = transposed ? in : out;
    if (x.size(0) == 0) return pass == kWeightGradient ? w.fill(0) : void();
    x.backend().convolve({pass, x.size(0), x.size(1), y.size(1), window, precision, groups},
                         {x.elements(), w.elements(), b.elements(), y.elements()});
  };
  const Tensor x = to_layout(input, order, dtype);
  const Tensor master = to_layout(weight, order, DType::kFloat32), w = Autocast::converted(master);
  const Tensor master_bias = bias.defined() ? to_layout(bias, {0}, DType::kFloat32) : bias;
  const Tensor y = Tensor::empty(out_shape, order, x.device(), dtype);
  run(transposed ? kInputGradient : kForward, x, w, y, Autocast::converted(master_bias));

  return record(y, {x, master, master_bias}, [=](const Tensor& gradient, Gradients d) {
    const Tensor dy = compute::in_layout(gradient, order, dtype);
    if (d[1]) d[1].write_aside([=](const Tensor& dw) { run(kWeightGradient, x, dw, dy, {}); });
    if (d[2]) d[2].write_aside([=](const Tensor& db) { compute::sum_rows_into(db, dy); });
    if (d[0]) run(transposed ? kForward : kInputGradient, d[0].buffer(), w, dy, {});
  });
}

/// The back ends pad both ends alike, so the difference is added to the input first, as PyTorch does it.
Tensor convolve_unevenly(const Tensor& x, const Tensor& weight, const Tensor& bias, ConvolutionOptions options) {
  const int rank = x.dim() - 2;
  Dims before = options.padding.resolve("padding", rank, 0);
  const Dims after = std::exchange(options.padding_after, PerAxis::of({})).resolve("padding_after", rank, 0);
  if (before == after) return convolution(x, weight, bias, options);
  std::vector<int64_t> pairs;
  for (int i = rank - 1; i >= 0; --i) {
    const int64_t both = std::min(before[i], after[i]);
    pairs.insert(pairs.end(), {before[i] - both, after[i] - both});
    before[i] = both;
  }
  options.padding = PerAxis::of(before);
  return convolution(pad(channels_last(x), pairs), weight, bias, options);
}

Tensor pool(Pooling::Kind kind, const Tensor& input, const Window& window) {
  const Dims order = channels_last_order(input.dim());
  const Tensor x =
      to_layout(input, order, compute::has_few_taps(window) ? compute::kernel_type(input) : DType::kFloat32);
  const Tensor y = empty_output(x, x.size(1), window, x.dtype());
  const bool needs_winners = kind == Pooling::Kind::kMax && autograd::enabled() && x.requires_grad();
  const Tensor winners = needs_winners ? empty_output(x, x.size(1), window, x.dtype()) : Tensor();

  const auto run = [=](bool backward, const Tensor& large, const Tensor& small) {
    if (large.numel() == 0) return;
    large.backend().pool(
        {kind, backward, large.size(0), large.size(1), window, large.elements(), small.elements(), winners.elements()});
  };
  run(false, x, y);
  return record(y, {x}, [=, dtype = x.dtype()](const Tensor& dy, Gradients d) {
    run(true, d[0].buffer(), compute::in_layout(dy, order, dtype));
  });
}

}  // namespace

Dims PerAxis::resolve(std::string_view what, int rank, int64_t least) const {
  const Dims each = values.size() == 1 ? Dims::filled(rank, values[0]) : values;
  if (each.size() != rank) fail("{} {} does not fit {} spatial axes", what, values.str(), rank);
  for (const int64_t value : each) {
    if (value < least) fail("{} {} must be at least {}", what, values.str(), least);
  }
  return each;
}

ConvolutionOptions with_same_padding(ConvolutionOptions options, const Dims& kernel) {
  if (options.stride.resolve("stride", kernel.size(), 1).product() != 1) {
    fail("convolution: the padding \"same\" cannot have stride {}", options.stride.values.str());
  }
  const Dims dilation = options.dilation.resolve("dilation", kernel.size(), 1);
  options.padding = options.padding_after = PerAxis::of({});
  for (int i = 0; i < kernel.size(); ++i) {
    const int64_t total = dilation[i] * (kernel[i] - 1);
    options.padding.values.push_back(total / 2);
    options.padding_after.values.push_back(total - total / 2);
  }
  return options;
}

Tensor convolution(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvolutionOptions& options) {
  const int rank = spatial_rank("convolution", input);
  const int64_t channels = output_channels("convolution", false, input, weight, bias, options.groups);
  if (!options.padding_after.values.empty()) return convolve_unevenly(input, weight, bias, options);
  const Window window = make_window("convolution", input.shape(), weight.shape().slice(2, 2 + rank), options);
  const Shape shape = Shape{input.size(0), channels}.joined(window.last(rank, &kernels::WindowAxis::output));
  return convolve(false, input, weight, bias, shape, window, options.groups);
}

Tensor conv_transpose(const Tensor& input, const Tensor& weight, const Tensor& bias, const TransposedOptions& options) {
  const int rank = spatial_rank("conv_transpose", input);
  Shape shape{input.size(0), output_channels("conv_transpose", true, input, weight, bias, options.groups)};
  const Dims kernel = weight.shape().slice(2, 2 + rank), stride = options.stride.resolve("stride", rank, 1);
  const Dims padding = options.padding.resolve("padding", rank, 0);
  const Dims dilation = options.dilation.resolve("dilation", rank, 1);
  const Dims extra = options.output_padding.resolve("output_padding", rank, 0);
  std::vector<int64_t> zeros;  // An output padding of a whole stride is as much as one more input.
  for (int i = 0; i < rank; ++i) {
    if (extra[i] >= std::max(stride[i], dilation[i])) {
      fail("conv_transpose: output_padding {} must be below stride {} or dilation {}", extra.str(), stride.str(),
           dilation.str());
    }
    shape.push_back((input.size(2 + i) - 1) * stride[i] - 2 * padding[i] + dilation[i] * (kernel[i] - 1) + extra[i] +
                    1);
    if (shape.back() < 1 || input.size(2 + i) == 0) {
      fail("conv_transpose: kernel {} with padding {} leaves nothing of input {}", kernel.str(), padding.str(),
           input.shape().str());
    }
    zeros.insert(zeros.begin(), {0, extra[i] / stride[i]});
  }
  const Window window =
      make_window("conv_transpose", shape, kernel, {options.stride, options.padding, options.dilation});
  const bool fits = window.last(rank, &kernels::WindowAxis::output) == input.shape().slice(2, 2 + rank);
  return convolve(true, fits ? input : pad(input, zeros), weight, bias, shape, window, options.groups);
}

Tensor max_pool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options) {
  return pool(Pooling::Kind::kMax, x, pool_window("max_pool", x, kernel, options));
}

Tensor avg_pool(const Tensor& x, const PerAxis& kernel, const PoolOptions& options) {
  const Window window = pool_window("avg_pool", x, kernel, options);
  if (window.volume(&kernels::WindowAxis::dilation) > 1) fail("avg_pool: an average cannot be dilated");
  if (options.count_include_pad && !options.ceil_mode) return pool(Pooling::Kind::kAverage, x, window);
  return compute::resample(
      "avg_pool", x, window,
      {.kind = kernels::BlendRule::Kind::kWindowMean, .counts_padding = options.count_include_pad});
}

}  // namespace lockstep
