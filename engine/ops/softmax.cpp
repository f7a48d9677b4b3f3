#include "lockstep/engine/ops/softmax.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/rows.hpp"

namespace lockstep {
namespace {

namespace row = kernels::row;

Tensor along_axis(std::string_view op, const Tensor& input, int axis, const kernels::RowFunction& forward,
                  const kernels::RowFunction& backward) {
  if (input.dim() == 0) return reshape(along_axis(op, reshape(input, {1}), axis, forward, backward), {});
  axis = resolve_axis(op, axis, input.shape());
  const int64_t length = input.size(axis);
  Dims order = input.order();
  if (length > kernels::RowPass::kLongestStrided) {
    std::stable_partition(order.begin(), order.end(), [=](int64_t other) { return other != axis; });
  }
  const auto run = [=](const kernels::RowFunction& function, const Tensor& x, const Tensor& dy, DType dtype) {
    Tensor out = Tensor::empty(x.shape(), order, x.device(), dtype);
    if (x.numel() == 0) return out;
    const int64_t inner = out.strides()[axis];
    x.backend().along_rows(
        {function, x.numel() / (length * inner), length, inner, x.elements(), dy.elements(), out.elements()});
    return out;
  };
  const DType dtype = compute::row_type(input, DType::kFloat32);
  const Tensor y = run(forward, compute::in_layout(input, order, dtype), {}, DType::kFloat32);
  return autograd::record(y, {input}, [=](const Tensor& dy, autograd::Gradients d) {
    d[0].set(run(backward, y, compute::in_layout(dy, order, compute::row_type(dy, y.dtype())), dtype));
  });
}

}  // namespace

Tensor softmax(const Tensor& x, int axis) {
  return along_axis("softmax", x, axis, row::Softmax{}, row::SoftmaxBackward{});
}

Tensor log_softmax(const Tensor& x, int axis) {
  return along_axis("log_softmax", x, axis, row::LogSoftmax{}, row::LogSoftmaxBackward{});
}

}  // namespace lockstep
