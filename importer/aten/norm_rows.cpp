// Normalisations.

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/fusable.hpp"

namespace lockstep::importer {
namespace {

/// Statistics that are only read.
std::shared_ptr<RunningStatistics> fixed_statistics(const Call& c) {
  auto statistics = std::make_shared<RunningStatistics>(0, 0);
  const Shape channels = {c.x().size(1)};
  statistics->mean = c.has("running_mean") ? c.tensor("running_mean") : Tensor::zeros(channels, c.device);
  statistics->variance = c.has("running_var") ? c.tensor("running_var") : Tensor::full(channels, 1, c.device);
  return statistics;
}

Tensor each_row(const Call& c) {
  const auto norm = c.node.feeds_products ? layer_norm_for_products : layer_norm;
  return norm(c.x(), c.dims("normalized_shape"), c.tensor("weight"), c.tensor("bias"), c.real("eps"));
}

Tensor each_instance(const Call& c) {
  if (c.has("running_mean")) fail("running statistics are not supported; set track_running_stats=False");
  return instance_norm(c.x(), c.tensor("weight"), c.tensor("bias"), c.real("eps"));
}

Tensor weight_norm(const Call& c) {
  Dims others;
  for (int axis = 0; axis < c.x().dim(); ++axis) {
    if (axis != c.integer("dim")) others.push_back(axis);
  }
  return c.x() * (c.tensor("g") / vector_norm(c.x(), 2, others, true));
}

Tensor cosine(const Call& c) {
  const Dims axes = c.dims("dim");
  const auto unit = [&](const Tensor& x) {
    return x / clamp(vector_norm(x, 2, axes, true), c.real("eps"), kernels::kInfinity);
  };
  return sum(unit(c.x()) * unit(c.tensor("x2")), axes);
}

}  // namespace

FusedOptions stages_of(const Call& c) {
  FusedOptions options{.norm = Normalization{}};
  if (c.node.norm != nullptr) c.node.norm->configure(options);
  Normalization& norm = *options.norm;
  const auto dense = [&](const char* name) {
    return c.has(name) ? to_layout(c.tensor(name), {0}, DType::kFloat32) : Tensor();
  };
  norm.weight = dense("weight");
  norm.bias = dense("bias");
  norm.eps = c.real("eps");
  norm.training = c.flag("training") && (norm.training || !c.has("running_mean"));
  if (!norm.statistics) norm.statistics = fixed_statistics(c);
  options.residual = c.tensor("residual");
  options.activation = c.node.activation;
  options.dropout = c.real("p");
  options.dropout_layer = c.node.key;
  if (c.node.inner) options.residual_norm = stages_of(c.inner()).norm;
  return options;
}

Rows norm_rows() {
  using enum Kind;
  return {
      {"batch_norm", "self weight bias running_mean running_var training momentum eps residual p=0",
       [](const Call& c) { return fused(c.x(), stages_of(c)); }, kSpatial},
      {"instance_norm", "self weight bias running_mean running_var use_input_stats momentum eps", each_instance,
       kSpatial, "1"},
      {"group_norm", "self num_groups weight bias eps=1e-5",
       [](const Call& c) {
         return group_norm(c.x(), c.integer("num_groups"), c.tensor("weight"), c.tensor("bias"), c.real("eps"));
       },
       kSpatial, "1"},
      {"layer_norm", "self normalized_shape weight bias eps=1e-5", each_row},
      {"rms_norm", "self normalized_shape weight eps=1.1920929e-7",
       [](const Call& c) { return rms_norm(c.x(), c.dims("normalized_shape"), c.tensor("weight"), c.real("eps")); }},
      {"softmax _softmax special_softmax", "self dim half_to_float",
       [](const Call& c) { return softmax(c.x(), c.axis()); }, kPlain, "dim"},
      {"log_softmax _log_softmax special_log_softmax", "self dim half_to_float",
       [](const Call& c) { return log_softmax(c.x(), c.axis()); }, kPlain, "dim"},
      {"_weight_norm", "v g dim=0", weight_norm},
      {"cosine_similarity", "x1 x2 dim=1 eps=1e-8", cosine},
  };
}

}  // namespace lockstep::importer
