#include "lockstep/engine/ops/ranks.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/recompute.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

std::shared_ptr<Collective> batch_collective() {
  std::shared_ptr<Collective> ranks = BatchScope::current()->context().collective.lock();
  if (!ranks) {
    fail(
        "sum_over_ranks: the {} ranks of this batch have no group; give the loader the transport() of a World or of "
        "a Group, and keep that alive",
        batch_ranks());
  }
  return ranks;
}

/// Row-major, since the strides of `x` may differ between the ranks.
Tensor total_of(const Tensor& x, Collective& ranks) {
  Tensor total = Tensor::empty(x.shape(), x.device());
  total.copy_from(x);
  if (total.numel() > 0) ranks.all_reduce(total);
  return total;
}

}  // namespace

int batch_ranks() { return BatchScope::current() != nullptr ? BatchScope::current()->context().ranks : 1; }

Tensor sum_over_ranks(const Tensor& x) {
  if (batch_ranks() == 1) return cast(x, DType::kFloat32);
  const std::shared_ptr<Collective> ranks = batch_collective();
  // What is trained is the sum of the ranks' losses, each times its share, and every one of those depends on `x`.
  Tensor total = autograd::record(without_recomputing([&] { return total_of(x, *ranks); }), {x},
                                  [ranks](const Tensor& dy, autograd::Gradients d) { d[0].set(total_of(dy, *ranks)); });
  if (total.requires_grad()) total.node()->communicates = true;
  return total;
}

Tensor stack_over_ranks(const Tensor& x) {
  Tensor own = reshape(cast(x, DType::kFloat32), Shape{1}.joined(x.shape()));
  if (batch_ranks() == 1) return own;
  const auto zeros = [&](int64_t rows) { return Tensor::zeros(Shape{rows}.joined(x.shape()), x.device()); };
  const int rank = batch_collective()->rank();
  return sum_over_ranks(concat({zeros(rank), own, zeros(batch_ranks() - rank - 1)}, 0));
}

}  // namespace lockstep
