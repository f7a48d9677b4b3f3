#include "lockstep/engine/ops/shape.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using autograd::record;

void pass_through(const Tensor& dy, Gradients d) { d[0].set(dy); }

Shape infer_size(const Shape& from, Shape shape) {
  const Shape asked = shape;
  if (auto* unknown = std::find(shape.begin(), shape.end(), -1); unknown != shape.end()) {
    *unknown = 1;
    // A rank with no samples has the same sizes as the others behind its empty first axis.
    const int skipped = !from.empty() && from[0] == 0 && shape[0] == 0 ? 1 : 0;
    const int64_t known = shape.slice(skipped, shape.size()).product();
    *unknown = known > 0 ? from.slice(skipped, from.size()).product() / known : -1;
  }
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; }) ||
      shape.product() != from.product()) {
    fail("reshape: cannot turn shape {} into {}", from.str(), asked.str());
  }
  return shape;
}

Tensor slice_view(const Tensor& x, int axis, int64_t begin, int64_t count, int64_t step = 1) {
  Shape shape = x.shape();
  Dims strides = x.strides();
  shape[axis] = count;
  strides[axis] *= step;
  return x.view(shape, strides, count > 0 ? begin * x.strides()[axis] : 0);
}

/// The first part that says how the axes should lie. One that is repeated, or has axes of size one, may not.
const Tensor& layout_model(const std::vector<Tensor>& parts) {
  const auto telling_axes = [](const Tensor& part) {
    int count = 0;
    for (int axis = 0; axis < part.dim(); ++axis) count += part.shape()[axis] > 1 && part.strides()[axis] != 0 ? 1 : 0;
    return count;
  };
  return *std::max_element(parts.begin(), parts.end(),
                           [&](const Tensor& a, const Tensor& b) { return telling_axes(a) < telling_axes(b); });
}

int resolve_new_axis(std::string_view op, int axis, const Shape& shape) {
  if (axis < -shape.size() - 1 || axis > shape.size())
    fail("{}: shape {} can have no new axis {}", op, shape.str(), axis);
  return axis < 0 ? axis + shape.size() + 1 : axis;
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Shape target = infer_size(x.shape(), shape);
  if (target == x.shape()) return x;
  const auto strides = reshaped_strides(x.shape(), x.strides(), target);
  if (!strides) return reshape(contiguous(x), target);
  return record(x.view(target, *strides), {x},
                [original = x.shape(), dtype = x.dtype()](const Tensor& dy, Gradients d) {
                  // A copy may as well convert it, which the op before would do in a second one.
                  const bool is_view = reshaped_strides(dy.shape(), dy.strides(), original).has_value();
                  d[0].set(reshape(is_view ? dy : compute::in_layout(dy, Dims::iota(dy.dim()), dtype), original));
                });
}

Tensor flatten(const Tensor& x, int first) {
  first = resolve_axis("flatten", first, x.shape());
  return reshape(x, x.shape().slice(0, first).joined({x.shape().slice(first, x.dim()).product()}));
}

Tensor permute(const Tensor& x, const Dims& axes) {
  Dims resolved;
  for (const int64_t axis : axes) resolved.push_back(resolve_axis("permute", axis, x.shape()));
  Dims inverse = Dims::iota(x.dim());
  if (!std::is_permutation(resolved.begin(), resolved.end(), inverse.begin(), inverse.end())) {
    fail("permute: {} does not name each axis of shape {} once", axes.str(), x.shape().str());
  }
  for (int position = 0; position < x.dim(); ++position) inverse[resolved[position]] = position;
  return record(x.view(x.shape().pick(resolved), x.strides().pick(resolved)), {x},
                [=](const Tensor& dy, Gradients d) { d[0].set(permute(dy, inverse)); });
}

Tensor transpose(const Tensor& x, int a, int b) {
  Dims axes = Dims::iota(x.dim());
  std::swap(axes[resolve_axis("transpose", a, x.shape())], axes[resolve_axis("transpose", b, x.shape())]);
  return permute(x, axes);
}

Tensor expand(const Tensor& x, const Shape& shape) {
  return record(x.view(shape, broadcast_strides("expand", x.shape(), x.strides(), shape)), {x}, pass_through);
}

Tensor slice(const Tensor& x, int axis, int64_t begin, int64_t end, int64_t step) {
  axis = resolve_axis("slice", axis, x.shape());
  if (step < 1) fail("slice: the step must be positive, not {}", step);
  const int64_t size = x.shape()[axis];
  const auto bound = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size); };
  const int64_t first = bound(begin);
  const int64_t count = kernels::ceil_div(std::max<int64_t>(bound(end) - first, 0), step);
  return record(slice_view(x, axis, first, count, step), {x}, [=](const Tensor& dy, Gradients d) {
    const Tensor dx = d[0].buffer();
    dx.fill(0);
    slice_view(dx, axis, first, count, step).copy_from(dy);
  });
}

