#include "lockstep/engine/ops/attention.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/dropout_key.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/product.hpp"
#include "lockstep/kernels/cells.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/rows.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;
using compute::product_into;
using compute::transposed;

// Within this file, every tensor has four axes: those of the scores, or the first two and then others.
enum Axis { kSample, kHead, kQuery, kKey };
enum Input { kQ, kK, kV, kMask };

/// A box of the scores, from the first key on. It has several samples only if it has all of their heads.
struct Block {
  Dims first;
  Shape shape;

  int64_t rows() const { return shape.slice(0, kKey).product(); }
  Tensor of_queries(const Tensor& x) const { return part(x, first[kQuery], shape[kQuery], x.size(3)); }
  Tensor of_keys(const Tensor& x) const { return part(x, 0, shape[kKey], x.size(3)); }
  Tensor of_mask(const Tensor& x) const { return part(x, first[kQuery], shape[kQuery], shape[kKey]); }

 private:
  /// Axes of size one broadcast.
  Tensor part(const Tensor& x, int64_t first_row, int64_t row_count, int64_t columns) const {
    const Dims starts{first[kSample], first[kHead], first_row, 0};
    Shape sizes{shape[kSample], shape[kHead], row_count, columns};
    int64_t offset = 0;
    for (int axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = std::min(sizes[axis], x.shape()[axis]);
      if (x.shape()[axis] > 1) offset += starts[axis] * x.strides()[axis];
    }
    return x.view(sizes, x.strides(), offset);
  }
};

/// A block is to stay in the CPU's cache, and to fill a GPU.
Shape block_shape(const Shape& scores, Device device, bool is_causal) {
  constexpr int64_t kForGpu = 1 << 25, kForThread = 1 << 16, kLeastQueries = 128;
  const int64_t keys = kernels::round_up(scores[kKey], 32), fitting = (device.is_cuda() ? kForGpu : kForThread) / keys;
  const int64_t most = is_causal && !device.is_cuda() ? kLeastQueries : std::max(fitting, kLeastQueries);
  // Only the split of the queries affects the results, so that alone must not depend on the threads.
  const int64_t queries = kernels::ceil_div(scores[kQuery], kernels::ceil_div(scores[kQuery], most));
  const int64_t matrices = std::max<int64_t>(fitting / queries, 1) * (device.is_cuda() ? 1 : cpu_threads());
  return {std::clamp<int64_t>(matrices / scores[kHead], 1, scores[kSample]), std::min(matrices, scores[kHead]), queries,
          scores[kKey]};
}

/// Laid out so that joining the heads needs no copy. The samples lie inside the positions if those of `like` do.
Tensor empty_heads(const Shape& shape, const Tensor& like, DType dtype) {
  const bool inside =
      like.size(kSample) > 1 && like.strides()[kSample] > 0 && like.strides()[kSample] < like.strides()[kQuery];
  return Tensor::empty(shape, {inside ? kQuery : kSample, inside ? kSample : kQuery, kHead, kKey}, like.device(),
                       dtype);
}

void apply_to_rows(const kernels::RowFunction& function, const Tensor& x, const Tensor& dy, const Tensor& out) {
  const int64_t keys = x.size(kKey);
  x.backend().along_rows({function, x.numel() / keys, keys, 1, x.elements(), dy.elements(), out.elements()});
}

void multiply_in_place(const Tensor& x, const Tensor& factors) {
  if (factors.defined()) compute::map_into("attention", x, fn::Multiply{}, {x, factors});
}

struct Attention {
  Tensor q, k, v, mask;
  double scale;
  bool is_causal;
  DropoutKey dropout;
  Precision precision;

  Shape scores_shape() const { return q.shape().slice(0, kKey).joined({k.size(2)}); }

  template <class Visit>
  void for_each_block(const Visit& visit) const {
    const Shape all = scores_shape();
    if (all.product() == 0) return;
    const Shape most = block_shape(all, q.device(), is_causal);
    for (int64_t sample = 0; sample < all[kSample]; sample += most[kSample]) {
      for (int64_t head = 0; head < all[kHead]; head += most[kHead]) {
        for (int64_t query = 0; query < all[kQuery]; query += most[kQuery]) {
          Block block{{sample, head, query, 0}, most};
          for (const Axis axis : {kSample, kHead, kQuery})
            block.shape[axis] = std::min(most[axis], all[axis] - block.first[axis]);
          if (is_causal) block.shape[kKey] = std::min(all[kKey], query + block.shape[kQuery]);
          visit(block);
        }
      }
    }
  }

