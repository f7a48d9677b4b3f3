// Ops that draw random numbers. A sample's are keyed by its place in the global batch, on whichever axis it lies, and
// numbers that belong to no sample are the same on all ranks.

#include <algorithm>
#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"

namespace lockstep::importer {
namespace {

using Draw = Tensor (*)(const Shape&, Device, uint32_t, bool);

Tensor drawn(const Call& c, Draw draw, Shape shape) {
  const std::optional<int> axis = c.result().batch_axis();
  if (!axis) return draw(shape, c.device, c.node.key, false);
  std::swap(shape[0], shape[*axis]);
  return transpose(draw(shape, c.device, c.node.key, true), 0, *axis);
}

Tensor drawn(const Call& c, Draw draw) { return drawn(c, draw, c.has("size") ? c.dims("size") : c.x().shape()); }

Tensor masked(const Call& c, const Shape& mask) {
  const double p = c.real("p");
  return c.x() * cast(where(lt(drawn(c, step_uniform, mask), p), 0.0, 1 / (1 - p)), c.x().dtype());
}

Tensor dropout(const Call& c) {
  const std::optional<int> axis = c.result().batch_axis();
  if (!axis) return masked(c, c.x().shape());
  // The mask follows the order in memory, so that must not depend on how many samples a rank has.
  const Tensor x = *axis == 0 ? c.x() : transpose(c.x(), 0, *axis);
  const Tensor y = fused(c.node.channels_last ? channels_last(x) : contiguous(x),
                         {.activation = c.node.activation, .dropout = c.real("p"), .dropout_layer = c.node.key});
  return *axis == 0 ? y : transpose(y, 0, *axis);
}

Tensor channel_dropout(const Call& c) {
  Shape mask = c.x().shape();
  std::fill(mask.begin() + std::min(mask.size(), 2), mask.end(), 1);
  return masked(c, mask);
}

/// For SELU: dropped values take its limit, and all are then brought back to their mean and variance.
Tensor alpha_dropout(const Call& c) {
  constexpr double kLimit = -1.7580993408473766;
  const double p = c.real("p"), scale = p < 1 ? 1 / std::sqrt((1 - p) * (1 + p * kLimit * kLimit)) : 0;
  return affine(where(lt(drawn(c, step_uniform), p), kLimit, c.x()), scale, -scale * p * kLimit);
}

Tensor bernoulli(const Call& c) { return lt(drawn(c, step_uniform), c.has("p") ? c["p"].operand() : c.x()); }

}  // namespace

Rows random_rows() {
  constexpr Kind kKind = Kind::kRandom;
  return {
      {"dropout", "self p train", dropout, kKind},
      {"feature_dropout", "self p train", channel_dropout, kKind},
      {"alpha_dropout", "self p train", alpha_dropout, kKind},
      {"bernoulli", "self p", bernoulli, kKind},
      {"rand rand_like uniform", "self size from=0 to=1",
       [](const Call& c) { return affine(drawn(c, step_uniform), c.real("to") - c.real("from"), c.real("from")); },
       kKind},
      {"randn randn_like normal.default", "self size mean=0 std=1",
       [](const Call& c) { return affine(drawn(c, step_normal), c.real("std"), c.real("mean")); }, kKind},
      {"exponential", "self lambd=1", [](const Call& c) { return log1p(-drawn(c, step_uniform)) / -c.real("lambd"); },
       kKind},
  };
}

}  // namespace lockstep::importer
