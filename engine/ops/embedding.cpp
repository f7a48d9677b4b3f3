#include "lockstep/engine/ops/embedding.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/indexing.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {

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
    const Tensor dw = d[0].buffer(), dy = compute::in_layout(gradient, Dims::iota(gradient.dim()), dw.dtype());
    const compute::Inverse inverse(from, count);
    compute::for_each_row(dw, kernels::SegmentSum{dy.elements(), dw.elements(), inverse.segments()});
    if (padding_index) dw.flat((*padding_index + count) % count * size, size).fill(0);
  });
}

}  // namespace lockstep
