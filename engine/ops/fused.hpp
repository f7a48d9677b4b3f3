#pragma once

#include <optional>

#include "lockstep/engine/normalization.hpp"
#include "lockstep/engine/ops/window.hpp"
#include "lockstep/kernels/pointwise.hpp"

namespace lockstep {

struct FusedOptions {
  std::optional<Normalization> norm;
  Tensor residual;
  kernels::Activation activation;
  double dropout = 0;
  /// Tells this layer's masks from those of the others.
  uint32_t dropout_layer = 0;
  /// Applied to the residual before it is added, as in a ResNet's projection shortcut.
  std::optional<Normalization> residual_norm;
};

/// dropout(activation(norm(input) + residual)), with any of the four left out, in one pass after the statistics.
/// Backward recomputes the activation's input and the mask. For dropout, the first axis must be the batch.
Tensor fused(const Tensor& input, const FusedOptions& options);

/// max_pool(fused(input, options), kernel, pool). After a norm and a rectifier, only the pooled result is written.
Tensor fused_max_pool(const Tensor& input, const FusedOptions& options, const PerAxis& kernel,
                      const PoolOptions& pool = {});

}  // namespace lockstep
