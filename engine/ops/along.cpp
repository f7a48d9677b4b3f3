#include "lockstep/engine/ops/along.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/patterns.hpp"
#include "lockstep/engine/ops/scatter.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;
using autograd::record;

constexpr int64_t kPiece = 256;

template <class T>
Tensor running_sums(const Tensor& x, int axis, DType dtype);

/// For a dense (outer, rows, columns) tensor. Each piece of the rows is summed alone, and then given the total of
/// those before it.
template <class T>
void sum_in_pieces(const Tensor& out, const Tensor& x) {
  const int64_t outer = x.size(0), pieces = kernels::ceil_div(x.size(1), kPiece), columns = x.size(2);
  const Tensor padded = Tensor::zeros({outer, pieces, kPiece, columns}, x.device(), x.dtype());
  const Dims joined{pieces * kPiece * columns, columns, 1};
  padded.view(x.shape(), joined).copy_from(x);
  padded.backend().run(kernels::RunningSums<T>{outer * pieces, kPiece, columns, padded.data<T>(), padded.data<T>()});
  const Tensor totals = padded.view({outer, pieces - 1, 1, columns}, padded.strides(), (kPiece - 1) * columns);
  const Tensor later = padded.view({outer, pieces - 1, kPiece, columns}, padded.strides(), kPiece * columns);
  compute::map_into("cumsum", later, fn::Add{}, {later, running_sums<T>(totals, 1, x.dtype())});
  out.copy_from(padded.view(x.shape(), joined));
}

template <class T>
Tensor running_sums(const Tensor& x, int axis, DType dtype) {
  const Dims order = x.order(), sizes = x.shape().pick(order);
  const auto position = static_cast<int>(std::find(order.begin(), order.end(), axis) - order.begin());
  const Tensor terms = compute::in_layout(x, order, dtype);
  Tensor sums = Tensor::empty(x.shape(), order, x.device(), dtype);
  if (x.numel() == 0) return sums;
  const int64_t outer = sizes.slice(0, position).product(), rows = sizes[position];
  const int64_t columns = sizes.slice(position + 1, x.dim()).product();
  if (x.device().is_cuda() && rows > 4 * kPiece) {  // A thread for each whole sum would leave the GPU idle.
    const Dims shape{outer, rows, columns}, strides{rows * columns, columns, 1};
    sum_in_pieces<T>(sums.view(shape, strides), terms.view(shape, strides));
  } else {
    x.backend().run(kernels::RunningSums<T>{outer, rows, columns, terms.data<T>(), sums.data<T>()});
  }
  return sums;
}

/// The greatest along an axis of `x`, or else the least.
Extremes extremes(std::string_view op, const Tensor& x, int axis, bool keep_dim, bool greatest) {
  axis = resolve_axis(op, axis, x.shape());
  const int64_t size = x.size(axis);
  if (size == 0 || size > 1 << 24)
    fail("{}: axis {} of shape {} must have 1 to 2^24 entries", op, axis, x.shape().str());
  const Tensor scores = greatest ? x.detach() : affine(x.detach(), -1, 0);
  const Tensor peak = compute::reduce(fn::Max{}, scores, {axis});
  // Places are counted back from the end, so that the first has the highest mark.
  const Shape column = Shape{size}.joined(Dims::filled(x.dim() - axis - 1, 1));
  const Tensor marks = reshape(size - arange(size, x.device(), DType::kFloat32), column);
  const Tensor best = compute::reduce(fn::Max{}, compute::map(op, fn::MarkPeak{}, {scores, peak, marks}), {axis});
  const Tensor indices = cast(size - best, DType::kInt64);
  const auto backward = [=](const Tensor& dy, Gradients d) {
    const Tensor dx = d[0].buffer();
    const Tensor won = Tensor::empty(dx.shape(), dx.order(), dx.device(), dx.dtype());
    compute::map_into(op, won, fn::Equal{}, {marks, best});
    compute::map_into(op, dx, fn::Weigh{}, {dy, won});
  };
  const Tensor values = is_floating(x.dtype()) ? record(cast(greatest ? peak : -peak, x.dtype()), {x}, backward)
                                               : gather(x, axis, indices);
  return keep_dim ? Extremes{values, indices} : Extremes{squeeze(values, axis), squeeze(indices, axis)};
}

}  // namespace

Tensor cumsum(const Tensor& x, int axis) {
  axis = resolve_axis("cumsum", axis, x.shape());
  if (!is_floating(x.dtype())) return running_sums<int64_t>(x, axis, DType::kInt64);
  return record(running_sums<float>(x, axis, DType::kFloat32), {x},
                [=](const Tensor& dy, Gradients d) { d[0].set(flip(cumsum(flip(dy, {axis}), axis), {axis})); });
}

Extremes max(const Tensor& x, int axis, bool keep_dim) { return extremes("max", x, axis, keep_dim, true); }
Extremes min(const Tensor& x, int axis, bool keep_dim) { return extremes("min", x, axis, keep_dim, false); }

}  // namespace lockstep
