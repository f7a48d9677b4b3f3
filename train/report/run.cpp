#include "lockstep/train/report/run.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/output/ordered_json.hpp"
#include "lockstep/train/report/standings.hpp"

namespace lockstep::report {
namespace {

namespace fs = std::filesystem;
using Json = OrderedJson;

Json parse_object(const std::string& text, const std::string& place) {
  Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) fail("{} is not a JSON object; has it been edited?", place);
  return object;
}

Scores numbers_of(const Json& object) {
  Scores scores;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number() || value.is_null())
      scores.emplace_back(name, value.is_null() ? kernels::kNaN : value.get<double>());
  }
  return scores;
}

std::vector<Scores> read_epochs(const fs::path& file) {
  std::vector<Scores> epochs;
  std::istringstream lines(read_file(file));
  std::string line;
  // A last line without its end is still being written.
  for (int number = 1; std::getline(lines, line) && !lines.eof(); ++number) {
    const Json record = parse_object(line, fmt::format("line {} of {}", number, file.string()));
    if (record.contains("epoch")) epochs.push_back(numbers_of(record));
  }
  return epochs;
}

void read_summary(const fs::path& file, Run& run) {
  const Json summary = parse_object(read_file(file), file);
  const bool was_resumed_since =
      !run.epochs.empty() && value_in(numbers_of(summary), "steps") < value_in(run.epochs.back(), "step");
  run.monitor = summary.value("monitor", "");
  if (was_resumed_since) return;
  run.state = summary.value("interrupted", false) ? "stopped" : "finished";
  run.best = {summary.value("best_epoch", int64_t{0}), summary.value("best_step", int64_t{0}),
              numbers_of(summary.value("best_metrics", Json::object()))};
  run.metrics = numbers_of(summary.value("metrics", Json::object()));
  for (const auto& [name, value] : summary.items()) {
    if (value.is_structured() || !std::isnan(value_in(run.metrics, name))) continue;
    run.facts.emplace_back(name, value.is_string()         ? value.get<std::string>()
                                 : value.is_number_float() ? fmt::format("{:.6g}", value.get<double>())
                                                           : value.dump());
  }
}

/// A run that has no summary yet, or one of an earlier release, does not say which way its score is better.
void settle_monitor(Run& run) {
  const auto setting = std::ranges::find(run.settings, "monitor", &Setting::name);
  std::string& name = run.monitor;
  if (name.empty() && setting != run.settings.end()) name = setting->value;
  if (name.empty()) name = run.epochs.empty() || !validation_in(run.epochs.back()).empty() ? "val_loss" : "train_loss";
  const auto ends_in = [&](const char* ending) { return name.ends_with(ending); };
  run.goal = std::ranges::any_of(std::array{":min", "loss", "rmse", "mape"}, ends_in) ? Goal::kLow : Goal::kHigh;
  if (ends_in(":min") || ends_in(":max")) name.resize(name.rfind(':'));
}

void find_best(Run& run) {
  const auto worth = [&](const Scores& epoch) { return badness(value_in(epoch, run.monitor), run.goal); };
  const Scores& best = *std::ranges::min_element(run.epochs, {}, worth);
  if (std::isnan(value_in(best, run.monitor))) return;
  run.best = {std::llround(value_in(best, "epoch")), std::llround(value_in(best, "step"))};
  std::ranges::copy_if(best, std::back_inserter(run.best.scores),
                       [](const auto& each) { return each.first.starts_with("train_"); });
  std::ranges::copy(validation_in(best), std::back_inserter(run.best.scores));
}

}  // namespace

Run read_run(const fs::path& folder) {
  if (!fs::exists(folder / "metrics.jsonl")) fail("{} is not a run's folder: it has no metrics.jsonl", folder.string());
  Run run{.name = folder, .epochs = read_epochs(folder / "metrics.jsonl")};
  if (!run.epochs.empty()) run.metrics = validation_in(run.epochs.back());
  if (fs::exists(folder / "summary.json")) read_summary(folder / "summary.json", run);
  for (const char* name : {"config.used.toml", "config.toml"}) {
    if (run.settings.empty() && fs::exists(folder / name)) run.settings = read_config(folder / name);
  }
  std::ranges::sort(run.settings, {}, &Setting::line);
  for (const std::string role : {"validation", "test"}) {
    if (const fs::path file = folder / (role + ".svg"); fs::exists(file))
      run.drawings.push_back({role, read_file(file)});
  }
  settle_monitor(run);
  if (!run.epochs.empty()) run.last_epoch = std::llround(value_in(run.epochs.back(), "epoch"));
  for (const fs::path& fold : numbered_folders(folder, "fold"))
    run.last_epoch = std::max(run.last_epoch, read_run(fold).last_epoch);
  if (run.best.scores.empty() && !run.epochs.empty()) find_best(run);
  if (std::ifstream note(folder / "failure.txt"); note) std::getline(std::getline(note, run.state), run.failure);
  return run;
}

std::vector<fs::path> numbered_folders(const fs::path& folder, std::string_view stem) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::path& each : fs::directory_iterator(folder, ignored)) {
    const std::string name = each.filename();
    const bool is_numbered =
        name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string::npos;
    if (is_numbered && fs::exists(each / "metrics.jsonl")) found.push_back(each);
  }
  std::ranges::sort(found, {}, [](const fs::path& each) { return std::pair(each.native().size(), each); });
  return found;
}

std::vector<Run> read_runs(const fs::path& folder) {
  std::vector<Run> runs = {read_run(folder)};
  if (!runs[0].epochs.empty()) return runs;
  for (const fs::path& fold : numbered_folders(folder, "fold")) runs.emplace_back(read_run(fold)).drawings.clear();
  return runs;
}

double value_in(const Scores& scores, std::string_view name) {
  const auto found = std::ranges::find(scores, name, &Scores::value_type::first);
  return found != scores.end() ? found->second : kernels::kNaN;
}

Scores validation_in(const Scores& epoch) {
  return {std::ranges::find(epoch, "val_loss", &Scores::value_type::first), epoch.end()};
}

}  // namespace lockstep::report
