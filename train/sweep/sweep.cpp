#include "lockstep/train/sweep/sweep.hpp"

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/report/page.hpp"
#include "lockstep/train/sweep/failure.hpp"
#include "lockstep/train/sweep/outcome_json.hpp"

namespace lockstep::sweep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLedger = "sweep.json";

/// Takes the folder for rank 0, and gives all ranks what the sweep has done so far.
Ledger open_ledger(const Sweep& job, const World& world, const TrainOptions& options,
                   std::optional<RunFolder>& folder) {
  if (job.ranks_per_trial > world.size())
    fail("`ranks_per_trial` is {}, but the job has {}", *job.ranks_per_trial, counted(world.size(), "rank"));
  Ledger ledger(job.plan, FoldLayout(world.size(), std::ssize(job.plan.trials), job.ranks_per_trial).group_size);
  const fs::path file = fs::path(options.out) / kLedger;
  const std::string text = world.group()->on_first_rank([&] {
    if (options.resume && !is_in(options.out) && fs::exists(file.parent_path() / "metrics.jsonl"))
      fail("{} holds a run that is not a sweep; choose another `out`", options.out);
    folder.emplace(options.out, options.config, options.resume);
    return options.resume && is_in(options.out) ? read_file(file) : "";
  });
  if (!text.empty()) ledger.restore(text, file);
  return ledger;
}

/// A trial that is a cross-validation has no weights but its folds', so the first of those stands for it.
fs::path folder_with_weights(const fs::path& trial) {
  const std::vector<fs::path> folds = report::numbered_folders(trial, "fold");
  return folds.empty() ? trial : folds[0];
}

class Runner {
 public:
  Runner(const Sweep& job, const World& world, const TrainOptions& options)
      : job_(job),
        world_(world),
        options_(options),
        ledger_(open_ledger(job, world, options, folder_)),
        teams_(world,
               FoldLayout(world.size(), std::ssize(job.plan.trials),
                          job.ranks_per_trial.value_or(std::min(ledger_.group_size(), world.size()))),
               options.out),
        safeguard_(teams_.own()),
        console_(world.rank() == 0) {}

  Summary run() {
    with_folder([&] {
      for (size_t trial = 0; trial < job_.plan.trials.size() && !options_.resume; ++trial)
        RunFolder::require_available(folder_of(trial), /*resume=*/false);
      folder_->write(kLedger, ledger_.text());
      folder_->begin("");
      folder_->keep();
    });
    console_.line(teams_.describe(std::ssize(job_.plan.trials), "trial"));
    bool going = true;
    for (int64_t stage = 1; going && stage <= ledger_.stages(); ++stage) going = run_stage(stage);
    if (going) return finish();
    with_folder([&] { folder_->write(Summary{.interrupted = true}); });
    return {.interrupted = true};
  }

 private:
  fs::path folder_of(size_t trial) const { return fs::path(options_.out) / fmt::format("trial{}", trial); }

  /// As in "lr=0.01, dropout=0".
  std::string settings_of(size_t trial) const {
    std::vector<std::string> each = job_.plan.names;
    for (size_t i = 0; i < each.size(); ++i) each[i] += "=" + job_.plan.trials[trial][i];
    return list_some(each, each.size());
  }

  void with_folder(const std::function<void()>& work) {
    world_.group()->on_first_rank([&] {
      work();
      return "";
    });
  }

  /// Returns false if it was told to stop.
  bool run_stage(int64_t stage) {
    // The last stage is run again in each job, in case the trials have been given more epochs.
    const bool is_last = stage == ledger_.stages();
    std::set<size_t> done;
    while (true) {
      std::vector<size_t> due = ledger_.field(stage);
      std::erase_if(due, [&](size_t trial) { return is_last ? done.contains(trial) : ledger_[trial].stages >= stage; });
      if (due.empty()) return true;
      if (ledger_.stages() > 1) {
        console_.line(
            fmt::format("stage {} of {}: {}, to {}", stage, ledger_.stages(), counted(std::ssize(due), "trial"),
                        is_last ? "the end" : fmt::format("1/{} of the full length", ledger_.divisor(stage))));
      }
      std::map<size_t, Outcome> outcomes;
      teams_.share_out(due.size(), [&](size_t turn) { return take_turn(due[turn], stage, outcomes); });
      for (auto& part : teams_.gather(outcomes)) outcomes.merge(part);
      for (auto& [trial, outcome] : outcomes) ledger_.record(trial, std::move(outcome));
      with_folder([&] { write_standings(); });
      if (outcomes.size() < due.size()) return false;
      done.insert(due.begin(), due.end());
    }
  }

