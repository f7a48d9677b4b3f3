#include "lockstep/layers/fusable.hpp"

#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

Tensor Fusable::fuse(const Tensor& x, FusedOptions options) const {
  configure(options);
  const bool does_nothing = !options.norm && !options.residual.defined() && options.dropout == 0 &&
                            std::holds_alternative<kernels::fn::Identity>(options.activation);
  return does_nothing ? x : fused(x, options);
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options) {
  if (channels < 1) fail("BatchNorm cannot have {} channels", channels);
  norm_ = {.weight = add_parameter("weight", Tensor::full({channels}, 1)),
           .bias = add_parameter("bias", Tensor::zeros({channels})),
           .statistics = std::make_shared<RunningStatistics>(channels, options.momentum),
           .eps = options.eps};
  add_statistics(norm_.statistics);
}

BatchNorm::BatchNorm(std::shared_ptr<RunningStatistics> statistics) : norm_{.statistics = std::move(statistics)} {
  track_statistics(norm_.statistics);
}

Normalization BatchNorm::normalization() const {
  Normalization norm = norm_;
  norm.training = is_training();
  norm.collective = collective_.lock();
  return norm;
}

Tensor BatchNorm::fold_into(const Linear& next, const Tensor& x) const {
  return normalized_linear(x, normalization(), next.weight(), next.bias());
}

Dropout::Dropout(double probability)
    : probability_(probability), layer_(static_cast<uint32_t>(default_generator().bits())) {
  if (!(probability >= 0 && probability <= 1)) fail("dropout must be in [0, 1], not {}", probability);
}

void Dropout::configure(FusedOptions& options) const {
  options.dropout = is_training() ? probability_ : 0;
  options.dropout_layer = layer_;
}

}  // namespace lockstep::nn
