#include "lockstep/engine/ops/embedding.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/indexing.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/patterns.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

/// Row r of `sums` is the sum of the rows of `dy` whose index is r.
void sum_by_index(const Tensor& sums, const Tensor& dy, const Tensor& indices) {
  const Tensor terms = compute::in_layout(dy, Dims::iota(dy.dim()), sums.dtype());
  const compute::Inverse inverse(indices, sums.size(0));
  compute::for_each_row(sums, kernels::SegmentSum{terms.elements(), sums.elements(), inverse.segments()});
}

/// One thread sums all the uses of a row, which for the four bases of DNA would leave a GPU idle. So there each run of
/// the indices has a table of its own, and the tables are then added up.
void write_gradient(const Tensor& dw, const Tensor& dy, const Tensor& indices) {
  const int64_t count = dw.size(0), run = std::max<int64_t>(256, 4 * count),
                runs = kernels::ceil_div(indices.numel(), run);
  if (!dw.device().is_cuda() || dw.numel() == 0 || runs <= 4) return sum_by_index(dw, dy, indices);
  const Tensor starts = Tensor::empty({runs, run}, dw.device(), DType::kInt32), rows = starts.flat(0, indices.numel());
  starts.copy_from((arange(runs, dw.device()) * count).view({runs, 1}, {1, 1}));
  compute::map_into("embedding", rows, kernels::fn::Position{static_cast<int32_t>(count), 1}, {rows, indices.flat()});
  const Tensor tables = Tensor::empty({runs * count, dw.size(1)}, dw.device());
  sum_by_index(tables, dy, rows);
  dw.copy_from(compute::sum_to(tables.view({runs, count, dw.size(1)}, {dw.numel(), dw.size(1), 1}), dw.shape()));
}

}  // namespace

Tensor embedding(const Tensor& weight, const Tensor& indices, std::optional<int64_t> padding_index) {
  const Tensor table = compute::dense_rows("embedding", weight);
  const Tensor from = compute::row_indices("embedding", indices, table, 0);
  const int64_t count = table.size(0), size = table.size(1);
  if (padding_index && (*padding_index < -count || *padding_index >= count)) {
    fail("embedding: shape {} has no row {} for padding", table.shape().str(), *padding_index);
  }
  const Tensor y = Tensor::empty(from.shape().joined({size}), table.device(), table.dtype());
  compute::for_each_row(y,
                        kernels::Gather{table.elements(), y.elements(), from.data<int32_t>(), count, 1, kernels::kNaN});
  return autograd::record(y, {table}, [=](const Tensor& gradient, autograd::Gradients d) {
    const Tensor dw = d[0].buffer();
    write_gradient(dw, gradient, from);
    if (padding_index) dw.flat((*padding_index + count) % count * size, size).fill(0);
  });
}

}  // namespace lockstep
