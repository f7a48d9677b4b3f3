#include "lockstep/train/report/comparison.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "lockstep/engine/safetensors.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/report/page.hpp"

namespace lockstep::report {
namespace {

namespace fs = std::filesystem;

/// Files are passed over, since a pattern such as runs/* takes them in. So are trials that never began.
std::vector<fs::path> expand(std::span<const std::string> folders) {
  std::vector<fs::path> runs;
  for (const fs::path folder : folders) {
    if (fs::is_regular_file(folder)) continue;
    std::vector<fs::path> trials = numbered_folders(folder, "trial");
    if (trials.empty()) trials = {folder};
    runs.insert(runs.end(), trials.begin(), trials.end());
  }
  if (runs.empty()) fail("these are files, and not the folders of runs: {}", list_some(folders));
  return runs;
}

/// Each run of a PyTorch model names its own copy, so the checksum says which model that is.
std::map<std::string, std::string> settings_of(const Run& run) {
  std::map<std::string, std::string> settings;
  for (const Setting& setting : run.settings) settings[setting.name] = setting.value;
  const fs::path weights = fs::path(run.name) / "best.safetensors";
  if (const auto model = settings.find("model");
      model != settings.end() && model->second.ends_with("/archive.pt2") && fs::exists(weights))
    model->second = "archive " + load_metadata(weights)["lockstep.archive"].substr(0, 8);
  return settings;
}

void add_settings(const std::vector<Run>& runs, Standings& standings) {
  std::map<std::string, std::vector<std::string>> values;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [name, value] : settings_of(runs[i]))
      values.try_emplace(name, runs.size()).first->second[i] = value;
  }
  for (const auto& [name, column] : values) {
    if (std::ranges::count(column, column[0]) == std::ssize(column)) continue;
    standings.settings.push_back(name);
    for (size_t i = 0; i < runs.size(); ++i) standings.rows[i].settings.push_back(column[i]);
  }
}

std::pair<std::string, Goal> common_monitor(const std::vector<Run>& runs) {
  std::set<std::pair<std::string, Goal>> monitors;
  for (const Run& run : runs) {
    if (!run.best.scores.empty()) monitors.emplace(run.monitor, run.goal);
  }
  return monitors.size() == 1 ? *monitors.begin() : std::pair<std::string, Goal>("val_loss", Goal::kLow);
}

}  // namespace

Comparison compare(std::span<const std::string> folders) {
  std::vector<Run> runs;
  for (const fs::path& folder : expand(folders)) {
    Run& run = runs.emplace_back(read_run(folder));
    run.drawings.clear();  // Only the best few are shown, and are read again for that.
    if (run.epochs.size() > 1) run.epochs = {run.epochs.back()};
  }
  const auto [monitor, goal] = common_monitor(runs);
  Standings standings{.noun = "run", .monitor = monitor};
  std::vector<std::pair<double, size_t>> order;
  for (const Run& run : runs) {
    Standings::Row& row =
        standings.rows.emplace_back(Standings::Row{.name = run.name, .state = run.state, .note = run.failure});
    if (run.failure.empty() && !run.best.scores.empty())
      row.take_results(run.best.epoch, run.best.scores, run.metrics, run.last_epoch);
    order.emplace_back(badness(value_in(row.scores, monitor), goal), order.size());
  }
  add_settings(runs, standings);
  std::ranges::sort(order);

  std::set<size_t> best;
  for (size_t place = 0; place < std::min(order.size(), kMostShown); ++place) best.insert(order[place].second);
  std::vector<Run> shown;
  for (const size_t index : best) {
    standings.rows[index].colour = shown.size();
    std::vector<Run> with_folds = read_runs(runs[index].name);
    if (runs.size() > 2) with_folds.resize(1);
    std::ranges::move(with_folds, std::back_inserter(shown));
  }
  const std::vector<Standings::Row> rows = std::move(standings.rows);
  standings.rows.clear();
  for (const auto& [score, index] : order) standings.rows.push_back(rows[index]);
  const Standings::Row& first = standings.rows[0];
  return {page(counted(std::ssize(runs), "run"), {}, shown, runs.size() > 1 ? standings : Standings()),
          as_csv(standings), first.scores.empty() ? "" : first.name};
}

}  // namespace lockstep::report