Tensor select(const Tensor& x, int axis, int64_t index) {
  const int64_t size = x.shape()[resolve_axis("select", axis, x.shape())];
  if (index < -size || index >= size) fail("select: axis {} of shape {} has no entry {}", axis, x.shape().str(), index);
  const int64_t first = index < 0 ? index + size : index;
  return squeeze(slice(x, axis, first, first + 1), axis);
}

Tensor squeeze(const Tensor& x, int axis) {
  axis = resolve_axis("squeeze", axis, x.shape());
  return x.size(axis) != 1 ? x : reshape(x, x.shape().slice(0, axis).joined(x.shape().slice(axis + 1, x.dim())));
}

Tensor unsqueeze(const Tensor& x, int axis) {
  axis = resolve_new_axis("unsqueeze", axis, x.shape());
  return reshape(x, x.shape().slice(0, axis).joined({1}).joined(x.shape().slice(axis, x.dim())));
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("concat: no tensors were given");
  const Tensor& first = parts[0];
  axis = resolve_axis("concat", axis, first.shape());
  std::vector<int64_t> starts = {0};
  DType dtype = first.dtype();
  for (const Tensor& part : parts) {
    compute::require_one_device("concat", {first, part});
    Shape across = part.shape();
    if (part.dim() == first.dim()) across[axis] = first.shape()[axis];
    if (across != first.shape()) {
      fail("concat: shapes {} and {} differ beyond axis {}", first.shape().str(), part.shape().str(), axis);
    }
    dtype = common_type(dtype, part.dtype());
    starts.push_back(starts.back() + part.shape()[axis]);
  }
  const auto piece = [=](const Tensor& whole, size_t i) {
    return slice_view(whole, axis, starts[i], starts[i + 1] - starts[i]);
  };
  Shape shape = first.shape();
  shape[axis] = starts.back();
  const Tensor result = Tensor::empty(shape, layout_model(parts).order(), first.device(), dtype);
  for (size_t i = 0; i < parts.size(); ++i) piece(result, i).copy_from(parts[i]);
  return record(result, parts, [=](const Tensor& dy, Gradients d) {
    for (size_t i = 0; i < d.size(); ++i) d[i].set(piece(dy, i));
  });
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("stack: no tensors were given");
  axis = resolve_new_axis("stack", axis, parts[0].shape());
  std::vector<Tensor> entries;
  entries.reserve(parts.size());
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail("stack: shapes {} and {} differ", parts[0].shape().str(), part.shape().str());
    entries.push_back(unsqueeze(part, axis));
  }
  return concat(entries, axis);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int axis) {
  axis = resolve_axis("split", axis, x.shape());
  std::vector<int64_t> starts = {0};
  for (const int64_t size : sizes) {
    if (size < 0 || size > x.size(axis))
      fail("split: axis {} of shape {} has no part of size {}", axis, x.shape().str(), size);
    starts.push_back(starts.back() + size);
  }
  if (starts.back() != x.size(axis)) {
    fail("split: parts of {} entries in all do not make axis {} of shape {}", starts.back(), axis, x.shape().str());
  }
  // The parts hang from one empty tensor on the tape. Each leaves its gradient here, for that one's backward to
  // collect.
  const auto gradients = std::make_shared<std::vector<Tensor>>(sizes.size());
  const Tensor nothing = Tensor::empty({0}, x.device());
  const Tensor hub = record(nothing, {x}, [=](const Tensor& /*dy*/, Gradients d) {
    const Tensor dx = d[0].buffer();
    for (size_t i = 0; i < gradients->size(); ++i) {
      const Tensor part = slice_view(dx, axis, starts[i], starts[i + 1] - starts[i]), dy = std::move((*gradients)[i]);
      dy.defined() ? part.copy_from(dy) : part.fill(0);
    }
  });
  std::vector<Tensor> parts;
  parts.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    parts.push_back(record(slice_view(x, axis, starts[i], sizes[i]), {hub}, [=](const Tensor& dy, Gradients d) {
      (*gradients)[i] = dy;
      d[0].set(nothing);
    }));
  }
  return parts;
}

std::vector<Tensor> unbind(const Tensor& x, int axis) {
  axis = resolve_axis("unbind", axis, x.shape());
  std::vector<Tensor> parts = split(x, std::vector<int64_t>(x.size(axis), 1), axis);
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

Tensor cast(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : to_layout(x, x.order(), dtype); }

Tensor to_layout(const Tensor& x, const Dims& order, DType dtype) {
  const Tensor result = compute::in_layout(x, order, dtype);
  return result.is_same(x) ? x : record(result, {x}, pass_through);
}

Tensor contiguous(const Tensor& x) { return to_layout(x, Dims::iota(x.dim()), x.dtype()); }

Tensor channels_last(const Tensor& x) { return to_layout(x, channels_last_order(x.dim()), x.dtype()); }

}  // namespace lockstep