  /// Before dropout.
  Tensor weights_of(const Block& block) const {
    Tensor scores = Tensor::empty(block.shape, q.device());
    if (mask.defined() && mask.dtype() == DType::kBool) {  // The logarithm is zero, or minus infinity.
      scores.copy_from(compute::map("attention", fn::Log{}, {block.of_mask(mask)}));
    } else if (mask.defined()) {
      scores.copy_from(block.of_mask(mask));
    }
    product_into(scores, block.of_queries(q), transposed(block.of_keys(k)), {precision, {}, scale, mask.defined()});
    const int64_t passed = block.first[kQuery], keys = block.shape[kKey];
    if (is_causal && keys > passed) {
      q.backend().for_each_cell(
          {block.rows(), keys - passed, kernels::HideLaterKeys{scores.data() + passed, block.shape[kQuery], keys}});
    }
    apply_to_rows(kernels::row::Softmax{.allows_empty = true}, scores, {}, scores);
    return scores;
  }

  /// Undefined without dropout.
  Tensor factors_of(const Block& block) const {
    if (!dropout.mask) return {};
    constexpr int64_t kDraws = kernels::DropoutMask::kDraws;
    const int64_t columns = kernels::ceil_div(k.size(2), kDraws), queries = block.shape[kQuery];
    const Tensor factors = Tensor::empty(block.shape.slice(0, kKey).joined({columns * kDraws}), q.device());
    const int64_t first =
        (block.first[kSample] * q.size(kHead) + block.first[kHead]) * q.size(kQuery) + block.first[kQuery];
    q.backend().for_each_cell(
        {block.rows(), columns,
         kernels::DrawFactors{dropout.mask, factors.data(), first, columns, queries, q.size(kQuery)}});
    return factors.view(block.shape, factors.strides());
  }

  Tensor forward() const {
    Tensor out = empty_heads(q.shape().slice(0, kKey).joined({v.size(3)}), q, q.dtype());
    if (k.size(2) == 0) out.fill(0);
    for_each_block([&](const Block& block) {
      const Tensor weights = weights_of(block);
      multiply_in_place(weights, factors_of(block));
      product_into(block.of_queries(out), weights, block.of_keys(v), {precision});
    });
    return out;
  }

  void backward(const Tensor& dy, Gradients d) const {
    // Unless one block has all that there is to a key's gradient, the blocks add theirs up.
    const Shape all = scores_shape();
    const bool adds = all.product() == 0 || is_causal || block_shape(all, q.device(), is_causal)[kQuery] < all[kQuery];
    const auto gradient = [&](Input input, const Tensor& x, bool is_sum) {
      if (!d[input]) return Tensor();
      const DType dtype = is_sum ? DType::kFloat32 : x.dtype();
      Tensor result = input == kMask ? Tensor::empty(x.shape(), x.device()) : empty_heads(x.shape(), x, dtype);
      if (is_sum) result.fill(0);
      d[input].set(result);
      return result;
    };
    const Tensor dq = gradient(kQ, q, all[kKey] == 0), dk = gradient(kK, k, adds), dv = gradient(kV, v, adds);
    const Tensor dmask = gradient(kMask, mask, true);
    for_each_block([&](const Block& block) {
      const Tensor weights = weights_of(block), factors = factors_of(block), own_dy = block.of_queries(dy);
      const Tensor slopes = Tensor::empty(block.shape, q.device());
      product_into(slopes, own_dy, transposed(block.of_keys(v)), {precision});
      multiply_in_place(slopes, factors);
      apply_to_rows(kernels::row::SoftmaxBackward{}, weights, slopes, slopes);
      multiply_in_place(weights, factors);
      if (d[kV]) product_into(block.of_keys(dv), transposed(weights), own_dy, {precision, {}, 1, adds});
      const Tensor stored = compute::in_layout(slopes, Dims::iota(4), q.dtype());
      if (d[kQ]) product_into(block.of_queries(dq), stored, block.of_keys(k), {precision, {}, scale});
      if (d[kK]) product_into(block.of_keys(dk), transposed(stored), block.of_queries(q), {precision, {}, scale, adds});
      if (!d[kMask]) return;
      const Tensor total = block.of_mask(dmask);
      compute::map_into("attention", total, fn::Add{}, {total, compute::sum_to(slopes, total.shape())});
    });
  }
};

bool fits_one_kernel(const Attention& attention) {
  const auto& [q, k, v, mask] = std::tie(attention.q, attention.k, attention.v, attention.mask);
  const auto fits = [](const Tensor& x) {
    return x.numel() > 0 && x.size(2) < 1 << 30 && x.size(3) % kernels::Heads::kPiece == 0 &&
           x.size(3) <= x.backend().widest_heads();
  };
  return size_of(q.dtype()) == 2 && fits(q) && fits(k) && fits(v) && !(mask.defined() && mask.requires_grad());
}

