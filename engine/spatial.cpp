#include "lockstep/engine/spatial.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::compute {

int spatial_rank(std::string_view op, const Tensor& x) {
  if (x.dim() < 3 || x.dim() > 5) {
    fail("{}: shape {} is not (batch, channels) and one to three spatial axes", op, x.shape().str());
  }
  return x.dim() - 2;
}

kernels::Window make_window(std::string_view op, const Shape& shape, const Dims& kernel,
                            const ConvolutionOptions& options, bool ceil_mode) {
  kernels::Window window{kernel.size()};
  const Dims stride = options.stride.resolve("stride", window.rank, 1);
  const Dims padding = options.padding.resolve("padding", window.rank, 0);
  const Dims dilation = options.dilation.resolve("dilation", window.rank, 1);
  for (int i = 0; i < window.rank; ++i) {
    const int64_t input = shape[2 + i];
    const int64_t slack =
        input + 2 * padding[i] - (dilation[i] * (kernel[i] - 1) + 1) + (ceil_mode ? stride[i] - 1 : 0);
    if (slack < 0 || input == 0) {
      fail("{}: kernel {} with dilation {} is larger than input {} with padding {}", op, kernel.str(), dilation.str(),
           shape.str(), padding.str());
    }
    int64_t output = slack / stride[i] + 1;
    if (ceil_mode && (output - 1) * stride[i] >= input + padding[i]) --output;  // It would start beyond the input.
    window.axes[3 - window.rank + i] = {input, output, kernel[i], stride[i], padding[i], dilation[i]};
  }
  return window;
}

kernels::Window pool_window(std::string_view op, const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  const Dims kernel = size.resolve("kernel", spatial_rank(op, x), 1);
  const PerAxis& stride = options.stride.values.empty() ? size : options.stride;
  const kernels::Window window =
      make_window(op, x.shape(), kernel, {stride, options.padding, options.dilation}, options.ceil_mode);
  for (const auto& axis : window.axes) {
    if (2 * axis.padding > axis.kernel) fail("{}: padding {} is more than half the kernel", op, axis.padding);
    if (axis.padding > 0 && axis.dilation > axis.input) {
      fail("{}: with dilation {}, a window can miss shape {} altogether", op, axis.dilation, x.shape().str());
    }
  }
  require_few_positions(op, x, window);
  return window;
}

Tensor empty_output(const Tensor& x, int64_t channels, const kernels::Window& window, DType dtype) {
  const Shape shape = Shape{x.size(0), channels}.joined(window.last(window.rank, &kernels::WindowAxis::output));
  return Tensor::empty(shape, channels_last_order(x.dim()), x.device(), dtype);
}

void require_few_positions(std::string_view op, const Tensor& x, const kernels::Window& window) {
  if (x.device().is_cuda() && !window.has_few_positions(x.size(0))) {
    fail("{}: shape {} has over 2^31 positions, which is too many for a GPU; use a smaller batch", op, x.shape().str());
  }
}

Tensor resample(std::string_view op, const Tensor& input, const kernels::Window& window,
                const kernels::BlendRule& rule) {
  if (!window.has_few_positions(1))
    fail("{}: a sample of shape {} would have over 2^31 positions", op, input.shape().str());
  require_few_positions(op, input, window);
  const Dims order = channels_last_order(input.dim());
  const Tensor x = to_layout(input, order, kernel_type(input));
  const Tensor y = empty_output(x, x.size(1), window, x.dtype());
  const auto run = [=](bool backward, const Tensor& before, const Tensor& after) {
    if (before.numel() == 0) return;
    before.backend().resample(
        {rule, backward, before.size(0), before.size(1), window, before.elements(), after.elements()});
  };
  run(false, x, y);
  return autograd::record(y, {x}, [=, dtype = x.dtype()](const Tensor& dy, autograd::Gradients d) {
    run(true, d[0].buffer(), in_layout(dy, order, dtype));
  });
}

}  // namespace lockstep::compute
