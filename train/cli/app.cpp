#include "lockstep/train/cli/app.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <sysexits.h>

#include <csignal>

#include "lockstep/comm/launch/stop_signal.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/checkpoint/checkpointer.hpp"
#include "lockstep/train/cli/slurm.hpp"
#include "lockstep/train/cli/time_limit.hpp"
#include "lockstep/train/cli/training_flags.hpp"
#include "lockstep/train/output/log.hpp"
#include "lockstep/train/sweep/sweep.hpp"

namespace lockstep {

bool names_hdf5(const std::filesystem::path& file) {
  static const std::set<std::string> kOtherFormats = {
      ".bw",   ".bigwig",  ".wig",  ".bed", ".bedgraph", ".bg",   ".csv", ".tsv",  ".txt", ".xls",
      ".xlsx", ".parquet", ".json", ".npy", ".npz",      ".pt",   ".pth", ".pkl",  ".rds", ".safetensors",
      ".zarr", ".las",     ".laz",  ".png", ".jpg",      ".jpeg", ".tif", ".tiff", ".gz",  ".zip"};
  return !kOtherFormats.contains(boost::to_lower_copy(file.extension().string()));
}

App::App(const std::string& name, const std::string& description, const std::string& example, TrainOptions defaults)
    : name_(name), flags_(name, description, example), options_(std::move(defaults)) {}

int App::run(int argc, char** argv, const std::function<void()>& body) {
  catch_stop_signals();  // Before joining the job, which can take long.
  add_common_flags();
  const int status = run_program(argc, argv, flags_, world_options_, [&](World& world) {
    world_ = &world;
    prepare();
    const std::jthread alarm = world.rank() == 0 && !predicting() ? slurm::watch_time_limit() : std::jthread();
    make_cache();
    several_.axes.empty() ? run_once(body) : run_sweep(body);
  });
  return status == 0 && interrupted_ ? EX_TEMPFAIL : status;
}

void App::run_once(const Body& body) {
  require_precision(world_->device(), options_.step.precision);
  if (options_.step.optimizer != OptimizerKind::kSgd) flags_.unless_given("--momentum", options_.step.momentum, 0);
  keep_global_batch(options_, *world_->group());
  archive_.locate(flags_, options_, *world_->group());
  options_.headline = headline();
  if (!part_.is_trial) say_headline();
  if (!options_.init.empty()) {
    const std::string taken = remembered_.recall(options_.init, options_.new_head, flags_, warner());
    if (!taken.empty()) say(fmt::format("as {} was trained:{}", options_.init, taken));
  }
  manual_seed(options_.seed);
  several_.folds && !predicting() ? run_folds(body) : body();
}

std::string App::headline() const { return fmt::format("{}: {}", name_, describe_hardware(*world_)); }

void App::say_headline() const {
  const bool fell_back = world_options_.device == DeviceChoice::kAuto && !world_->device().is_cuda();
  say(headline() + (fell_back ? "; " + survey_gpus().reason : ""));
}

void App::prepare() {
  several_.validate(flags_);
  if (predicting() && options_.init.empty() && !archive_.is_chosen()) {
    fail("--predict needs --init, the weights to predict with");
  }
  options_.new_head = options_.new_head && !predicting();  // A run's config.toml may have it.
  options_.resume = (options_.resume || requeue_) && !predicting();
  if (options_.resume && options_.out.empty())
    fail("{} needs --out, the run's folder", requeue_ ? "--requeue" : "--resume");
  if (predicting()) die_on_stop_signals();
  options_.should_stop = [] { return stop_signal() != 0; };
  world_->group()->on_first_rank([&] {
    if (predicting()) require_absent(predict_);
    if (!predicting() && !options_.out.empty()) RunFolder::require_available(options_.out, options_.resume);
    if (options_.resume && several_.axes.empty() && sweep::is_in(options_.out))
      fail("{0} holds a sweep; give its --sweep again, or --config {0}/config.toml", options_.out);
    return "";
  });
}

Summary App::note_end(Summary summary) {
  if (part_.result != nullptr) return part_.result->emplace(std::move(summary));
  interrupted_ = summary.interrupted;
  if (!interrupted_) return summary;
  const auto signals = world_->transport().gather(std::to_string(stop_signal()), "the reason for stopping");
  const auto came = [&](int signal) { return std::ranges::count(signals, std::to_string(signal)) > 0; };
  say(fmt::format("stopped {}; to continue, run the same command with --resume --out {}",
                  came(slurm::kTimeIsUp) ? "before the job's time limit" : "by a signal", options_.out));
  if (!requeue_ || world_->rank() > 0) return summary;
  // SIGTERM may also come from scancel, and that job must stay cancelled.
  if (came(SIGUSR1) || came(slurm::kTimeIsUp) || slurm::job_status().in_grace_time) say(slurm::requeue());
  return summary;
}

void App::add_common_flags() {
  add_training_flags(flags_, options_);
  several_.add_to(flags_);

  flags_.group("Files");
  flags_.path("--init", options_.init, "Start from this safetensors file");
  flags_.path("--predict", predict_, "Do not train; write predictions to this file");
  flags_.path("--out", options_.out, "The run's folder; otherwise a new one in runs/");
  flags_.toggle("--resume", options_.resume, true, "Continue from the folder's checkpoint, if it has one");
  flags_.number("--checkpoint-every", options_.checkpoint_every, {1}, "Steps; otherwise every ten minutes");
  flags_.toggle("--requeue", requeue_, true,
                "Resume, and requeue the Slurm job at its time limit, SIGUSR1 or preemption");
  flags_.config_file("--config", "Settings in TOML, such as a run's config.toml");
  flags_.number("--cache-mb", cache_mb_, {0, 1e9}, "Memory for data, on each node; otherwise half of the job's");

  add_execution_flags(flags_, world_options_, options_.step);
  flags_.number("--nproc", world_options_.local_ranks, {1, 4096}, "Start this many ranks on this machine");
}

void App::make_cache() {
  const auto console = std::make_shared<Console>(world_->rank() == 0);
  data::CacheOptions options{
      .threads = world_->node().cores,
      .local_ranks = world_->node().local_size,
      .say = [console](std::string_view line) { console->line(line); },
      .progress = [console](std::string_view label, double done) { console->progress(label, done); }};
  if (world_->rank() == 0) {
    options.warn = [this](std::string_view line) {
      write_log(Severity::kWarning, flags_.with_flag_names(std::string(line)));
    };
  }
  if (cache_mb_) options.bytes = static_cast<int64_t>(*cache_mb_ * (1 << 20));
  cache_ = std::make_shared<data::Cache>(options, world_->transport());
}

int64_t App::cache_bytes() const { return cache_->capacity() / world_->node().local_size; }

std::optional<int64_t> App::initial_length(const std::string& name) const {
  if (options_.init.empty() || options_.new_head) return std::nullopt;
  std::map<size_t, int64_t> found;  // By the length of the name, which a wrapper may have put a prefix on.
  for (const auto& [key, tensor] : load_safetensors(options_.init)) {
    if (("." + key).ends_with("." + name) && tensor.dim() > 0) found[key.size()] = tensor.size(0);
  }
  return found.empty() ? std::nullopt : std::optional(found.begin()->second);
}

void App::remember(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) remembered_.add(flag, /*of_outputs=*/false);
}

