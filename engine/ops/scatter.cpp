#include "lockstep/engine/ops/scatter.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/indexing.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/embedding.hpp"
#include "lockstep/engine/ops/indexed.hpp"
#include "lockstep/engine/ops/masks.hpp"
#include "lockstep/engine/ops/patterns.hpp"
#include "lockstep/engine/ops/reduce.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

// Each op sees its tensor as a matrix, and turns its indices into a list of that matrix's rows, with -1 for a bad one.
namespace lockstep {
namespace {

/// Dense int32 indices, which on the CPU are known to be below `size`.
Tensor checked(std::string_view op, const Tensor& indices, int64_t size) {
  Tensor dense = compute::as_indices(op, indices);
  if (dense.device().is_cuda()) return dense;
  for (const int32_t index : std::span(dense.data<int32_t>(), dense.numel())) {
    if (index < 0 || index >= size) fail("{}: index {} is outside an axis of {} entries", op, index, size);
  }
  return dense;
}

/// The row-major positions in `shape` that `indices` stand for, each in place of its own position along `axis`.
Tensor positions(std::string_view op, const Shape& shape, int axis, const Tensor& indices, const Shape& extent) {
  if (std::max(shape.product(), extent.product()) > INT32_MAX) {
    fail("{}: shape {} or {} has over 2^31 places", op, shape.str(), extent.str());
  }
  const Dims strides = dense_strides(shape, Dims::iota(shape.size()));
  Tensor starts = Tensor::zeros({}, indices.device(), DType::kInt32);
  for (int other = 0; other < shape.size(); ++other) {
    if (other == axis) continue;
    const Shape column = Shape{extent[other]}.joined(Dims::filled(shape.size() - other - 1, 1));
    starts = starts + reshape(arange(extent[other], indices.device()) * strides[other], column);
  }
  const Tensor rows = Tensor::empty(extent, indices.device(), DType::kInt32);
  const kernels::fn::Position position{static_cast<int32_t>(shape[axis]), static_cast<int32_t>(strides[axis])};
  compute::map_into(op, rows, position, {starts, checked(op, indices, shape[axis])});
  return rows.flat();
}

Tensor take_rows(const Tensor& matrix, const Tensor& rows) {
  return is_floating(matrix.dtype()) ? embedding(matrix, rows) : gather(matrix, rows);
}

/// Row r is the sum of those of `source` that are sent to r.
Tensor sum_into_rows(std::string_view op, const Tensor& source, const Tensor& rows, int64_t count) {
  const Tensor terms = compute::dense_rows(op, source);
  const Tensor sums = Tensor::empty({count, terms.size(1)}, terms.device(), terms.dtype());
  const compute::Inverse inverse(rows, count);
  compute::for_each_row(sums, kernels::SegmentSum{terms.elements(), sums.elements(), inverse.segments()});
  if (!is_floating(source.dtype())) return cast(sums, DType::kInt64);
  // A term that has nowhere to go spoils every sum, so that it is not lost in silence.
  if (sums.device().is_cuda()) {
    const Tensor poison = where(lt(amin(rows), 0), kernels::kNaN, 0.0);
    compute::map_into(op, sums, kernels::fn::Add{}, {sums, poison});
  }
  return autograd::record(sums, {terms},
                          [rows](const Tensor& dy, autograd::Gradients d) { d[0].set(take_rows(dy, rows)); });
}

/// Sees tensors that differ only along one axis as matrices. A row is what lies within an entry of that axis, in the
/// memory of the first, which then needs no copy.
class Entries {
 public:
  Entries(std::string_view op, const Tensor& x, int axis, const Tensor& indices)
      : axis_(resolve_axis(op, axis, x.shape())), order_(x.order()) {
    compute::require_one_device(op, {x, indices});
    if (indices.dim() > 1) fail("{}: the indices must be a list, not of shape {}", op, indices.shape().str());
    within_ = static_cast<int>(std::find(order_.begin(), order_.end(), axis_) - order_.begin()) + 1;
    const int64_t outer = x.shape().pick(order_.slice(0, within_ - 1)).product();
    rows_ = positions(op, {outer, x.size(axis_)}, 1, indices, {outer, indices.numel()});
    selected_ = x.shape();
    selected_[axis_] = indices.numel();
  }

