#include "lockstep/train/loop/scorer.hpp"

#include <algorithm>
#include <optional>

#include "lockstep/kernels/format.hpp"

namespace lockstep {

Scorer::Scorer(Objective objective, const Metric* metric, const data::Fields& fields, std::string prefix)
    : objective_(std::move(objective)), prefix_(std::move(prefix)) {
  if (metric != nullptr) metrics_.push_back({metric, 0, reserve(metric->size())});
  first_size_ = std::ssize(sums_);
  for (const TaskHead& head : objective_.heads()) {
    const size_t index = heads_.size(), target = objective_.target_of(index, fields);
    std::string label = fields.targets[target].name;
    if (objective_.is_joint() && head.metric == nullptr) label.clear();  // It leaves the name to a head with scores.
    if (label.empty() || std::ranges::count(heads_, label, &HeadSums::label) > 0) label += std::to_string(index);
    heads_.push_back({label, target, head.weight, reserve(2)});
    if (head.metric == nullptr) continue;
    const std::string start = prefix_ + (objective_.heads().size() > 1 ? "_" + label : "") + "_";
    metrics_.push_back({head.metric, index, reserve(head.metric->size()), start});
  }
}

size_t Scorer::reserve(size_t count) {
  sums_.resize(sums_.size() + count);
  return sums_.size() - count;
}

void Scorer::add(const data::Batch& batch, ScoredBatch scored) {
  const std::vector<Tensor> losses = objective_.mean_losses(scored.outputs, batch);
  for (size_t i = 0; i < losses.size(); ++i) {
    const double weight = objective_.is_joint() ? batch.weight : batch.target_weights[heads_[i].target].sum;
    if (weight > 0) sums_[heads_[i].at] += losses[i].item() * weight;
    sums_[heads_[i].at + 1] += weight;
  }
  if (batch.input.size(0) == 0) return;
  for (const auto& [metric, head, at, prefix] : metrics_) {
    scored.output = scored.outputs[head];
    scored.target = scored.targets[heads_[head].target];
    metric->add_batch(scored, sums().subspan(at, metric->size()));
  }
}

double Scorer::loss() const {
  std::optional<double> total;
  for (const HeadSums& head : heads_) {
    if (sums_[head.at + 1] > 0) total = total.value_or(0) + head.weight * sums_[head.at] / sums_[head.at + 1];
  }
  return total.value_or(kernels::kNaN);
}

void Scorer::for_each_score(const std::function<void(const std::string&, double, Goal)>& visit) const {
  constexpr std::string_view kOwnPrefix = "val_";  // Some metrics have it.
  for (const auto& [metric, head, at, prefix] : metrics_) {
    for (const auto& [name, value] : metric->scores(std::span(sums_).subspan(at, metric->size()))) {
      const bool doubled = !prefix.empty() && name.starts_with(kOwnPrefix);
      visit(prefix + name.substr(doubled ? kOwnPrefix.size() : 0), value, metric->goal(name));
    }
  }
  if (heads_.size() == 1 || objective_.is_joint()) return;
  for (const HeadSums& head : heads_) {
    visit(fmt::format("{}_{}_loss", prefix_, head.label), sums_[head.at] / sums_[head.at + 1], Goal::kLow);
  }
}

Scores Scorer::scores() const {
  Scores all;
  for_each_score([&](const std::string& name, double value, Goal /*goal*/) { all.emplace_back(name, value); });
  return all;
}

std::vector<std::pair<std::string, Goal>> Scorer::goals() const {
  std::vector<std::pair<std::string, Goal>> all;
  for_each_score([&](const std::string& name, double /*value*/, Goal goal) { all.emplace_back(name, goal); });
  return all;
}

}  // namespace lockstep
