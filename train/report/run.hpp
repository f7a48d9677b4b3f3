#pragma once

#include <filesystem>
#include <optional>

#include "lockstep/train/metrics/metric.hpp"
#include "lockstep/train/output/config.hpp"
#include "lockstep/train/output/run_folder.hpp"

namespace lockstep::report {

/// What a run's folder says of it, whether it has ended or not.
struct Run {
  struct Drawing {
    std::string role, svg;
  };

  std::string name;
  /// The numbers of each line of metrics.jsonl.
  std::vector<Scores> epochs;
  /// From summary.json. A run that goes on has no facts, and the metrics of its last epoch.
  std::vector<std::pair<std::string, std::string>> facts;
  Scores metrics;
  std::vector<Setting> settings;
  std::vector<Drawing> drawings;
  /// The score that chooses its best round.
  std::string monitor;
  Goal goal = Goal::kLow;
  BestRound best;
  int64_t last_epoch = 0;
  /// "finished", "stopped", "unfinished", or how a trial has failed, and then the message.
  std::string state = "unfinished", failure;
};

/// Throws if the folder holds no run.
Run read_run(const std::filesystem::path& folder);
/// The runs inside a folder that are named like `stem`0, in the order of their numbers.
std::vector<std::filesystem::path> numbered_folders(const std::filesystem::path& folder, std::string_view stem);

/// The folder's run, and after it its folds, if it is a cross-validation. Their own drawings are left out. Throws if
/// the folder holds no run.
std::vector<Run> read_runs(const std::filesystem::path& folder);

/// NaN if there is none of that name.
double value_in(const Scores& scores, std::string_view name);
/// `val_loss`, and what follows it.
Scores validation_in(const Scores& epoch);

}  // namespace lockstep::report
