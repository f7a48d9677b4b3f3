// Ops that read or write where a tensor of indices says.

#include <algorithm>

#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

constexpr int64_t kLongestSort = 4096;

Dims inverse_of(const Dims& axes) {
  Dims inverse = axes;
  for (int position = 0; position < axes.size(); ++position) inverse[axes[position]] = position;
  return inverse;
}

/// NumPy's x[:, i, j] as one index into the rows of a matrix.
struct AdvancedIndex {
  AdvancedIndex(const Tensor& x, const std::vector<Tensor>& indices) {
    Dims indexed, others;
    for (int axis = 0; axis < x.dim(); ++axis) {
      (axis < std::ssize(indices) && indices[axis].defined() ? indexed : others).push_back(axis);
    }
    if (indexed.empty()) fail("it has no indices");
    for (const int64_t axis : indexed) add(indices[axis], x.size(axis));
    moved = permute(x, order = indexed.joined(others));
    rest = x.shape().pick(others);
    matrix = reshape(moved, {x.shape().pick(indexed).product(), rest.product()});
    // The indices' axes take the place of those that they index, if those are neighbours. Otherwise they come first.
    const int before = indexed.back() - indexed[0] + 1 == indexed.size() ? static_cast<int>(indexed[0]) : 0;
    const Dims all = Dims::iota(rows.dim() + rest.size());
    result_order = all.slice(rows.dim(), rows.dim() + before).joined(all.slice(0, rows.dim()));
    result_order = result_order.joined(all.slice(rows.dim() + before, all.size()));
  }

  /// One that is out of range stays so, and does not turn into another row's.
  void add(const Tensor& index, int64_t size) {
    if (index.dtype() == DType::kBool) fail("a mask as an index is supported only with one value to write");
    const Tensor own = where(lt(index, 0), index + size, index);
    rows = rows.defined() ? where(logical_and(ge(own, 0), lt(own, size)), rows * size + own, INT32_MIN) : own;
  }
  Tensor flat_rows() const { return reshape(rows, {rows.numel()}); }

  Dims order, result_order;
  Shape rest;
  Tensor moved, matrix, rows;
};

Tensor indexed(const Call& c) {
  const AdvancedIndex index(c.x(), c["indices"].tensors());
  const Tensor picked = index_select(index.matrix, 0, index.flat_rows());
  return permute(reshape(picked, index.rows.shape().joined(index.rest)), index.result_order);
}

/// Where several values go to one place, PyTorch keeps any one of them. This keeps their mean.
Tensor scatter(const Tensor& x, int axis, const Tensor& indices, const Tensor& source) {
  const Tensor zeros = Tensor::zeros(x.shape(), x.device());
  const Tensor counts = scatter_add(zeros, axis, indices, Tensor::full(indices.shape(), 1, x.device()));
  const Tensor sums = scatter_add(zeros, axis, indices, cast(source, DType::kFloat32));
  return where(counts, sums / clamp(counts, 1, kernels::kInfinity), x);
}

Tensor written(const Call& c) {
  const std::vector<Tensor> indices = c["indices"].tensors();
  const Tensor values = c.tensor("values");
  if (const Tensor& mask = indices.at(indices.size() - 1); mask.defined() && mask.dtype() == DType::kBool &&
                                                           values.numel() == 1 &&
                                                           std::ranges::count_if(indices, &Tensor::defined) == 1) {
    const int after = c.x().dim() - mask.dim() - static_cast<int>(indices.size() - 1);
    const Tensor value = reshape(values, {});
    return where(reshape(mask, mask.shape().joined(Shape::filled(after, 1))),
                 c.flag("accumulate") ? c.x() + value : value, c.x());
  }
  const AdvancedIndex index(c.x(), indices);
  const Shape by_row = {index.rows.numel(), index.rest.product()};
  const Tensor spread = expand(values, index.rows.shape().joined(index.rest).pick(index.result_order));
  const Tensor source = reshape(permute(spread, inverse_of(index.result_order)), by_row);
  const Tensor places = expand(unsqueeze(index.flat_rows(), 1), by_row);
  const Tensor result =
      c.flag("accumulate") ? scatter_add(index.matrix, 0, places, source) : scatter(index.matrix, 0, places, source);
  return permute(reshape(result, index.moved.shape()), inverse_of(index.order));
}

