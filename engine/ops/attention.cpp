#include "lockstep/engine/ops/attention.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/engine/attention/problem.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

Shape leading(const Tensor& x) { return x.shape().slice(0, x.dim() - 2); }

/// The leading axes become two: the first, and all the others.
Tensor with_four_axes(const Tensor& x, const Shape& batch) {
  const Shape matrix{x.size(-2), x.size(-1)};
  const Shape two = batch.empty() ? Shape{1, 1} : Shape{batch[0], batch.slice(1, batch.size()).product()};
  return reshape(expand(x, batch.joined(matrix)), two.joined(matrix));
}

/// It stays broadcast wherever it can, and so does its gradient.
Tensor mask_with_four_axes(const Tensor& mask, const Shape& scores) {
  if (!mask.defined()) return mask;
  if (!is_floating(mask.dtype()) && mask.dtype() != DType::kBool) {
    fail("attention: a mask must be bool or floating, not {}", name_of(mask.dtype()));
  }
  broadcast_strides("attention's mask", mask.shape(), mask.strides(), scores);
  const Tensor padded = reshape(mask, Dims::filled(scores.size() - mask.dim(), 1).joined(mask.shape()));
  Shape batch = leading(padded);
  if (!batch.empty() && batch.slice(1, batch.size()).product() != 1) {
    batch = batch.slice(0, 1).joined(scores.slice(1, batch.size()));
  }
  return with_four_axes(padded, batch);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                    const AttentionOptions& options) {
  compute::require_one_device("attention", {q, k, v, options.mask});
  if (std::min({q.dim(), k.dim(), v.dim()}) < 2 || q.size(-1) != k.size(-1) || k.size(-2) != v.size(-2)) {
    fail("attention: queries of shape {}, keys of shape {} and values of shape {} do not fit", q.shape().str(),
         k.shape().str(), v.shape().str());
  }
  const Shape batch = broadcast_shape("attention", broadcast_shape("attention", leading(q), leading(k)), leading(v));
  const Precision precision = Autocast::on(q.device());
  const auto prepare = [&](const Tensor& x) { return with_four_axes(cast(x, storage_type(precision)), batch); };
  const Tensor queries = prepare(q);
  const attention::Problem problem{
      .q = queries,
      .k = prepare(k),
      .v = prepare(v),
      .mask = mask_with_four_axes(options.mask, batch.joined({q.size(-2), k.size(-2)})),
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(q.size(-1), 1)))),
      .is_causal = options.is_causal,
      .dropout =
          DropoutKey(queries.shape().slice(0, attention::kKey), q.device(), options.dropout, options.dropout_layer),
      .precision = precision};
  const Tensor out = fits_one_kernel(problem) ? in_one_kernel(problem) : in_blocks(problem);
  return reshape(out, batch.joined({q.size(-2), v.size(-1)}));
}

}  // namespace lockstep
