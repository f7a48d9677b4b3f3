// Ops that move elements about, whatever their values.

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/iteration.hpp"

namespace lockstep::importer {
namespace {

using autograd::Gradients;

/// An empty batch does not tell what -1 stands for, but the archive does.
Tensor reshaped(const Call& c, Shape shape) {
  for (int axis = 0; axis < shape.size() && c.x().numel() == 0; ++axis) {
    if (shape[axis] == -1) shape[axis] = c.result().shape_for(0, 1)[axis];
  }
  return reshape(c.x(), shape);
}

/// With `middle` in place of the axes from `first` to `last`.
Shape spliced(const Shape& shape, int first, int last, const Shape& middle) {
  return shape.slice(0, first).joined(middle).joined(shape.slice(last + 1, shape.size()));
}

Tensor flattened(const Call& c) {
  if (c.x().dim() == 0) return reshape(c.x(), {1});
  const int first = c.axis("start_dim"), last = c.axis("end_dim");
  return reshape(c.x(), spliced(c.x().shape(), first, last, {c.x().shape().slice(first, last + 1).product()}));
}

/// A rank's batch stays, even if it is of one sample.
Tensor squeezed(const Call& c) {
  const Tensor x = c.x();
  Dims asked = Dims::filled(x.dim(), c.has("dim") ? 0 : 1);
  for (const int64_t axis : x.dim() > 0 ? c.dims("dim") : Dims{}) asked[resolve_axis("squeeze", axis, x.shape())] = 1;
  Shape shape;
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (asked[axis] == 0 || c.source().shape[axis] != 1) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

Rows reshapes() {
  constexpr Kind kKind = Kind::kReshape;
  return {
      {"view _unsafe_view", "self size", [](const Call& c) { return reshaped(c, c.dims("size")); }, kKind},
      {"reshape", "self shape", [](const Call& c) { return reshaped(c, c.dims("shape")); }, kKind},
      {"view_as reshape_as", "self other", [](const Call& c) { return reshape(c.x(), c.tensor("other").shape()); },
       kKind},
      {"flatten ravel", "self start_dim=0 end_dim=-1", flattened, kKind},
      {"unflatten", "self dim sizes",
       [](const Call& c) { return reshaped(c, spliced(c.x().shape(), c.axis(), c.axis(), c.dims("sizes"))); }, kKind},
      {"squeeze", "self dim", squeezed, kKind},
      {"unsqueeze", "self dim", [](const Call& c) { return unsqueeze(c.x(), static_cast<int>(c.integer("dim"))); },
       kKind},
      // Each op lays its own input out.
      {"contiguous alias lift_fresh resolve_conj resolve_neg", "self", [](const Call& c) { return c.x(); }, kKind},
      {"detach", "self", [](const Call& c) { return c.x().detach(); }, kKind},
  };
}

Tensor expanded(const Call& c) {
  Shape shape = c.dims("size");
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = c.x().size(axis - shape.size());
  }
  return expand(c.x(), shape);
}

Tensor moved(const Call& c) {
  const Tensor x = c.x();
  const Dims from = c.dims("source"), to = c.dims("destination");
  Dims axes = Dims::filled(x.dim(), -1);
  for (int i = 0; i < from.size(); ++i) {
    axes[resolve_axis("movedim", to[i], x.shape())] = resolve_axis("movedim", from[i], x.shape());
  }
  for (int axis = 0; axis < x.dim(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) *std::ranges::find(axes, -1) = axis;
  }
  return permute(x, axes);
}

Tensor reversed_axes(const Call& c) {
  Dims axes = Dims::iota(c.x().dim());
  std::ranges::reverse(axes);
  return permute(c.x(), axes);
}

Tensor sliced(const Call& c) {
  const int64_t end = c.has("end") ? c.integer("end") : INT64_MAX;
  const bool is_whole = c.integer("start") == 0 && end >= c.x().size(c.axis()) && c.integer("step") == 1;
  return is_whole ? c.x() : slice(c.x(), c.axis(), c.integer("start"), end, c.integer("step"));
}

std::vector<Tensor> in_pieces(const Call& c, int64_t size) {
  if (size < 1) fail("its pieces have size {}", size);
  std::vector<int64_t> sizes;
  for (int64_t left = c.x().size(c.axis()); left > 0; left -= size) sizes.push_back(std::min(left, size));
  return split(c.x(), sizes, c.axis());
}

/// Elements are picked out by `view`, which gives each at most once.
Tensor picked(const Tensor& x, const std::function<Tensor(const Tensor&)>& view) {
  const Tensor dense = contiguous(x);
  return autograd::record(view(dense), {dense}, [=, shape = x.shape()](const Tensor& dy, Gradients d) {
    const Tensor dx = Tensor::zeros(shape, dy.device(), dy.dtype());
    view(dx).copy_from(dy);
    d[0].set(dx);
  });
}

Tensor strided(const Call& c) {
  const Meta& source = c.source();
  if (!reshaped_strides(source.shape, source.strides, {source.shape.product()}).has_value() ||
      std::ranges::count(source.strides, 1) == 0) {
    fail("it is supported only on a contiguous tensor");
  }
  const Dims sizes = c.dims("size"), strides = c.dims("stride"), order = kernels::memory_order(strides);
  const int64_t offset = c.has("storage_offset") ? c.integer("storage_offset") - source.offset : 0;
  if (sizes.size() != strides.size()) fail("sizes {} and strides {} don't match", sizes.str(), strides.str());
  int64_t extent = 1;
  for (int position = order.size() - 1; position >= 0 && sizes.product() > 0; --position) {
    const int64_t axis = order[position];
    if (sizes[axis] > 1 && strides[axis] < extent) fail("windows that overlap are not supported; use unfold");
    extent += Dims{sizes[axis] - 1, strides[axis]}.product();
    if (offset < 0 || extent > c.x().numel() - offset) fail("it reaches outside its tensor");
  }
  return picked(c.x(), [=](const Tensor& x) { return x.view(sizes, strides, sizes.product() > 0 ? offset : 0); });
}

Tensor diagonal(const Call& c) {
  const int first = c.axis("dim1"), second = c.axis("dim2");
  const int64_t down = std::max<int64_t>(-c.integer("offset"), 0), right = std::max<int64_t>(c.integer("offset"), 0);
  Dims others;
  for (int axis = 0; axis < c.x().dim(); ++axis) {
    if (axis != first && axis != second) others.push_back(axis);
  }
  const int64_t length = std::max<int64_t>(std::min(c.x().size(first) - down, c.x().size(second) - right), 0);
  return picked(c.x(), [=](const Tensor& x) {
    const Dims& strides = x.strides();
    return x.view(x.shape().pick(others).joined({length}),
                  strides.pick(others).joined({strides[first] + strides[second]}),
                  length * x.numel() > 0 ? down * strides[first] + right * strides[second] : 0);
  });
}

Rows views() {
  constexpr Kind kKind = Kind::kView;
  return {
      {"permute", "self dims", [](const Call& c) { return permute(c.x(), c.dims("dims")); }, kKind},
      {"transpose swapdims mT", "self dim0=-2 dim1=-1",
       [](const Call& c) { return transpose(c.x(), c.axis("dim0"), c.axis("dim1")); }, kKind},
      {"swapaxes", "self axis0 axis1", [](const Call& c) { return transpose(c.x(), c.axis("axis0"), c.axis("axis1")); },
       kKind},
      {"t numpy_T", "self", reversed_axes, kKind},
      {"movedim moveaxis", "self source destination", moved, kKind},
      {"expand broadcast_to", "self size", expanded, kKind},
      {"expand_as", "self other", [](const Call& c) { return expand(c.x(), c.tensor("other").shape()); }, kKind},
      {"select", "self dim index", [](const Call& c) { return select(c.x(), c.axis(), c.integer("index")); }, kKind},
      {"slice", "self dim=0 start=0 end step=1", sliced, kKind},
      {"narrow", "self dim start length",
       [](const Call& c) {
         return slice(slice(c.x(), c.axis(), c.integer("start"), INT64_MAX), c.axis(), 0, c.integer("length"));
       },
       kKind},
      {"split unsafe_split", "self split_size dim=0",
       [](const Call& c) { return in_pieces(c, c.integer("split_size")); }, kKind},
      {"split_with_sizes", "self split_sizes dim=0",
       [](const Call& c) { return split(c.x(), c["split_sizes"].integers(), c.axis()); }, kKind},
      {"chunk unsafe_chunk", "self chunks dim=0",
       [](const Call& c) {
         return in_pieces(c, kernels::ceil_div(c.x().size(c.axis()), std::max<int64_t>(c.integer("chunks"), 1)));
       },
       kKind},
      {"unbind", "self dim=0", [](const Call& c) { return unbind(c.x(), c.axis()); }, kKind},
      {"unfold", "self dimension size step",
       [](const Call& c) { return unfold(c.x(), c.axis("dimension"), c.integer("size"), c.integer("step")); }, kKind},
      {"diagonal", "self offset=0 dim1=0 dim2=1", diagonal, kKind},
      {"as_strided", "self size stride storage_offset", strided, kKind, "0"},
  };
}

/// As PyTorch does, it passes over tensors of shape (0).
Tensor joined_along(const Call& c) {
  std::vector<Tensor> parts = c["tensors"].tensors();
  std::erase_if(parts, [&](const Tensor& part) { return part.dim() != c.result().shape.size() && part.numel() == 0; });
  return concat(parts, static_cast<int>(c.integer("dim")));
}

std::vector<Tensor> broadcast(std::vector<Tensor> tensors) {
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcast_shape("broadcast", shape, x.shape());
  for (Tensor& x : tensors) x = x.shape() == shape ? x : expand(x, shape);
  return tensors;
}

std::vector<Tensor> grid(const Call& c) {
  std::vector<Tensor> lines = c["tensors"].tensors();
  const bool swaps = c["indexing"].text() == "xy" && lines.size() > 1;
  for (int i = 0; i < std::ssize(lines); ++i) {
    Shape shape = Shape::filled(static_cast<int>(lines.size()), 1);
    shape[swaps && i < 2 ? 1 - i : i] = lines[i].numel();
    lines[i] = reshape(lines[i], shape);
  }
  return broadcast(lines);
}

Tensor interleaved(const Call& c) {
  const Tensor x = c.has("dim") ? c.x() : reshape(c.x(), {c.x().numel()});
  const int axis = c.has("dim") ? c.axis() : 0;
  const int64_t times = c.integer("repeats");
  const Tensor copies = expand(unsqueeze(x, axis + 1), spliced(x.shape(), axis, axis, {x.size(axis), times}));
  return reshape(copies, spliced(x.shape(), axis, axis, {x.size(axis) * times}));
}

Tensor rolled(const Call& c) {
  if (!c.dims("dims").empty()) return roll(c.x(), c.dims("shifts"), c.dims("dims"));
  return reshape(roll(reshape(c.x(), {c.x().numel()}), c.dims("shifts"), {0}), c.x().shape());
}

Tensor tiled(const Call& c) {
  const Dims times = c.dims("dims");
  return repeat(c.x(), Dims::filled(std::max(c.x().dim() - times.size(), 0), 1).joined(times));
}

Rows copies() {
  return {
      {"cat concat concatenate", "tensors dim=0", joined_along},
      {"stack", "tensors dim=0",
       [](const Call& c) { return stack(c["tensors"].tensors(), static_cast<int>(c.integer("dim"))); }},
      {"broadcast_tensors", "tensors", [](const Call& c) { return broadcast(c["tensors"].tensors()); }},
      {"meshgrid", R"(tensors indexing="ij")", grid},
      {"repeat", "self repeats", [](const Call& c) { return repeat(c.x(), c.dims("repeats")); }},
      {"tile", "self dims", tiled},
      {"repeat_interleave", "self repeats dim output_size", interleaved},
      {"flip", "self dims", [](const Call& c) { return flip(c.x(), c.dims("dims")); }, Kind::kPlain, "dims"},
      {"roll", "self shifts dims", rolled, Kind::kPlain, "dims"},
      {"tril", "self diagonal=0", [](const Call& c) { return tril(c.x(), c.integer("diagonal")); }, Kind::kPlain, "-2"},
      {"triu", "self diagonal=0", [](const Call& c) { return triu(c.x(), c.integer("diagonal")); }, Kind::kPlain, "-2"},
  };
}

/// The first argument, with `written` in the part that `node.view` gives of it. See passes/in_place.cpp.
Tensor write_back(const Call& c) {
  auto part_of = [call = c, index = c.integer("part")](const Tensor& whole) mutable {
    const NoGrad no_grad;
    call.values[0] = whole;
    Tensor part = call.node.view->run(call).list().at(index).tensor();
    const auto* first = whole.data<std::byte>();
    if (part.numel() > 0 &&
        (std::less()(part.data<std::byte>(), first) || !std::less()(part.data<std::byte>(), first + whole.bytes()))) {
      fail("writing to the result of {} is not supported", call.node.name);
    }
    return part;
  };
  const Tensor written = c.tensor("written"), result = Tensor::empty(c.x().shape(), c.device, c.x().dtype());
  result.copy_from(c.x());
  part_of(result).copy_from(written);
  return autograd::record(result, {c.x(), written}, [part_of](const Tensor& dy, Gradients d) mutable {
    const Tensor rest = Tensor::empty(dy.shape(), dy.device(), dy.dtype());
    rest.copy_from(dy);
    d[1].set(part_of(rest).clone());
    part_of(rest).fill(0);
    d[0].set(rest);
  });
}

/// What has been written under no_grad has the values of `self`, and passes its gradient on to `old`.
Tensor keep_gradient(const Call& c) {
  return autograd::record(c.x().detach(), {c.tensor("old")}, [](const Tensor& dy, Gradients d) { d[0].set(dy); });
}

}  // namespace

Rows shape_rows() {
  return joined(
      {reshapes(), views(), copies(), {{"write_back", "", write_back}, {"keep_gradient", "self old", keep_gradient}}});
}

}  // namespace lockstep::importer
