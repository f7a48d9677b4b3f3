#include "lockstep/engine/ops/patterns.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/masks.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using autograd::record;

/// For each place in the last two axes, which diagonal it is on.
Tensor diagonals(std::string_view op, const Tensor& x) {
  if (x.dim() < 2) fail("{}: shape {} has fewer than 2 axes", op, x.shape().str());
  return arange(x.size(-1), x.device()) - unsqueeze(arange(x.size(-2), x.device()), 1);
}

Tensor only_where(const Tensor& mask, const Tensor& x) {
  return where(mask, x, Tensor::zeros({}, x.device(), x.dtype()));
}

Tensor windows_of(const Tensor& x, int axis, int64_t size, int64_t step) {
  Shape shape = x.shape().joined({size});
  Dims strides = x.strides().joined({x.strides()[axis]});
  shape[axis] = (x.size(axis) - size) / step + 1;
  strides[axis] *= shape[axis] > 1 ? step : 1;
  return x.view(shape, strides);
}

}  // namespace

Tensor arange(int64_t count, Device device, DType dtype) {
  if (count < 0) fail("arange: cannot count {} values", count);
  const Tensor values = Tensor::empty({count}, device, DType::kInt64);
  if (count > 0) device.backend().run(kernels::CountUp{count, values.data<int64_t>()});
  return cast(values, dtype);
}

Tensor flip(const Tensor& x, const Dims& axes) {
  Dims strides = x.strides(), named = Dims::filled(x.dim(), 0);
  int64_t last = 0;
  for (const int64_t asked : axes) {
    const int axis = resolve_axis("flip", asked, x.shape());
    if (++named[axis] > 1) fail("flip: axes {} name one axis twice", axes.str());
    last += (x.size(axis) - 1) * strides[axis];
    strides[axis] *= -1;
  }
  const Tensor y = Tensor::empty(x.shape(), x.order(), x.device(), x.dtype());
  if (x.numel() > 0) y.copy_from(x.view(x.shape(), strides, last));
  return record(y, {x}, [=](const Tensor& dy, Gradients d) { d[0].set(flip(dy, axes)); });
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& axes) {
  if (axes.empty() && shifts.size() == 1) return reshape(roll(reshape(x, {x.numel()}), shifts, {0}), x.shape());
  if (shifts.size() != axes.size()) fail("roll: shifts {} do not pair with axes {}", shifts.str(), axes.str());
  Tensor y = x;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis("roll", axes[i], x.shape());
    const int64_t size = x.size(axis), wrapped = size > 0 ? (shifts[i] % size + size) % size : 0;
    if (wrapped == 0) continue;
    const std::vector<Tensor> parts = split(y, {size - wrapped, wrapped}, axis);
    y = concat({parts[1], parts[0]}, axis);
  }
  return y;
}

Tensor repeat(const Tensor& x, const Dims& times) {
  if (times.size() < x.dim() || std::any_of(times.begin(), times.end(), [](int64_t count) { return count < 0; })) {
    fail("repeat: cannot repeat shape {} {} times", x.shape().str(), times.str());
  }
  Shape shape = Dims::filled(times.size() - x.dim(), 1).joined(x.shape());
  Tensor y = reshape(x, shape);
  for (int axis = times.size() - 1; axis >= 0; --axis) {
    if (times[axis] == 1) continue;
    const int64_t before = shape.slice(0, axis).product(), rest = shape.slice(axis, shape.size()).product();
    shape[axis] = Dims{shape[axis], times[axis]}.product();
    y = reshape(contiguous(expand(reshape(y, {before, 1, rest}), {before, times[axis], rest})), shape);
  }
  return y;
}

Tensor tril(const Tensor& x, int64_t diagonal) { return only_where(le(diagonals("tril", x), diagonal), x); }
Tensor triu(const Tensor& x, int64_t diagonal) { return only_where(ge(diagonals("triu", x), diagonal), x); }

Tensor unfold(const Tensor& x, int axis, int64_t size, int64_t step) {
  axis = resolve_axis("unfold", axis, x.shape());
  if (size < 0 || size > x.size(axis) || step < 1) {
    fail("unfold: axis {} of shape {} has no windows of {} entries, {} apart", axis, x.shape().str(), size, step);
  }
  return record(windows_of(x, axis, size, step), {x}, [=](const Tensor& dy, Gradients d) {
    const Tensor dx = d[0].buffer(), windows = windows_of(dx, axis, size, step);
    dx.fill(0);
    // Stretches of the windows that are no longer than a step do not overlap.
    for (int64_t first = 0, length = std::min(step, size); first < size; first += length) {
      const Tensor stretch = slice(windows, -1, first, first + length);
      compute::map_into("unfold", stretch, kernels::fn::Add{}, {stretch, slice(dy, -1, first, first + length)});
    }
  });
}

}  // namespace lockstep
