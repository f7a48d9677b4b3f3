#include "lockstep/layers/norms.hpp"

#include "lockstep/engine/ops/norms.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

SampleNorm::SampleNorm(const Shape& shape, double eps, bool has_weight, bool has_bias) : shape_(shape), eps_(eps) {
  if (shape.empty() || shape.product() < 1) fail("a norm cannot have shape {}", shape.str());
  if (has_weight) weight_ = add_parameter("weight", Tensor::full(shape, 1));
  if (has_bias) bias_ = add_parameter("bias", Tensor::zeros(shape));
}

Tensor LayerNorm::forward(const Tensor& x) { return layer_norm(x, shape_, weight_, bias_, eps_); }

Tensor RMSNorm::forward(const Tensor& x) { return rms_norm(x, shape_, weight_, eps_); }

GroupNorm::GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options)
    : SampleNorm({channels}, options.eps, options.affine, options.affine), groups_(groups) {
  if (groups < 1 || channels % groups != 0) fail("GroupNorm cannot split {} channels into {} groups", channels, groups);
}

Tensor GroupNorm::forward(const Tensor& x) { return group_norm(x, groups_, weight_, bias_, eps_); }

Tensor InstanceNorm::forward(const Tensor& x) { return instance_norm(x, weight_, bias_, eps_); }

}  // namespace lockstep::nn
