#include "lockstep/train/step/hit_meter.hpp"

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"

namespace lockstep {
namespace {

void count_into(const Tensor& total, const Tensor& flags) {
  compute::map_into("accuracy", total, kernels::fn::Add{}, {total, cast(sum(flags), DType::kInt64)});
}

double take(const Tensor& total) {
  const auto count = static_cast<double>(total.item<int64_t>());
  total.fill(0);
  return count;
}

}  // namespace

Tensor class_hits(const Tensor& logits, const Tensor& labels) {
  return eq(max(logits, 1).indices, reshape(labels, {logits.size(0)}));
}

Hits yes_or_no_hits(float threshold) {
  return [threshold](const Tensor& output, const Tensor& target) {
    const Tensor truth = reshape(target, output.shape());
    return where(ge(truth, 0), eq(gt(output, threshold), gt(truth, 0.5)), 0);
  };
}

HitMeter::HitMeter(Hits hits, Device device)
    : hits_(std::move(hits)),
      right_(Tensor::zeros({}, device, DType::kInt64)),
      answers_(Tensor::zeros({}, device, DType::kInt64)) {}

void HitMeter::add(const Tensor& output, const Tensor& target) {
  if (output.numel() == 0) return;
  output.backend().aside([this, answers = output.detach(), target] {
    count_into(right_, hits_(answers, target));
    count_into(answers_, ge(target, 0));
  });
}

void HitMeter::collect(LossMeter::Sums& sums, Transport& ranks) {
  std::array counts = {take(right_), take(answers_)};
  ranks.sum(std::span<double>(counts), "the sum of right answers");
  sums.total += counts[0];
  sums.weight += counts[1];
}

}  // namespace lockstep