void App::remember_of_outputs(const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) remembered_.add(flag, /*of_outputs=*/true);
}

void App::name_outputs(const std::string& kind, const std::vector<std::string>& names) {
  remembered_.name_outputs(kind, names, warner());
}

Remembered::Warn App::warner() const {
  return [speaks = world_->rank() == 0](const std::string& text) {
    if (speaks) write_log(Severity::kWarning, text);
  };
}

void App::keep_brief(int64_t epochs) {
  if (!options_.max_steps) flags_.unless_given("--epochs", options_.epochs, epochs);
}

std::filesystem::path App::generate_example(const std::function<void(const std::filesystem::path&)>& write) {
  std::filesystem::path folder = std::filesystem::path(run_folder()) / "example";
  world_->group()->on_first_rank([&] {
    write(folder);
    return "";
  });
  say(fmt::format("no data was given, so this run uses generated data, in {}", folder.string()));
  return folder;
}

Summary App::train_as_it_is(const Task& task) {
  settle(part_.first_ranks.value_or(world_->size()));
  Trainer trainer(task, world_->group(), options_);
  archive_.keep_copy(options_.out, *world_->group(),
                     /*may_replace=*/true);  // Only now is the folder known to be this run's.
  trainer.advance();
  return note_end(trainer.finish());
}

Summary App::cross_validate(const CrossValidation& job) {
  if (part_.fold) fail("{} has folds of its own, so leave out --cross-validate", name_);
  CrossValidation sized = job;
  if (!sized.ranks_per_fold) sized.ranks_per_fold = several_.ranks_per_trial;
  settle(fold_ranks(std::ssize(job.folds), sized.ranks_per_fold));
  archive_.keep_copy(options_.out, *world_->group(), /*may_replace=*/!options_.resume);
  return note_end(lockstep::cross_validate(sized, *world_, options_));
}

void App::predict(const Prediction& job) {
  if (!names_hdf5(predict_)) fail("--predict writes HDF5, which {} is not the name for; end it in .h5", predict_);
  lockstep::predict(job, predict_, *world_->group(), options_);
}

void App::settle(int ranks) {
  if (predicting()) fail("{} cannot --predict", name_);
  run_folder();
  options_.global_batch_size = options_.global_batch(ranks);
  options_.metadata["lockstep.app"] = name_;
  std::set<std::string> omitted = archive_.settle(options_);
  for (const std::string& flag : omitted) remembered_.remove(flag);
  remembered_.store(flags_, options_.metadata);
  omitted.erase("--model");
  omitted.merge(flags_not_in_config());
  options_.config = config_heading() + flags_.config(omitted);
}

std::string App::config_heading() const {
  return fmt::format("# {} on {}. To repeat the run, pass this file to --config.\n", name_, describe_hardware(*world_));
}

std::set<std::string> App::flags_not_in_config() const {
  std::set<std::string> flags = part_.is_trial ? SweepFlags::of_the_whole_sweep() : std::set<std::string>();
  flags.insert({"--out", "--resume", "--requeue"});
  return flags;
}

void App::say(std::string_view text) const { Console(world_->rank() == 0, options_.label).line(text); }

const std::string& App::run_folder() {
  if (options_.out.empty())
    options_.out = world_->group()->on_first_rank(
        [&] { return RunFolder::make_numbered("runs/" + boost::replace_all_copy(name_, " ", "-")); });
  return options_.out;
}

}  // namespace lockstep
