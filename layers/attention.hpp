#pragma once

#include <array>
#include <optional>

#include "lockstep/layers/linear.hpp"

namespace lockstep::nn {

struct EmbeddingOptions {
  /// This row starts as zeros, and gets no gradient.
  std::optional<int64_t> padding_idx = {};
};

class Embedding : public Module {
 public:
  Embedding(int64_t count, int64_t size, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& indices) override;
  bool is_static() const override { return true; }
  const Tensor& weight() const { return weight_; }

 private:
  Tensor weight_;
  std::optional<int64_t> padding_index_;
};

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  /// The sizes of a key and of a value, if they differ from a query's.
  std::optional<int64_t> kdim = {}, vdim = {};
  bool batch_first = false;
};

/// As in PyTorch's layer, and unlike its function, a mask of bool is true where a query may not attend. A floating one
/// is added to the scores.
struct AttentionMasks {
  Tensor key_padding_mask = {};  ///< (batch, keys)
  Tensor attn_mask = {};         ///< (queries, keys), or (batch * heads, queries, keys)
  bool is_causal = false;        ///< Needs no `attn_mask`.
};

/// On (length, batch, size), or (batch, length, size) with `batch_first`. It does not give the attention weights.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(int64_t size, int64_t heads, const MultiheadAttentionOptions& options = {});

  /// Self-attention.
  Tensor forward(const Tensor& x) override { return (*this)(x, x, x); }
  using Module::operator();
  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value, const AttentionMasks& masks = {});
  bool is_static() const override { return true; }

 private:
  /// The queries, keys and values, each with all heads along its last axis.
  std::vector<Tensor> project(const std::array<Tensor, 3>& inputs) const;
  Tensor joined_mask(const AttentionMasks& masks, int64_t batch, int64_t queries, int64_t keys) const;

  int64_t size_, heads_;
  MultiheadAttentionOptions options_;
  uint32_t dropout_layer_;
  std::vector<Tensor> weights_;  ///< One for all three projections if they have one size, and otherwise three.
  Tensor bias_;
  Linear* out_;
};

}  // namespace lockstep::nn
