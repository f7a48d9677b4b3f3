#include "lockstep/train/loop/folds.hpp"

#include <cmath>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/checkpoint/checkpointer.hpp"
#include "lockstep/train/report/reporter.hpp"
#include "lockstep/train/report/run.hpp"

namespace lockstep {
namespace {

/// Of the scores that all have.
Scores means_of(const std::vector<Scores>& all) {
  std::map<std::string, std::pair<double, size_t>> sums;
  for (const Scores& one : all) {
    for (const auto& [name, value] : one) sums[name] = {sums[name].first + value, sums[name].second + 1};
  }
  Scores means;
  for (const auto& [name, value] : all[0]) {
    if (const auto [sum, count] = sums[name]; count >= all.size()) means.emplace_back(name, sum / count);
  }
  return means;
}

/// A score of the best weights: on the validation data, or else on the test data.
double headline_of(const Summary& summary, const std::string& name) {
  const double best = report::value_in(summary.best.scores, name);
  return !std::isnan(best) ? best : report::value_in(summary.metrics, name);
}

}  // namespace

Folds::Folds(std::vector<int64_t> numbers, std::optional<int64_t> ranks_per_fold, const World& world,
             TrainOptions options)
    : numbers_(std::move(numbers)),
      options_(std::move(options)),
      layout_(world.size(), std::ssize(numbers_), ranks_per_fold),
      ranks_(world.size()),
      teams_(world, layout_, options_.out),
      console_(world.rank() == 0 && !options_.quiet, options_.label) {
  keep_global_batch(options_, *world.group());
  world.group()->on_first_rank([&] {
    if (options_.out.empty()) return "";
    folder_.emplace(options_.out, options_.config, options_.resume);
    for (const int64_t fold : numbers_) RunFolder::require_available(folder_of(fold), options_.resume);
    if (!std::filesystem::exists(options_.out + "/metrics.jsonl")) folder_->begin("");
    return "";
  });
  console_.line(teams_.describe(std::ssize(numbers_), "fold"));
}

std::string Folds::folder_of(int64_t fold) const {
  return options_.out.empty() ? "" : fmt::format("{}/fold{}", options_.out, fold);
}

Summary Folds::train(const Train& train_fold) {
  teams_.share_out(numbers_.size(), [&](size_t turn) {
    const int64_t fold = numbers_[turn];
    TrainOptions options = options_;
    options.out = folder_of(fold);
    options.label += fmt::format("{}fold {}", options.label.empty() ? "" : ", ", fold);
    manual_seed(options.seed);  // So that a fold's result depends on neither its group nor its turn.
    const Summary summary = train_fold(fold, teams_.own(), std::move(options));
    if (teams_.own().rank() == 0) results_[fold] = summary;
    return !summary.interrupted || summary.paused;
  });
  for (auto& part : teams_.gather(results_)) results_.merge(part);
  const auto was_stopped = [](const auto& each) { return each.second.interrupted && !each.second.paused; };
  return std::ranges::any_of(results_, was_stopped) ? Summary{.interrupted = true} : pool();
}

Summary Folds::pool() const {
  const Summary& first = results_.begin()->second;
  const auto count = static_cast<double>(results_.size());
  Summary all{.ranks = ranks_,
              .device = first.device,
              .model = first.model,
              .parameters = first.parameters,
              .global_batch = first.global_batch,
              .monitor = first.monitor,
              .goal = first.goal,
              .folds = std::ssize(results_)};
  std::vector<Scores> last, best;
  for (const auto& [fold, one] : results_) {
    for (const auto total : {&Summary::steps, &Summary::epochs, &Summary::train_samples, &Summary::val_samples,
                             &Summary::test_samples, &Summary::skipped_samples, &Summary::skipped_steps}) {
      all.*total += one.*total;
    }
    all.samples_per_second += one.samples_per_second * layout_.groups / count;
    all.interrupted = all.paused = all.paused || one.paused;
    all.best.epoch += one.best.epoch;
    all.best.step += one.best.step;
    last.push_back(one.metrics);
    best.push_back(one.best.scores);
  }
  all.metrics = means_of(last);
  all.best = {std::llround(all.best.epoch / count), std::llround(all.best.step / count), means_of(best)};
  return all;
}

void Folds::write(const Summary& all, const std::vector<std::string>& headlines) {
  Scores means;
  std::string lines;
  for (const std::string& name : headlines) {
    const double mean = means.emplace_back(name, headline_of(all, name)).second;
    double squares = 0;
    for (const auto& [fold, one] : results_) squares += std::pow(headline_of(one, name) - mean, 2);
    const double deviation = std::sqrt(squares / static_cast<double>(results_.size()));
    lines += fmt::format("{0}_mean {1:.6f}\n{0}_std {2:.6f}\n", name, mean, deviation);
    console_.line(
        fmt::format("{} {:.4f} +- {:.4f} over {}", name, mean, deviation, counted(std::ssize(results_), "fold")));
  }
  if (!folder_) return;
  folder_->begin("");
  for (const auto& [fold, one] : results_) folder_->append(fold, one.metrics);
  folder_->write("metrics.txt", lines);
  folder_->write(all, means);
  Reporter(*folder_, {options_.headline}).write();
  console_.line(fmt::format("the pooled results are in {}", options_.out));
}

}  // namespace lockstep
