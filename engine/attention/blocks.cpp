#include <algorithm>

#include "lockstep/engine/attention/problem.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/product.hpp"
#include "lockstep/kernels/cells.hpp"
#include "lockstep/kernels/rows.hpp"

namespace lockstep::attention {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;
using compute::product_into;
using compute::transposed;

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

void apply_to_rows(const kernels::RowFunction& function, const Tensor& x, const Tensor& dy, const Tensor& out) {
  const int64_t keys = x.size(kKey);
  x.backend().along_rows({function, x.numel() / keys, keys, 1, x.elements(), dy.elements(), out.elements()});
}

void multiply_in_place(const Tensor& x, const Tensor& factors) {
  if (factors.defined()) compute::map_into("attention", x, fn::Multiply{}, {x, factors});
}

struct InBlocks : Problem {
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

}  // namespace

Tensor in_blocks(const Problem& problem) {
  const InBlocks blocks{problem};
  return autograd::record(blocks.forward(), {problem.q, problem.k, problem.v, problem.mask},
                          [blocks](const Tensor& dy, Gradients d) { blocks.backward(dy, d); });
}

}  // namespace lockstep::attention
