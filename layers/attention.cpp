#include "lockstep/layers/attention.hpp"

#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {
namespace {

Tensor xavier_uniform(int64_t rows, int64_t columns) {
  const double bound = std::sqrt(6 / static_cast<double>(rows + columns));
  return random_uniform({rows, columns}, -bound, bound);
}

std::vector<Tensor> thirds(const Tensor& x, int axis) {
  if (!x.defined()) return {x, x, x};
  return split(x, std::vector<int64_t>(3, x.size(axis) / 3), axis);
}

Tensor additive(const Tensor& mask) {
  if (is_floating(mask.dtype())) return mask;
  return where(mask, Tensor::full({}, -kernels::kInfinity, mask.device()), 0.0);
}

}  // namespace

Embedding::Embedding(int64_t count, int64_t size, const EmbeddingOptions& options)
    : padding_index_(options.padding_idx) {
  const int64_t padding = padding_index_.value_or(0);
  if (count < 1 || size < 1) fail("an embedding cannot have {} rows of size {}", count, size);
  if (padding < -count || padding >= count) fail("an embedding of {} rows has no row {} for padding", count, padding);
  const Tensor values = random_normal({count, size});
  if (padding_index_) values.flat((padding + count) % count * size, size).fill(0);
  weight_ = add_parameter("weight", values);
}

Tensor Embedding::forward(const Tensor& indices) { return embedding(weight_, indices, padding_index_); }

MultiheadAttention::MultiheadAttention(int64_t size, int64_t heads, const MultiheadAttentionOptions& options)
    : size_(size), heads_(heads), options_(options), dropout_layer_(static_cast<uint32_t>(default_generator().bits())) {
  if (size < 1 || heads < 1 || size % heads != 0)
    fail("attention cannot split a size of {} into {} heads", size, heads);
  const int64_t key_size = options.kdim.value_or(size), value_size = options.vdim.value_or(size);
  if (key_size == size && value_size == size) {
    weights_ = {add_parameter("in_proj_weight", xavier_uniform(3 * size, size))};
  } else {
    weights_ = {add_parameter("q_proj_weight", xavier_uniform(size, size)),
                add_parameter("k_proj_weight", xavier_uniform(size, key_size)),
                add_parameter("v_proj_weight", xavier_uniform(size, value_size))};
  }
  if (options.bias) bias_ = add_parameter("in_proj_bias", Tensor::zeros({3 * size}));
  out_ = &add("out_proj", Linear(size, size, {.bias = options.bias}));
  if (options.bias) out_->bias().fill(0);
}

std::vector<Tensor> MultiheadAttention::project(const std::array<Tensor, 3>& inputs) const {
  const bool packed = weights_.size() == 1;
  if (packed && inputs[0].is_same(inputs[1]) && inputs[0].is_same(inputs[2])) {
    return thirds(linear(inputs[0], weights_[0], bias_), -1);
  }
  const std::vector<Tensor> weights = packed ? thirds(weights_[0], 0) : weights_, biases = thirds(bias_, 0);
  return {linear(inputs[0], weights[0], biases[0]), linear(inputs[1], weights[1], biases[1]),
          linear(inputs[2], weights[2], biases[2])};
}

Tensor MultiheadAttention::joined_mask(const AttentionMasks& masks, int64_t batch, int64_t queries,
                                       int64_t keys) const {
  Tensor mask = masks.attn_mask;
  if (mask.defined()) {
    if (mask.shape() != Shape{queries, keys} && mask.shape() != Shape{batch * heads_, queries, keys}) {
      fail("attention: `attn_mask` of shape {} does not fit {} samples of {} heads, {} queries and {} keys",
           mask.shape().str(), batch, heads_, queries, keys);
    }
    mask = additive(mask.dim() == 2 ? mask : reshape(mask, {batch, heads_, queries, keys}));
  }
  if (!masks.key_padding_mask.defined()) return mask;
  if (masks.key_padding_mask.shape() != Shape{batch, keys}) {
    fail("attention: `key_padding_mask` of shape {} does not fit {} samples of {} keys",
         masks.key_padding_mask.shape().str(), batch, keys);
  }
  const Tensor padding = additive(reshape(masks.key_padding_mask, {batch, 1, 1, keys}));
  return mask.defined() ? mask + padding : padding;
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) {
  const int batch_axis = options_.batch_first ? 0 : 1, length_axis = 1 - batch_axis;
  for (const Tensor& x : {query, key, value}) {
    if (x.dim() != 3 || x.size(batch_axis) != query.size(batch_axis)) {
      fail("attention: shapes {}, {} and {} are not sequences with the batch on axis {}", query.shape().str(),
           key.shape().str(), value.shape().str(), batch_axis);
    }
  }
  std::vector<Tensor> parts = project({query, key, value});
  for (Tensor& x : parts) {
    x = permute(reshape(x, {x.size(0), x.size(1), heads_, size_ / heads_}), {batch_axis, 2, length_axis, 3});
  }
  const Tensor heads = scaled_dot_product_attention(
      parts[0], parts[1], parts[2],
      {.mask = joined_mask(masks, query.size(batch_axis), query.size(length_axis), key.size(length_axis)),
       .dropout = is_training() ? options_.dropout : 0,
       .is_causal = masks.is_causal,
       .dropout_layer = dropout_layer_});
  const Tensor out = (*out_)(flatten(transpose(heads, 1, 2), 2));
  return options_.batch_first ? out : transpose(out, 0, 1);
}

}  // namespace lockstep::nn