/// `x`, or a copy that kernels::Heads can describe.
Tensor in_pieces(const Tensor& x, DType dtype) {
  constexpr int64_t kPiece = kernels::Heads::kPiece;
  const auto address = reinterpret_cast<std::uintptr_t>(x.elements().data);
  const Dims& strides = x.strides();
  if (x.dtype() == dtype && strides[3] == 1 && (strides[0] | strides[1] | strides[2]) % kPiece == 0 &&
      address % (kPiece * size_of(dtype)) == 0) {
    return x;
  }
  Tensor copy = empty_heads(x.shape(), x, dtype);
  copy.copy_from(x);
  return copy;
}

/// What the mask repeats is converted only once.
Tensor bool_or_float32(const Tensor& mask) {
  if (!mask.defined() || mask.dtype() == DType::kBool) return mask;
  Shape distinct = mask.shape();
  for (int axis = 0; axis < mask.dim(); ++axis) {
    if (mask.strides()[axis] == 0) distinct[axis] = 1;
  }
  return cast(mask.view(distinct, mask.strides()), DType::kFloat32);
}

kernels::Heads heads_of(const Tensor& x) {
  return {
      x.elements(),  static_cast<int32_t>(x.size(2)), static_cast<int32_t>(x.size(3)), x.strides()[0], x.strides()[1],
      x.strides()[2]};
}

Tensor in_one_kernel(const Attention& given) {
  const DType dtype = given.q.dtype();
  const Tensor q = in_pieces(given.q, dtype), k = in_pieces(given.k, dtype), v = in_pieces(given.v, dtype);
  const Shape queries = q.shape().slice(0, kKey);
  const Tensor out = empty_heads(queries.joined({v.size(3)}), q, dtype);
  const Tensor summaries = Tensor::empty(queries.joined({sizeof(kernels::QuerySummary) / sizeof(float)}), q.device());
  const Tensor mask = bool_or_float32(given.mask);
  const Dims steps = mask.defined() ? broadcast_strides("attention", mask.shape(), mask.strides(), given.scores_shape())
                                    : Dims::filled(4, 0);
  const kernels::Attention problem{.samples = q.size(kSample),
                                   .heads = q.size(kHead),
                                   .q = heads_of(q),
                                   .k = heads_of(k),
                                   .v = heads_of(v),
                                   .out = heads_of(out),
                                   .mask = mask.elements(),
                                   .mask_strides = {steps[0], steps[1], steps[2], steps[3]},
                                   .scale = static_cast<float>(given.scale),
                                   .is_causal = given.is_causal,
                                   .dropout = given.dropout.mask,
                                   .summaries = summaries.data<kernels::QuerySummary>()};
  q.backend().attend(problem);
  const std::array held = {q, k, v, out, summaries, mask, given.dropout.words};
  return autograd::record(out, {given.q, given.k, given.v}, [=](const Tensor& gradient, Gradients d) {
    const auto give = [&](Input input) {
      Tensor result = empty_heads(held[input].shape(), held[input], dtype);
      d[input].set(result);
      return heads_of(result);
    };
    const Tensor dy = in_pieces(gradient, dtype);
    kernels::Attention backward = problem;
    std::tie(backward.dy, backward.dq, backward.dk, backward.dv) =
        std::tuple(heads_of(dy), give(kQ), give(kK), give(kV));
    dy.backend().attend(backward);
  });
}

Tensor in_blocks(const Attention& attention) {
  return autograd::record(attention.forward(), {attention.q, attention.k, attention.v, attention.mask},
                          [attention](const Tensor& dy, Gradients d) { attention.backward(dy, d); });
}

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
  const Attention attention{
      .q = queries,
      .k = prepare(k),
      .v = prepare(v),
      .mask = mask_with_four_axes(options.mask, batch.joined({q.size(-2), k.size(-2)})),
      .scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(std::max<int64_t>(q.size(-1), 1)))),
      .is_causal = options.is_causal,
      .dropout = DropoutKey(queries.shape().slice(0, kKey), q.device(), options.dropout, options.dropout_layer),
      .precision = precision};
  const Tensor out = fits_one_kernel(attention) ? in_one_kernel(attention) : in_blocks(attention);
  return reshape(out, batch.joined({q.size(-2), v.size(-1)}));
}

}  // namespace lockstep
