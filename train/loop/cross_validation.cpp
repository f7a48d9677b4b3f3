#include "lockstep/train/loop/cross_validation.hpp"

#include <deque>
#include <utility>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/loop/folds.hpp"
#include "lockstep/train/metrics/sparse_confusion.hpp"
#include "lockstep/train/report/pictures.hpp"

namespace lockstep {
namespace {

constexpr int64_t kMostClasses = 1 << 14;  // confmatrix.csv then has 512 MiB.

/// Adds this rank's test samples to `cells`.
Summary train_fold(const CrossValidation& job, int64_t fold, const std::shared_ptr<Group>& group,
                   const TrainOptions& options, ConfusionCells& cells) {
  const SparseConfusion confusion(job.classes, cells);
  const Picture picture = report::confusion_picture(job.classes, job.class_names);
  std::optional<Summary> summary;
  job.run_fold(fold, [&](Task task) {
    task.test_metric = &confusion;
    if (task.picture == nullptr) task.picture = &picture;
    summary = train(task, group, options);
  });
  if (!summary || (summary->test_sums.empty() && !summary->interrupted))
    fail("fold {} was not trained with test data", fold);
  return *summary;
}

std::vector<double> dense(const ConfusionCells& cells, int64_t classes) {
  std::vector<double> counts(classes * classes);
  for (const auto& [cell, count] : cells) counts[cell.first * classes + cell.second] = count;
  return counts;
}

/// The file is never in memory: its zeros are all pieces of one row.
void write_matrix(const RunFolder& folder, const ConfusionCells& cells, int64_t classes) {
  std::string row;
  for (int64_t guess = 0; guess < classes; ++guess) row += guess + 1 < classes ? "0," : "0\n";
  std::deque<std::string> numbers;
  std::vector<std::string_view> pieces;
  auto cell = cells.begin();
  for (int64_t truth = 0; truth < classes; ++truth) {
    size_t done = 0;
    for (; cell != cells.end() && cell->first.first == truth; ++cell) {
      const size_t place = 2 * cell->first.second;
      pieces.push_back(std::string_view(row).substr(done, place - done));
      pieces.emplace_back(numbers.emplace_back(fmt::format("{:.0f}", cell->second)));
      done = place + 1;
    }
    pieces.push_back(std::string_view(row).substr(done));
  }
  folder.require_held();
  replace_file(folder.path() / "confmatrix.csv", pieces);
}

}  // namespace

FoldLayout::FoldLayout(int ranks, int64_t folds, std::optional<int64_t> wanted_group_size) {
  if (folds < 1) fail("there are no folds to train");
  const int64_t size = wanted_group_size.value_or(std::max<int64_t>(1, ranks / folds));
  if (size < 1 || size > ranks) fail("`ranks_per_fold` is {}, but the job has {}", size, counted(ranks, "rank"));
  group_size = static_cast<int>(size);
  groups = static_cast<int>(std::min(folds, ranks / size));
}

Summary cross_validate(const CrossValidation& job, const World& world, TrainOptions options) {
  if (job.classes > kMostClasses) {
    fail(
        "there are {} classes, but a cross-validation's confusion matrix can have at most {}; number the classes from "
        "0, without gaps",
        job.classes, kMostClasses);
  }
  Folds folds(job.folds, job.ranks_per_fold, world, std::move(options));
  ConfusionCells cells;
  Summary all = folds.train([&](int64_t fold, const World& team, const TrainOptions& own) {
    return train_fold(job, fold, team.group(), own, cells);
  });
  if (all.paused) folds.write(all, {});
  if (all.interrupted) return all;
  for (const ConfusionCells& part : folds.teams().gather(std::exchange(cells, {}))) {
    for (const auto& [cell, count] : part) cells[cell] += count;
  }
  if (job.returns_matrix) all.test_sums = dense(cells, job.classes);
  if (const RunFolder* folder = folds.folder()) {
    write_matrix(*folder, cells, job.classes);
    folder->write("test.svg", report::draw_confusion_cells(cells, job.classes, job.class_names).source);
  }
  folds.write(all, {"accuracy", "balanced_accuracy", "geometric_mean"});
  return all;
}

}  // namespace lockstep
