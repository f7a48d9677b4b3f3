#include <tuple>

#include "lockstep/engine/attention/problem.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/attention.hpp"

namespace lockstep::attention {
namespace {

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

}  // namespace

bool fits_one_kernel(const Problem& problem) {
  const auto& [q, k, v, mask] = std::tie(problem.q, problem.k, problem.v, problem.mask);
  const auto fits = [](const Tensor& x) {
    return x.numel() > 0 && x.size(2) < 1 << 30 && x.size(3) % kernels::Heads::kPiece == 0 &&
           x.size(3) <= x.backend().widest_heads();
  };
  return size_of(q.dtype()) == 2 && fits(q) && fits(k) && fits(v) && !(mask.defined() && mask.requires_grad());
}

Tensor in_one_kernel(const Problem& given) {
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
  return autograd::record(out, {given.q, given.k, given.v}, [=](const Tensor& gradient, autograd::Gradients d) {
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

}  // namespace lockstep::attention
