#include "lockstep/engine/normalization.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/recompute.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

/// Turns the moments of the groups' means, (channels, kMomentsWords), into those of their members.
void ungroup(const Tensor& moments, const Tensor& m2, int64_t group) {
  const auto field = [&](size_t offset) {
    return moments.view({m2.size(1)}, {kernels::kMomentsWords}, static_cast<int64_t>(offset / sizeof(float)));
  };
  const Tensor count = field(offsetof(kernels::Moments, count)), between = field(offsetof(kernels::Moments, m2));
  const kernels::fn::Affine times{static_cast<float>(group), 0};
  const Tensor within = compute::reduce(kernels::fn::Sum{}, m2, {0}).flat();
  compute::map_into("batch_norm", count, times, {count});
  compute::map_into("batch_norm", between, kernels::fn::Add{}, {compute::map("batch_norm", times, {between}), within});
}

/// `known`, if it is defined, has the moments of `x`.
Tensor make_table(const Normalization& norm, const Tensor& x, const Tensor& known, const Tensor& m2, int64_t group) {
  const auto& [weight, bias, statistics, eps, training, collective] = norm;
  const int64_t channels = x.size(1);
  const bool shared = norm.sharers() != nullptr, measures = training && x.numel() > 0;
  const int parts = shared ? collective->size() : measures ? 1 : 0;
  const Tensor moments =
      known.defined() && !shared ? known : Tensor::empty({parts, channels, kernels::kMomentsWords}, x.device());
  Tensor result = Tensor::empty({kernels::kNormRows, channels}, x.device());
  Accumulator& staged = statistics->staged;
  const bool stages = training && autograd::enabled() && staged.buffer().defined();
  const kernels::PrepareNorm prepare{.channels = channels,
                                     .moments = moments.data<kernels::Moments>(),
                                     .parts = parts,
                                     .running_mean = statistics->mean.data(),
                                     .running_variance = statistics->variance.data(),
                                     .weight = weight.data(),
                                     .bias = bias.data(),
                                     .epsilon = static_cast<float>(eps),
                                     .table = result.data(),
                                     .staged = stages ? staged.buffer().data() : nullptr,
                                     .add_to_staged = staged.adds()};
  if (stages) staged.mark_written();

  const bool in_one_pass = measures && !shared && !m2.defined() && !known.defined();
  if (shared) moments.fill(0);  // Each rank fills its own row of zeros, so a sum gathers them.
  if (measures) {
    const int64_t words = channels * kernels::kMomentsWords;
    const Tensor own = moments.flat(shared ? collective->rank() * words : 0, words);
    if (!known.defined()) {
      x.backend().moments(x.numel() / channels, channels, x.elements(), own.data<kernels::Moments>(),
                          in_one_pass ? &prepare : nullptr);
    } else if (shared) {
      own.copy_from(known.flat());
    }
    if (m2.defined()) ungroup(own, m2, group);
  }
  if (shared) collective->all_reduce(moments);
  if (!in_one_pass) x.backend().run(prepare);
  return result;
}

}  // namespace

void Normalization::validate(const Tensor& x) const {
  for (const Tensor& each : {weight, bias, statistics->mean, statistics->variance}) {
    if (!each.defined()) continue;
    compute::require_one_device("batch_norm", {x, each});
    if (x.dim() < 2 || each.shape() != Shape{x.size(1)}) {
      fail("batch_norm: an input of shape {} does not have {} channels on axis 1", x.shape().str(), each.numel());
    }
    if (each.dtype() != DType::kFloat32 || !each.is_contiguous()) fail("batch_norm: its tensors must be dense float32");
  }
}

std::shared_ptr<Collective> Normalization::sharers() const {
  return training && collective && collective->size() > 1 ? collective : nullptr;
}

Tensor Normalization::table(const Tensor& x, const Tensor& m2, int64_t group) const {
  return without_recomputing([&] { return make_table(*this, x, {}, m2, group); });
}

Tensor Normalization::table_from(const Tensor& x, const Tensor& moments) const {
  return without_recomputing([&] { return make_table(*this, x, moments, {}, 1); });
}

}  // namespace lockstep
