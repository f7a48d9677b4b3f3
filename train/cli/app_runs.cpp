// How an app makes several runs of one command. It calls its body again for each, as if the program had just started on
// that team of ranks.

#include <numeric>

#include "lockstep/data/datasets/views.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/app.hpp"
#include "lockstep/train/loop/folds.hpp"
#include "lockstep/train/sweep/sweep.hpp"

namespace lockstep {
namespace {

std::shared_ptr<data::Dataset> borrowed(data::Dataset& samples) { return {std::shared_ptr<void>(), &samples}; }

/// The first few scores of the best round, and then of the test data.
std::vector<std::string> headlines_of(const Summary& all) {
  constexpr size_t kMost = 4;
  const Scores validation = report::validation_in(all.best.scores);
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(validation.size(), kMost); ++i) names.push_back(validation[i].first);
  for (size_t i = validation.size(); i < std::min(all.metrics.size(), validation.size() + kMost); ++i)
    names.push_back(all.metrics[i].first);
  return names;
}

}  // namespace

Summary App::run_apart(const World& team, TrainOptions options, const Body& body) {
  const auto restore = [this, restore_flags = flags_.snapshot(),
                        saved = std::tuple(options_, remembered_, archive_, world_, part_)] {
    restore_flags();
    std::tie(options_, remembered_, archive_, world_, part_) = saved;
  };
  std::optional<Summary> summary;
  world_ = &team;
  options_ = std::move(options);
  part_.result = &summary;
  try {
    body();
  } catch (...) {
    restore();
    throw;
  }
  restore();
  if (!summary) fail("{} has trained nothing", name_);
  return *summary;
}

TrainOptions App::options_of_all_runs() {
  run_folder();
  std::set<std::string> omitted = flags_.defaulted();  // Given, they would override defaults that depend on the run.
  omitted.merge(flags_not_in_config());
  TrainOptions options = options_;
  options.config = config_heading() + flags_.config(omitted);
  return options;
}

void App::run_sweep(const Body& body) {
  const sweep::Plan plan = several_.plan(flags_, options_.seed);
  const auto train_trial = [&](const World& team, const sweep::Turn& turn) {
    return run_apart(team, turn.options, [&] {
      part_.is_trial = true;
      part_.first_ranks = turn.first_ranks;
      several_.ranks_per_trial.reset();
      for (size_t i = 0; i < plan.names.size(); ++i) flags_.set("--" + plan.names[i], turn.values[i]);
      run_once(body);
    });
  };
  // With the copy, trials that have yet to start can do so after the original has gone.
  const bool has_one_archive = archive_.is_chosen() && std::ranges::count(plan.names, "model") == 0;
  if (has_one_archive) archive_.locate(flags_, options_, *world_->group());
  options_.headline = headline();
  say_headline();
  const TrainOptions options = options_of_all_runs();
  if (has_one_archive) archive_.keep_copy(options.out, *world_->group(), /*may_replace=*/!options.resume);
  const auto hold = cache_->hold();
  const auto reword = [this](std::string message) { return flags_.with_flag_names(std::move(message)); };
  note_end(sweep::run({plan, several_.ranks_per_trial, train_trial, reword}, *world_, options));
}

void App::run_folds(const Body& body) {
  if (flags_.has("--ranks-per-fold")) fail("{} takes its folds from the data, so leave out --cross-validate", name_);
  if (flags_.has("--val-fraction") && flags_.value("--val-fraction") != "0")
    fail("each fold is validated on the part that it holds out, so leave out --val-fraction");
  std::vector<int64_t> numbers(*several_.folds);
  std::iota(numbers.begin(), numbers.end(), 0);
  TrainOptions options = options_of_all_runs();
  options.global_batch_size = options.global_batch(fold_ranks(std::ssize(numbers), several_.ranks_per_trial));
  options.identity["--cross-validate"] = std::to_string(numbers.size());
  Folds folds(numbers, several_.ranks_per_trial, *world_, options);
  archive_.keep_copy(options.out, *world_->group(), /*may_replace=*/!options.resume);
  const auto hold = cache_->hold();
  const Summary all = folds.train([&](int64_t fold, const World& team, TrainOptions own) {
    return run_apart(team, std::move(own), [&] {
      part_.fold = fold;
      options_.headline = headline();
      body();
    });
  });
  if (!all.interrupted || all.paused) folds.write(all, headlines_of(all));
  note_end(all);
}

int App::fold_ranks(int64_t folds, std::optional<int64_t> wanted) const {
  if (several_.ranks_per_trial > world_->size())
    fail("--ranks-per-trial is {}, but the job has {}", *several_.ranks_per_trial, counted(world_->size(), "rank"));
  return FoldLayout(part_.first_ranks.value_or(world_->size()), folds, wanted).group_size;
}

Summary App::train(const Task& task) {
  if (!part_.fold) return train_as_it_is(task);
  if (task.validation != nullptr) cache_->warn("with --cross-validate, the data's own validation samples are not used");
  auto kept = borrowed(task.train), plain = borrowed(task.unaugmented != nullptr ? *task.unaugmented : task.train);
  data::hold_out_fold(kept, *part_.fold, *several_.folds, options_.seed);
  const auto held = data::hold_out_fold(plain, *part_.fold, *several_.folds, options_.seed);
  return train_as_it_is(task.with_data(*kept, held.get()));
}

}  // namespace lockstep
