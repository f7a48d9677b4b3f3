#include "lockstep/engine/product.hpp"

#include <optional>

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"

namespace lockstep::compute {
namespace {

using kernels::MatrixLayout;

/// The leading axes of a product, as the two that the back ends take.
struct Batches {
  Shape shape;
  int64_t groups, batch;

  /// Nothing if the libraries cannot take these matrices where they lie.
  std::optional<MatrixLayout> layout_of(const Tensor& x) const {
    const Shape full = shape.joined({x.size(-2), x.size(-1)}), sizes{groups, batch, x.size(-2), x.size(-1)};
    const auto strides = reshaped_strides(full, broadcast_strides("matmul", x.shape(), x.strides(), full), sizes);
    if (!strides) return std::nullopt;
    const auto stride = [&](int axis, int64_t if_single) { return sizes[axis] == 1 ? if_single : (*strides)[axis]; };
    for (const auto& [inner, outer] : {std::pair(3, 2), std::pair(2, 3)}) {
      const MatrixLayout layout{inner == 2, stride(outer, sizes[inner]), stride(1, 0), stride(0, 0)};
      if (stride(inner, 1) == 1 && layout.row_stride >= sizes[inner]) return layout;
    }
    return std::nullopt;
  }

  /// `x`, or else a copy that has a layout.
  Tensor usable(const Tensor& x) const {
    if (layout_of(x)) return x;
    const Shape full = shape.joined({x.size(-2), x.size(-1)});
    Tensor dense = in_layout(x, Dims::iota(x.dim()), x.dtype());
    if (layout_of(dense)) return dense;
    return in_layout(x.view(full, broadcast_strides("matmul", x.shape(), x.strides(), full)), Dims::iota(full.size()),
                     x.dtype());
  }
};

/// The way to split the leading axes that copies least.
Batches best_batches(const Tensor& out, const Tensor& a, const Tensor& b) {
  constexpr int64_t kMostLaunches = 2;  // On a GPU each group is one, which soon costs more than the copies.
  const Shape shape = out.shape().slice(0, out.dim() - 2);
  Batches best{shape, 1, shape.product()};
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int split = 0; split < shape.size() && least > 0; ++split) {
    const Batches batches{shape, shape.slice(0, split).product(), shape.slice(split, shape.size()).product()};
    if (out.device().is_cuda() && batches.groups > kMostLaunches) break;
    int64_t copied = 0;
    for (const Tensor& x : {out, a, b}) copied += batches.layout_of(x) ? 0 : x.size(-2) * x.size(-1);
    if (copied < least) best = batches;
    least = std::min(least, copied);
  }
  return best;
}

}  // namespace

Tensor transposed(const Tensor& x) {
  Dims axes = Dims::iota(x.dim());
  std::swap(axes[x.dim() - 2], axes.back());
  return x.view(x.shape().pick(axes), x.strides().pick(axes));
}

void product_into(const Tensor& out, const Tensor& a, const Tensor& b, const ProductOptions& options) {
  if (out.numel() == 0 || (a.size(-1) == 0 && options.accumulates)) return;
  if (a.size(-1) == 0) return options.bias.defined() ? out.copy_from(options.bias) : out.fill(0);
  const DType dtype = storage_type(options.precision);
  const auto converted = [&](const Tensor& x) { return x.dtype() == dtype ? x : in_layout(x, x.order(), dtype); };
  Tensor left = converted(a), right = converted(b);
  const Batches batches = best_batches(out, left, right);
  const auto out_layout = batches.layout_of(out);
  if (!out_layout) {
    const Tensor dense = Tensor::empty(out.shape(), out.device(), out.dtype());
    if (options.accumulates) dense.copy_from(out);
    product_into(dense, left, right, options);
    return out.copy_from(dense);
  }
  if (out_layout->transposed) return product_into(transposed(out), transposed(right), transposed(left), options);
  left = batches.usable(left);
  right = batches.usable(right);
  out.backend().matmul({batches.batch, a.size(-2), b.size(-1), a.size(-1), batches.layout_of(left).value(),
                        batches.layout_of(right).value(), options.precision, *out_layout, batches.groups,
                        static_cast<float>(options.scale), options.accumulates},
                       left.elements(), right.elements(), options.bias.elements(), out.elements());
}

void multiply_into(const Tensor& out, const Tensor& a, const Tensor& b, Precision precision, const Tensor& bias) {
  product_into(out, a, b, {precision, bias});
}

}  // namespace lockstep::compute
