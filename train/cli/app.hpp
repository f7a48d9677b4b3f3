#pragma once

#include "lockstep/data/cache/cache.hpp"
#include "lockstep/train/cli/archive_choice.hpp"
#include "lockstep/train/cli/program.hpp"
#include "lockstep/train/cli/remembered.hpp"
#include "lockstep/train/cli/sweep_flags.hpp"
#include "lockstep/train/loop/cross_validation.hpp"
#include "lockstep/train/loop/predict.hpp"

namespace lockstep {

/// The part that all training apps share: the common flags, the job, and the run's folder.
class App {
 public:
  /// `defaults` are what the common flags start from.
  App(const std::string& name, const std::string& description, const std::string& example, TrainOptions defaults = {});

  /// For the app's own flags, before `run`.
  Flags& flags() { return flags_; }
  /// Stores these flags with the weights. With --init, they then start from the values that it was trained with.
  void remember(const std::vector<std::string>& flags);
  /// The same for flags that say what the outputs are, which --new-head does not take over.
  void remember_of_outputs(const std::vector<std::string>& flags);
  /// Lets --model name a PyTorch model, for `load_imported`. `own_flags` describe only the app's own model.
  void accept_archives(std::vector<std::string> own_flags = {}) { archive_.add_flags(flags_, std::move(own_flags)); }
  /// Parses the command line, joins the job, seeds the weights, and calls `body`. Returns the exit status, which
  /// is 75 if a signal stopped the training. Like `run_program`, it takes charge of the process, and it catches
  /// signals. For a sweep or --cross-validate, it calls `body` once for each run, with the flags' variables as they
  /// were before the first, and `world` is then that run's ranks.
  int run(int argc, char** argv, const std::function<void()>& body);

  // The rest is for `body`, on all ranks.

  TrainOptions& options() { return options_; }
  const TrainOptions& options() const { return options_; }
  const World& world() const { return *world_; }
  const ArchiveChoice& archive() const { return archive_; }
  /// Whether --predict was given. `body` then calls `predict`, and does not train.
  bool predicting() const { return !predict_.empty(); }
  const std::string& prediction_file() const { return predict_; }
  /// Whether `train` will hold a fold out of the training data. A task that augments then needs its `unaugmented`.
  bool cross_validating() const { return part_.fold.has_value(); }
  /// The samples in one update, if all ranks train one model.
  int64_t global_batch() const { return options_.global_batch(part_.first_ranks.value_or(world_->size())); }
  /// The first size of a tensor of --init, which tells how many outputs the model has. If there is no such tensor,
  /// any size will do: loading the weights then lists what is missing. With --new-head, the data decides.
  std::optional<int64_t> initial_length(const std::string& name) const;
  /// Stores with the weights what the outputs stand for, such as "classes". Predictions then carry those names.
  void name_outputs(const std::string& kind, const std::vector<std::string>& names);
  /// The memory for data that the ranks of this node share.
  const std::shared_ptr<data::Cache>& cache() const { return cache_; }
  /// This rank's part of it, for data that it keeps to itself.
  int64_t cache_bytes() const;
  /// Has rank 0 call `write` with a folder inside the run's, says that the data is generated, and returns the folder.
  std::filesystem::path generate_example(const std::function<void(const std::filesystem::path&)>& write);
  /// Trains for so many epochs, unless the user has said how long.
  void keep_brief(int64_t epochs);
  /// Prints a line, once for the job.
  void say(std::string_view text) const;

  Summary train(const Task& task);
  Summary cross_validate(const CrossValidation& job);
  void predict(const Prediction& job);

 private:
  using Body = std::function<void()>;

  /// Which of a command's several runs this is.
  struct Part {
    bool is_trial = false;
    std::optional<int64_t> fold;
    /// See sweep::Turn.
    std::optional<int> first_ranks;
    /// Where its summary goes. Null for the command as a whole.
    std::optional<Summary>* result = nullptr;
  };

  /// One run, or one cross-validation.
  void run_once(const Body& body);
  void run_sweep(const Body& body);
  void run_folds(const Body& body);
  /// Calls `body` on a team with these options, and then puts back all that it has changed.
  Summary run_apart(const World& team, TrainOptions options, const Body& body);
  /// For the folder that has the trials or the folds.
  TrainOptions options_of_all_runs();
  /// The size of group that a fold's global batch follows from.
  int fold_ranks(int64_t folds, std::optional<int64_t> wanted) const;
  Summary train_as_it_is(const Task& task);

  std::string headline() const;
  void say_headline() const;
  std::string config_heading() const;
  std::set<std::string> flags_not_in_config() const;
  void add_common_flags();
  void make_cache();
  /// Fixes the run's folder and its global batch on groups of `ranks`, and notes the settings for config.toml.
  void settle(int ranks);
  /// Refuses flags and folders that won't do, before any data is read.
  void prepare();
  Remembered::Warn warner() const;
  Summary note_end(Summary summary);
  /// Chooses one, the first time, if --out was not given.
  const std::string& run_folder();

  std::string name_;
  Flags flags_;
  TrainOptions options_;
  WorldOptions world_options_;
  Remembered remembered_;
  std::string predict_;
  bool requeue_ = false, interrupted_ = false;
  std::optional<double> cache_mb_;
  std::shared_ptr<data::Cache> cache_;
  const World* world_ = nullptr;
  ArchiveChoice archive_;
  SweepFlags several_;
  Part part_;
};

/// False if the name is that of another format, such as CSV.
bool names_hdf5(const std::filesystem::path& file);

}  // namespace lockstep
