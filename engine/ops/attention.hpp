#pragma once

#include <optional>

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

struct AttentionOptions {
  /// Broadcasts to (..., queries, keys). Of bool, it is true where a query may attend. Otherwise it is added to the
  /// scores. A query that may attend to nothing gives zeros.
  Tensor mask = {};
  /// Of the attention weights. The first axis must then be the batch, or a multiple of it with the samples outermost.
  double dropout = 0;
  /// Whether query i attends only to the keys up to i.
  bool is_causal = false;
  /// By default, one over the square root of a query's size.
  std::optional<double> scale = {};
  /// Tells this layer's dropout masks from those of the others.
  uint32_t dropout_layer = 0;
};

/// softmax(scale q k' + mask) v, for q (..., queries, size), k (..., keys, size) and v (..., keys, value size), whose
/// leading axes broadcast. The scores exist only a block at a time, and backward computes them again.
Tensor scaled_dot_product_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                    const AttentionOptions& options = {});

}  // namespace lockstep
