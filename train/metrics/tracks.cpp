#include "lockstep/train/metrics/tracks.hpp"

#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/format.hpp"
#include "lockstep/layers/losses.hpp"
#include "lockstep/train/metrics/correlation.hpp"

namespace lockstep {
namespace {

using correlation::kSums;

class BatchMetric : public Metric {
 public:
  explicit BatchMetric(std::string prefix) : prefix_(std::move(prefix)) {}

  void add(const Tensor& output, const Tensor& target, std::span<double> sums) const final {
    add_batch({{}, {output}, {target}, output, target}, sums);
  }
  Goal goal(std::string_view score) const final {
    return score.starts_with(named("loss")) || score == named("profile_loss") ? Goal::kLow : Goal::kHigh;
  }

 protected:
  std::string named(std::string_view score) const { return fmt::format("{}_{}", prefix_, score); }

 private:
  std::string prefix_;
};

/// Its sums are those of each track's prediction, of each track's input, of each individual, and each one's loss.
class TrackScores final : public BatchMetric {
 public:
  TrackScores(TrackScoring scoring, std::string prefix)
      : BatchMetric(std::move(prefix)),
        how_(std::move(scoring)),
        inputs_(kSums * how_.tracks.size()),
        individuals_(2 * inputs_),
        losses_(individuals_ + kSums * how_.individuals.size()) {}

  size_t size() const override { return losses_ + how_.individuals.size(); }

  void add_batch(const ScoredBatch& batch, std::span<double> sums) const override {
    const TrackValues values = how_.values(batch);
    const std::vector<float> predicted = values.predicted.to_vector(), observed = values.observed.to_vector();
    const std::vector<float> input = how_.has_input ? values.input.to_vector() : std::vector<float>();
    const size_t tracks = how_.tracks.size(), bins = values.observed.size(2);
    for (size_t row = 0; row < observed.size() / bins; ++row) {
      const auto of = [&](std::span<const float> all) { return all.subspan(row * bins, bins); };
      correlation::add(of(predicted), of(observed), &sums[kSums * (row % tracks)]);
      if (how_.has_input) correlation::add(of(input), of(observed), &sums[inputs_ + kSums * (row % tracks)]);
    }
    if (how_.individuals.empty()) return;
    const std::vector<float> losses = sum(values.losses, {1, 2}).to_vector();
    for (size_t sample = 0; const int32_t individual : batch.targets[1].to_vector<int32_t>()) {
      const auto of = [&](std::span<const float> all) { return all.subspan(sample * tracks * bins, tracks * bins); };
      correlation::add(of(predicted), of(observed), &sums[individuals_ + kSums * size_t(individual)]);
      sums[losses_ + individual] += losses[sample++];
    }
  }

  Scores scores(std::span<const double> sums) const override {
    const auto overall = how_.pools ? correlation::of : correlation::mean_of;
    Scores all = {{named("pearson"), overall(sums.first(inputs_))}};
    if (how_.has_input) all.emplace_back(named("input_pearson"), overall(sums.subspan(inputs_, inputs_)));
    for (size_t i = 0; i < how_.individuals.size(); ++i) {
      const auto own = sums.subspan(individuals_ + kSums * i, kSums);
      all.emplace_back(named("pearson_individual_" + how_.individuals[i]), correlation::of(own));
      all.emplace_back(named("loss_individual_" + how_.individuals[i]), sums[losses_ + i] / own[correlation::kCount]);
    }
    const auto add_tracks = [&](const std::string& score, const std::vector<std::string>& names, size_t first) {
      for (size_t i = 0; i < names.size(); ++i)
        all.emplace_back(named(score + names[i]), correlation::of(sums.subspan(first + kSums * i, kSums)));
    };
    add_tracks("pearson_track_", how_.tracks, 0);
    add_tracks("pearson_track_", how_.aliases, 0);
    if (how_.has_input && how_.tracks.size() > 1)
      add_tracks("input_pearson_track_", how_.aliases.empty() ? how_.tracks : how_.aliases, inputs_);
    return all;
  }

 private:
  TrackScoring how_;
  size_t inputs_, individuals_, losses_;
};

/// Its sums are the loss, and then those of each profile's totals.
class ProfileScores final : public BatchMetric {
 public:
  ProfileScores(std::function<ProfileValues(const ScoredBatch&)> values, int64_t profiles, std::string prefix)
      : BatchMetric(std::move(prefix)), values_(std::move(values)), profiles_(profiles) {}

  size_t size() const override { return 1 + kSums * profiles_; }

  void add_batch(const ScoredBatch& batch, std::span<double> sums) const override {
    const auto [logits, observed, log_totals] = values_(batch);
    const Shape rows = {logits.size(0) * profiles_, logits.size(2)};
    sums[0] += double{multinomial_loss(reshape(logits, rows), reshape(observed, rows)).item()} * logits.size(0);
    const std::vector<float> guesses = log_totals.to_vector(), truths = log1p(sum(observed, {2})).to_vector();
    for (size_t i = 0; i < truths.size(); ++i)
      correlation::add({&guesses[i], 1}, {&truths[i], 1}, &sums[1 + kSums * (i % profiles_)]);
  }

  Scores scores(std::span<const double> sums) const override {
    return {{named("profile_loss"), sums[0] / sums[1 + correlation::kCount]},
            {named("count_pearson"), correlation::mean_of(sums.subspan(1))}};
  }

 private:
  std::function<ProfileValues(const ScoredBatch&)> values_;
  int64_t profiles_;
};

}  // namespace

TrackValues rates_from_tracks(const ScoredBatch& batch) {
  const Tensor &input = batch.inputs[0], &target = batch.target;
  const Tensor alone = input.size(1) == target.size(1) ? input : mean(input, {1}, /*keep_dims=*/true);
  return {exp(cast(batch.output, DType::kFloat32)), target, expand(alone, target.shape()),
          poisson_nll_terms(batch.output, target)};
}

std::unique_ptr<Metric> track_scores(TrackScoring scoring, std::string prefix) {
  return std::make_unique<TrackScores>(std::move(scoring), std::move(prefix));
}

std::unique_ptr<Metric> profile_scores(std::function<ProfileValues(const ScoredBatch&)> values, int64_t profiles,
                                       std::string prefix) {
  return std::make_unique<ProfileScores>(std::move(values), profiles, std::move(prefix));
}

}  // namespace lockstep
