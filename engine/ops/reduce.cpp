#include "lockstep/engine/ops/reduce.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/masks.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;
using autograd::record;

/// A shape's axes, divided into those to reduce and the others.
struct Axes {
  Axes(std::string_view op, const Shape& shape, const Dims& asked) {
    Dims named = Dims::filled(shape.size(), asked.empty() ? 1 : 0);
    for (const int64_t axis : asked) {
      if (++named[resolve_axis(op, axis, shape)] > 1) fail("{}: axes {} name one axis twice", op, asked.str());
    }
    for (int axis = 0; axis < shape.size(); ++axis) (named[axis] != 0 ? reduced : kept).push_back(axis);
  }

  /// Takes a result in which the reduced axes have size one.
  Tensor finish(const Tensor& result, bool keep_dims) const {
    return keep_dims ? result : reshape(result, result.shape().pick(kept));
  }

  Dims reduced, kept;
};

Tensor scaled_sum(const Tensor& x, const Axes& axes, double scale, bool keep_dims) {
  const auto backward = [scale, shape = x.shape()](const Tensor& dy, Gradients d) {
    d[0].set(expand(scale == 1 ? dy : dy * scale, shape));
  };
  const Tensor total = compute::reduce(fn::Sum{}, x, axes.reduced, static_cast<float>(scale));
  return axes.finish(record(total, {x}, backward), keep_dims);
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& axes, bool keep_dims) {
  return scaled_sum(x, Axes("sum", x.shape(), axes), 1, keep_dims);
}

Tensor mean(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Axes split("mean", x.shape(), axes);
  return scaled_sum(x, split, 1 / static_cast<double>(x.shape().pick(split.reduced).product()), keep_dims);
}

// Halves are multiplied together until one value is left. The gradient then needs no division, and zeros no care.
Tensor prod(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Axes both("prod", x.shape(), axes);
  Shape target = x.shape();
  for (const int64_t axis : both.reduced) target[axis] = 1;
  if (x.numel() == 0) return sum(x, axes, keep_dims) + 1;
  Tensor rest = reshape(permute(cast(x, DType::kFloat32), both.reduced.joined(both.kept)), {-1, target.product()});
  while (rest.size(0) > 1) {
    const std::vector<Tensor> parts = split(rest, {rest.size(0) / 2, rest.size(0) / 2, rest.size(0) % 2});
    rest = concat({parts[0] * parts[1], parts[2]}, 0);
  }
  return both.finish(reshape(rest, target), keep_dims);
}

Tensor logsumexp(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Axes both("logsumexp", x.shape(), axes);
  const Tensor peak = compute::reduce(fn::Max{}, x, both.reduced);
  const Tensor shift = where(lt(abs(peak), kernels::kInfinity), peak, 0);
  return both.finish(log(sum(exp(x - shift), both.reduced, true)) + shift, keep_dims);
}

Tensor var(const Tensor& x, const Dims& axes, double correction, bool keep_dims) {
  const Axes both("var", x.shape(), axes);
  const double scale = 1 / std::max(static_cast<double>(x.shape().pick(both.reduced).product()) - correction, 0.0);
  const Tensor centre = mean(x.detach(), both.reduced, true);
  const Tensor total =
      compute::reduce(fn::SumOfSquares{}, x.detach() - centre, both.reduced, static_cast<float>(scale));
  const auto backward = [=](const Tensor& dy, Gradients d) { d[0].set((x - centre) * (dy * (2 * scale))); };
  return both.finish(record(total, {x}, backward), keep_dims);
}

Tensor amax(const Tensor& x, const Dims& axes, bool keep_dims) {
  const Axes split("amax", x.shape(), axes);
  const Tensor peak = compute::reduce(fn::Max{}, x, split.reduced);
  const auto backward = [=](const Tensor& dy, Gradients d) {
    const Tensor winners = compute::map("amax", fn::Equal{}, {x, peak});
    d[0].set(winners * (dy / compute::reduce(fn::Sum{}, winners, split.reduced)));
  };
  return split.finish(record(peak, {x}, backward), keep_dims);
}

Tensor amin(const Tensor& x, const Dims& axes, bool keep_dims) { return -amax(-x, axes, keep_dims); }

}  // namespace lockstep
