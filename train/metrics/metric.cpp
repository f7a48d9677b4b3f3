#include "lockstep/train/metrics/metric.hpp"

#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/metrics/correlation.hpp"

namespace lockstep {

using correlation::kSums;

double score_of(const Scores& scores, std::string_view name) {
  for (const auto& [key, score] : scores) {
    if (key == name) return score;
  }
  fail("there is no score named {}", name);
}

size_t RatePearson::size() const { return kSums * tracks_.size(); }

void RatePearson::add(const Tensor& output, const Tensor& target, std::span<double> sums) const {
  if (output.dim() != 3 || output.size(1) != std::ssize(tracks_) || output.shape() != target.shape()) {
    fail("Pearson: shapes {} and {} are not both (batch, {}, bins)", output.shape().str(), target.shape().str(),
         tracks_.size());
  }
  const auto rates = exp(cast(output, DType::kFloat32)).to_vector();
  const auto truths = target.to_vector();
  const int64_t bins = output.size(2);
  for (int64_t row = 0; row < output.size(0) * output.size(1); ++row) {
    const auto of = [&](std::span<const float> all) { return all.subspan(row * bins, bins); };
    correlation::add(of(rates), of(truths), &sums[kSums * (row % tracks_.size())]);
  }
}

Scores RatePearson::scores(std::span<const double> sums) const {
  Scores scores = {{"val_pearson", correlation::of(sums)}};
  for (size_t i = 0; i < tracks_.size(); ++i) {
    scores.emplace_back(fmt::format("val_pearson_track_{}", tracks_[i]),
                        correlation::of(sums.subspan(kSums * i, kSums)));
  }
  return scores;
}

}  // namespace lockstep
