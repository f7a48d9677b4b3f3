#pragma once

#include <filesystem>
#include <optional>

#include "lockstep/engine/safetensors.hpp"
#include "lockstep/train/metrics/metric.hpp"
#include "lockstep/train/output/folder_lock.hpp"
#include "lockstep/train/output/step_time.hpp"

namespace lockstep {

/// A line of metrics.jsonl: an epoch, or the steps between two validations if those go by steps.
struct EpochRecord {
  int64_t epoch, step;
  double train_loss, lr, samples_per_second;
  StepTime time;
  Scores validation;  ///< `val_loss` comes first.
  /// Of a classifier, over the same samples as `train_loss`.
  std::optional<double> train_accuracy;
};

/// The round whose weights are the best.
struct BestRound {
  int64_t epoch = 0, step = 0;
  /// Those of training, and then those of validation. Empty if there has been no such round.
  Scores scores;

  static BestRound of(const EpochRecord& record);
  /// From the text of metrics.jsonl, in which so many rounds follow it.
  static BestRound in(std::string_view metrics, int64_t rounds_ago);
};

/// summary.json.
struct Summary {
  int64_t steps = 0;
  int64_t epochs = 0;
  int ranks = 1;
  std::string device, model;
  int64_t parameters = 0, global_batch = 0;
  int64_t train_samples = 0, val_samples = 0, test_samples = 0, skipped_samples = 0, skipped_steps = 0;
  double samples_per_second = 0;
  Scores metrics;
  /// Whether it was told to stop before its end.
  bool interrupted = false;
  /// What the test metric added up. They are not written.
  std::vector<double> test_sums;
  BestRound best;
  /// The score that chose it.
  std::string monitor;
  Goal goal = Goal::kLow;
  /// Whether it is `interrupted` only by TrainOptions::pause_divisor.
  bool paused = false;
  /// Of a sweep, whose other figures are that trial's.
  std::optional<int64_t> best_trial;
  /// How many runs the counts are totals of.
  int64_t folds = 1;
};

/// The files that a run leaves. Only one rank writes them.
class RunFolder {
 public:
  /// Makes the folder if need be, and locks it. Throws if it holds a run already, unless that is to be resumed.
  RunFolder(std::filesystem::path path, std::string config, bool resume);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  /// A run that fails before it has written anything gives the folder up, so that the same command can be run again.
  ~RunFolder();

  /// Throws what the constructor would, and makes no folder.
  static void require_available(const std::filesystem::path& path, bool resume);
  /// Throws if a run has left its results there, which one that starts from nothing would overwrite.
  static void require_unfinished(const std::filesystem::path& path);
  /// The settings that a run there has written. Empty if there are none.
  static std::filesystem::path config_of(const std::filesystem::path& path);
  /// Makes `stem`-1, or the first of -2, -3 and so on that doesn't exist.
  static std::filesystem::path make_numbered(const std::filesystem::path& stem);

  /// Writes config.toml, unless its text is empty, and puts `metrics` in place of what metrics.jsonl had.
  void begin(std::string metrics);
  /// The text of metrics.jsonl.
  const std::string& metrics() const { return metrics_; }
  /// The folder is not given up, whatever fails from now on.
  void keep() { claims_.clear(); }
  void require_held() const { lock_.require_held(); }
  const std::filesystem::path& path() const { return path_; }

  void append_metrics(const EpochRecord& record);
  /// For TensorBoard.
  void append_events(const EpochRecord& record);
  /// To both.
  void append(const EpochRecord& record) {
    append_events(record);
    append_metrics(record);
  }
  void append(int64_t fold, const Scores& scores);
  /// What goes into each file of weights from now on.
  void describe_weights(Metadata metadata) { metadata_ = std::move(metadata); }
  void save_last(const StateDict& weights) const;
  void save_best(const StateDict& weights) const;
  /// `headlines` go beside the summary's own keys.
  void write(const Summary& summary, const Scores& headlines = {}) const;
  void write(const std::string& name, std::string_view text) const;

 private:
  void append(const std::string& line);
  /// A file's path, if the folder is still this job's.
  std::filesystem::path own(const std::string& name) const;

  std::filesystem::path path_;
  FolderLock lock_;
  std::string config_, metrics_;
  /// Each start of a run has a file of events. It is made with the first of them.
  std::string events_file_;
  int64_t steps_before_ = 0;
  Metadata metadata_;
  /// What `begin` wrote in a folder that was unused.
  std::vector<std::filesystem::path> claims_;
};

}  // namespace lockstep