  /// Adds nothing to `outcomes`, and returns false, if it was told to stop.
  bool take_turn(size_t trial, int64_t stage, std::map<size_t, Outcome>& outcomes) {
    const World& team = teams_.own();
    Turn turn{job_.plan.trials[trial], options_, ledger_.group_size()};
    turn.options.out = folder_of(trial);
    turn.options.label = fmt::format("trial {}", trial);
    turn.options.resume = options_.resume || stage > 1;
    turn.options.pause_divisor = ledger_.divisor(stage);
    Console console(team.rank() == 0, turn.options.label);
    console.line(settings_of(trial));
    Outcome outcome = safeguard_.attempt(turn.options.out, [&] { return job_.train(team, turn); });
    if (outcome.summary.interrupted && !outcome.summary.paused) return false;
    if (team.rank() > 0) return true;

    const fs::path note = folder_of(trial) / "failure.txt";
    outcome.stages = outcome.failure.empty() ? stage : ledger_[trial].stages;
    if (outcome.failure.empty()) {
      fs::remove(note);
    } else {
      outcome.message = job_.reword(outcome.message);
      console.line(outcome.failure == "out of memory" ? outcome.message : outcome.failure + ": " + outcome.message);
      if (fs::exists(folder_of(trial))) replace_file(note, outcome.failure + "\n" + outcome.message + "\n");
    }
    outcomes[trial] = std::move(outcome);
    return true;
  }

  void write_standings() const {
    folder_->write(kLedger, ledger_.text());
    report::Standings standings = ledger_.standings();
    folder_->write("trials.csv", report::as_csv(standings));
    std::vector<report::Run> runs;
    for (report::Standings::Row& row : standings.rows) {
      if (runs.size() == report::kMostShown || row.scores.empty()) break;
      row.colour = runs.size();
      runs.push_back(report::read_run(folder_of(std::stoul(row.name))));
      runs.back().name = "trial " + row.name;
      if (runs.size() > 1) runs.back().drawings.clear();
    }
    folder_->write("report.html", report::page(options_.out, std::array{options_.headline}, runs, standings));
  }

  /// If no trial could even start, the folder is left as it was found, for the command to be corrected.
  [[noreturn]] void give_up(size_t trial) {
    bool is_alike = true, is_unused = !options_.resume;
    for (const size_t other : ledger_.ranking()) {
      is_alike = is_alike && ledger_[other].message == ledger_[trial].message;
      is_unused = is_unused && ledger_[other].failure == "failed";
    }
    with_folder([&] {
      if (!is_unused) return;
      if (!options_.config.empty()) fs::remove(RunFolder::config_of(options_.out));
      for (const char* name : {kLedger, "trials.csv", "report.html", "metrics.jsonl"})
        fs::remove(folder_->path() / name);
      for (const size_t each : ledger_.ranking()) fs::remove(folder_of(each) / "failure.txt");
    });
    if (is_alike && ledger_[trial].failure == "failed") throw Error(ledger_[trial].message);
    fail("every trial has failed; trial {} ({}): {}", trial, settings_of(trial), ledger_[trial].message);
  }

  Summary finish() {
    const std::vector<size_t> ranking = ledger_.ranking();
    const size_t winner = ranking[0];
    if (!ledger_[winner].failure.empty()) give_up(winner);
    Summary summary = ledger_[winner].summary;
    summary.best_trial = winner;
    with_folder([&] {
      const fs::path source = folder_with_weights(folder_of(winner));
      const char* weights = fs::exists(source / "best.safetensors") ? "best.safetensors" : "model.safetensors";
      folder_->write("best.safetensors", read_file(source / weights));
      if (const fs::path archive = folder_of(winner) / "archive.pt2"; fs::exists(archive))
        folder_->write("archive.pt2", read_file(archive));
      folder_->write(summary);
    });
    console_.line(fmt::format("trial {} has won, with {}: {} {:.4f} in epoch {}", winner, settings_of(winner),
                              summary.monitor, report::value_in(summary.best.scores, summary.monitor),
                              summary.best.epoch));
    if (summary.val_samples == 0) console_.line("there is no validation data, so the training loss has decided");
    console_.line("its weights, trials.csv and report.html are in " + options_.out);
    for (const size_t trial : ranking) {
      if (ledger_[trial].failure != "failed") continue;
      fail("the sweep has ended, but trial {} ({}) could not start: {}", trial, settings_of(trial),
           ledger_[trial].message);
    }
    return summary;
  }

  const Sweep& job_;
  const World& world_;
  const TrainOptions options_;
  std::optional<RunFolder> folder_;
  Ledger ledger_;
  Teams teams_;
  Safeguard safeguard_;
  Console console_;
};

}  // namespace

Summary run(const Sweep& job, const World& world, const TrainOptions& options) {
  return Runner(job, world, options).run();
}

bool is_in(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / kLedger, ignored);
}

}  // namespace lockstep::sweep