  const Tensor& rows() const { return rows_; }
  /// The shape with an entry for each index.
  const Shape& selected() const { return selected_; }

  Tensor matrix(const Tensor& x) const {
    const Shape sizes = x.shape().pick(order_);
    return reshape(permute(x, order_), {sizes.slice(0, within_).product(), sizes.slice(within_, x.dim()).product()});
  }
  Tensor from_matrix(const Tensor& matrix, const Shape& shape) const {
    Dims inverse = order_;
    for (int position = 0; position < order_.size(); ++position) inverse[order_[position]] = position;
    return permute(reshape(matrix, shape.pick(order_)), inverse);
  }

 private:
  int axis_, within_ = 0;
  Dims order_;
  Shape selected_;
  Tensor rows_;
};

/// For indices that each name one value.
Tensor value_positions(std::string_view op, const Tensor& x, int axis, const Tensor& indices) {
  compute::require_one_device(op, {x, indices});
  axis = resolve_axis(op, axis, x.shape());
  for (int other = 0; other < x.dim(); ++other) {
    if (indices.dim() != x.dim() || (other != axis && indices.size(other) > x.size(other))) {
      fail("{}: indices of shape {} do not fit shape {} beside axis {}", op, indices.shape().str(), x.shape().str(),
           axis);
    }
  }
  return positions(op, x.shape(), axis, indices, indices.shape());
}

Tensor as_column(const Tensor& x) { return reshape(x, {x.numel(), 1}); }

/// Floating sums keep their fractions, even beside integers.
Tensor added_to(const Tensor& x, const Tensor& sums) {
  return is_floating(x.dtype()) == is_floating(sums.dtype()) ? cast(x + sums, x.dtype()) : x + sums;
}

}  // namespace

Tensor index_select(const Tensor& x, int axis, const Tensor& indices) {
  const Entries entries("index_select", x, axis, indices);
  return entries.from_matrix(take_rows(entries.matrix(x), entries.rows()), entries.selected());
}

Tensor index_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  compute::require_one_device("index_add", {x, source});
  const Entries entries("index_add", x, axis, indices);
  if (source.shape() != entries.selected()) {
    fail("index_add: the source has shape {}, and the indices ask for {}", source.shape().str(),
         entries.selected().str());
  }
  const int64_t count = entries.matrix(x.detach()).size(0);
  return added_to(
      x, entries.from_matrix(sum_into_rows("index_add", entries.matrix(source), entries.rows(), count), x.shape()));
}

Tensor gather(const Tensor& x, int axis, const Tensor& indices) {
  return reshape(take_rows(as_column(x), value_positions("gather", x, axis, indices)), indices.shape());
}

Tensor scatter_add(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  compute::require_one_device("scatter_add", {x, source});
  const Tensor rows = value_positions("scatter_add", x, axis, indices);
  Tensor used = source;
  for (int i = 0; i < x.dim(); ++i) {
    if (source.dim() != x.dim() || source.size(i) < indices.size(i)) {
      fail("scatter_add: a source of shape {} does not cover indices of shape {}", source.shape().str(),
           indices.shape().str());
    }
    if (source.size(i) > indices.size(i)) used = slice(used, i, 0, indices.size(i));
  }
  return added_to(x, reshape(sum_into_rows("scatter_add", as_column(used), rows, x.numel()), x.shape()));
}

Tensor one_hot(const Tensor& labels, int64_t classes) {
  if (classes < 1) fail("one_hot: there cannot be {} classes", classes);
  const Tensor column = unsqueeze(checked("one_hot", labels, classes), -1);
  return compute::map_as("one_hot", DType::kInt64, kernels::fn::Equal{}, {column, arange(classes, labels.device())});
}

}  // namespace lockstep