Tensor scattered(const Call& c) {
  const Tensor indices = c.tensor("index");
  return scatter(c.x(), c.axis(), indices,
                 c.has("src") ? c.tensor("src") : expand(c.operand("value", c.x()), indices.shape()));
}

Tensor added_at(const Call& c) {
  const Tensor source = c.tensor("source") * c.real("alpha");
  Shape line = Shape::filled(source.dim(), 1);
  line[c.axis()] = source.size(c.axis());
  return scatter_add(c.x(), c.axis(), expand(reshape(c.tensor("index"), line), source.shape()), source);
}

/// Each value's place is the count of those before it, so the work grows with the square of the length. NaN is the
/// greatest, and equal values keep their order.
std::vector<Tensor> sorted(const Call& c, bool descending, int64_t keep = INT64_MAX) {
  const Tensor x = transpose(c.x(), c.axis(), -1);
  if (x.size(-1) > kLongestSort) fail("it is supported for up to {} values, not {}", kLongestSort, x.size(-1));
  const Tensor keys = is_floating(x.dtype()) ? where(eq(x, x), x.detach(), kernels::kInfinity) : x;
  const Tensor own = unsqueeze(keys, -1), other = unsqueeze(keys, -2), numbers = arange(x.size(-1), c.device);
  const Tensor is_before =
      where(eq(other, own), lt(numbers, unsqueeze(numbers, 1)), descending ? gt(other, own) : lt(other, own));
  const Tensor places = cast(sum(is_before, {-1}), DType::kInt64);
  const Tensor order =
      scatter_add(Tensor::zeros(x.shape(), c.device), -1, places, expand(cast(numbers, DType::kFloat32), x.shape()));
  const Tensor indices = transpose(cast(slice(order, -1, 0, keep), DType::kInt64), c.axis(), -1);
  return {gather(c.x(), c.axis(), indices), indices};
}

Tensor embedded(const Call& c) {
  c.refuse("scale_grad_by_freq");
  const int64_t padding = c.integer("padding_idx");
  return embedding(c.x(), c.tensor("indices"), padding >= 0 ? std::optional(padding) : std::nullopt);
}

}  // namespace

Rows indexing_rows() {
  using enum Kind;
  return {
      {"index _unsafe_index", "self indices", indexed, kPlain, "indices"},
      {"index_put", "self indices values accumulate", written, kPlain, "indices"},
      {"index_select", "self dim index",
       [](const Call& c) {
         return index_select(c.x(), c.axis(), reshape(c.tensor("index"), {c.tensor("index").numel()}));
       },
       kPlain, "dim"},
      {"index_add", "self dim index source alpha=1", added_at, kPlain, "dim"},
      {"gather", "self dim index sparse_grad", [](const Call& c) { return gather(c.x(), c.axis(), c.tensor("index")); },
       kPlain, "dim"},
      {"scatter", "self dim index src value", scattered, kPlain, "dim"},
      {"scatter_add", "self dim index src",
       [](const Call& c) { return scatter_add(c.x(), c.axis(), c.tensor("index"), c.tensor("src")); }, kPlain, "dim"},
      {"embedding", "weight indices padding_idx=-1 scale_grad_by_freq sparse", embedded, kPlain, "0"},
      {"one_hot", "self num_classes=-1", [](const Call& c) { return one_hot(c.x(), c.integer("num_classes")); }},
      {"sort", "self stable dim=-1 descending", [](const Call& c) { return sorted(c, c.flag("descending")); }, kPlain,
       "dim"},
      {"argsort", "self stable dim=-1 descending", [](const Call& c) { return sorted(c, c.flag("descending"))[1]; },
       kPlain, "dim"},
      {"topk", "self k dim=-1 largest=1 sorted",
       [](const Call& c) { return sorted(c, c.flag("largest"), c.integer("k")); }, kPlain, "dim"},
  };
}

}  // namespace lockstep::importer
