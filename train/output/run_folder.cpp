#include "lockstep/train/output/run_folder.hpp"

#include "lockstep/engine/files.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/output/ordered_json.hpp"
#include "lockstep/train/output/tensorboard.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Json = OrderedJson;

constexpr const char* kMetrics = "metrics.jsonl";
constexpr const char* kSummary = "summary.json";
constexpr const char* kLast = "model.safetensors";
constexpr const char* kBest = "best.safetensors";
constexpr std::array kWrittenWhole = {
    kMetrics,       kSummary,         kLast,         kBest,         "report.html", "config.toml", "config.used.toml",
    "left_out.txt", "confmatrix.csv", "metrics.txt", "archive.pt2", "sweep.json",  "trials.csv",  "failure.txt"};

/// Says whether the folder is new.
bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool made = fs::create_directories(path, error);
  if (error) fail("cannot make the folder {}: {}; choose another with `out`", path.string(), error.message());
  return made;
}

fs::path made(const fs::path& path) {
  make_folder(path);
  return path;
}

/// The first of `names` that the folder has, or null.
const char* first_present(const fs::path& folder, std::initializer_list<const char*> names) {
  std::error_code ignored;
  const auto* found =
      std::find_if(names.begin(), names.end(), [&](auto name) { return fs::exists(folder / name, ignored); });
  return found == names.end() ? nullptr : *found;
}

void require_unused(const fs::path& path) {
  if (const char* name = first_present(path, {kSummary, kLast, kBest, kMetrics, "checkpoints"})) {
    fail("{} holds a run already (it has {}); pass `resume` to continue it, or choose another `out`", path.string(),
         name);
  }
}

/// Those that a job left when it was killed in the middle of a write.
void remove_temporaries(const fs::path& run) {
  std::error_code ignored;
  for (const fs::path& folder : {run, run / "checkpoints"}) {
    for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
      const fs::path meant = file.stem().stem();
      const bool ours =
          std::ranges::count(kWrittenWhole, meant) > 0 || meant.extension() == ".svg" || meant.extension() == ".ckpt";
      if (ours && file.extension() == ".tmp") fs::remove(file, ignored);
    }
  }
}

std::string_view last_line(std::string_view text) { return text.substr(text.rfind('\n', text.size() - 2) + 1); }

/// Zero if there is no line.
int64_t last_step_in(std::string_view metrics) {
  if (metrics.empty()) return 0;
  return Json::parse(last_line(metrics)).at("step");
}

Scores numbers_of(const EpochRecord& record) {
  const StepTime& time = record.time;
  Scores values = {{"train_loss", record.train_loss},
                   {"lr", record.lr},
                   {"samples_per_second", record.samples_per_second},
                   {"data_ms", 1e3 * time.data},
                   {"compute_ms", 1e3 * time.compute},
                   {"communication_ms", 1e3 * time.communication},
                   {"straggler_ms", 1e3 * time.straggler}};
  if (record.train_accuracy) values.emplace(values.begin() + 1, "train_accuracy", *record.train_accuracy);
  values.insert(values.end(), record.validation.begin(), record.validation.end());
  return values;
}

Json with_scores(Json object, const Scores& scores) {
  for (const auto& [name, value] : scores) object.get_ref<Json::object_t&>()[name] = value;
  return object;
}

}  // namespace

BestRound BestRound::of(const EpochRecord& record) {
  Scores scores = {{"train_loss", record.train_loss}};
  if (record.train_accuracy) scores.emplace_back("train_accuracy", *record.train_accuracy);
  scores.insert(scores.end(), record.validation.begin(), record.validation.end());
  return {record.epoch, record.step, scores};
}

BestRound BestRound::in(std::string_view metrics, int64_t rounds_ago) {
  for (; rounds_ago > 0 && !metrics.empty(); --rounds_ago) metrics.remove_suffix(last_line(metrics).size());
  if (metrics.empty()) return {};
  const Json line = Json::parse(last_line(metrics));
  BestRound best{line.at("epoch"), line.at("step")};
  bool is_validation = false;
  for (const auto& [name, value] : line.items()) {
    is_validation = is_validation || name == "val_loss";
    if (is_validation || name.starts_with("train_"))
      best.scores.emplace_back(name, value.is_null() ? kernels::kNaN : value.get<double>());
  }
  return best;
}

RunFolder::RunFolder(fs::path path, std::string config, bool resume)
    : path_(std::move(path)), lock_(made(path_)), config_(std::move(config)) {
  if (!resume) require_unused(path_);
  remove_temporaries(path_);
}

RunFolder::~RunFolder() {
  if (std::uncaught_exceptions() == 0 || !metrics_.empty() || first_present(path_, {"checkpoints"}) != nullptr) return;
  std::error_code ignored;
  for (const fs::path& file : claims_) fs::remove(file, ignored);
}

void RunFolder::require_available(const fs::path& path, bool resume) {
  if (first_present(path, {".lock"}) != nullptr) const FolderLock for_a_moment(path);
  if (!resume) require_unused(path);
}

void RunFolder::require_unfinished(const fs::path& path) {
  if (const char* name = first_present(path, {kSummary, kLast})) {
    fail("cannot resume {}, which has {} but no checkpoint; to start again, choose another `out`", path.string(), name);
  }
}

fs::path RunFolder::config_of(const fs::path& path) {
  const char* name = first_present(path, {"config.used.toml", "config.toml"});
  return name == nullptr ? fs::path() : path / name;
}

void RunFolder::begin(std::string metrics) {
  const bool unused = first_present(path_, {kMetrics}) == nullptr;
  // A config.toml that was there before the run is the user's own.
  const bool taken = first_present(path_, {unused ? "config.toml" : "config.used.toml"}) != nullptr;
  const char* config = taken ? "config.used.toml" : "config.toml";
  if (unused) claims_ = {path_ / kMetrics};
  if (unused && !config_.empty()) claims_.push_back(path_ / config);
  if (!config_.empty()) write(config, config_);
  steps_before_ = last_step_in(metrics);
  write(kMetrics, metrics_ = std::move(metrics));
}

fs::path RunFolder::make_numbered(const fs::path& stem) {
  for (int number = 1;; ++number) {
    fs::path path = fmt::format("{}-{}", stem.string(), number);
    if (make_folder(path)) return path;
  }
}

void RunFolder::append_metrics(const EpochRecord& record) {
  const Json place = {{"epoch", record.epoch}, {"step", record.step}, {"slowest_rank", record.time.slowest_rank}};
  append(with_scores(place, numbers_of(record)).dump());
}

void RunFolder::append_events(const EpochRecord& record) {
  std::string events = tensorboard::scalars(record.step, numbers_of(record), tensorboard::now());
  if (events_file_.empty()) {
    events_file_ = tensorboard::new_file_name();
    if (!config_.empty()) events = tensorboard::hparams(read_config(config_of(path_)), tensorboard::now()) + events;
    events = tensorboard::start(steps_before_ + 1, tensorboard::now()) + events;
  }
  append_to_file(own(events_file_), events);
}

void RunFolder::append(int64_t fold, const Scores& scores) { append(with_scores({{"fold", fold}}, scores).dump()); }

void RunFolder::append(const std::string& line) {
  append_to_file(own(kMetrics), line + "\n");
  metrics_ += line + "\n";
}

void RunFolder::save_last(const StateDict& weights) const { save_safetensors(own(kLast), weights, metadata_); }

void RunFolder::save_best(const StateDict& weights) const { save_safetensors(own(kBest), weights, metadata_); }

void RunFolder::write(const Summary& summary, const Scores& headlines) const {
  Json object = {{"steps", summary.steps},
                 {"epochs", summary.epochs},
                 {"interrupted", summary.interrupted},
                 {"ranks", summary.ranks},
                 {"device", summary.device},
                 {"model", summary.model},
                 {"parameters", summary.parameters},
                 {"global_batch", summary.global_batch},
                 {"train_samples", summary.train_samples},
                 {"val_samples", summary.val_samples},
                 {"test_samples", summary.test_samples},
                 {"skipped_samples", summary.skipped_samples},
                 {"skipped_steps", summary.skipped_steps},
                 {"samples_per_second", summary.samples_per_second},
                 {"metrics", with_scores(Json::object(), summary.metrics)}};
  if (!summary.best.scores.empty()) {
    object["monitor"] = summary.monitor + (summary.goal == Goal::kHigh ? ":max" : ":min");
    object["best_epoch"] = summary.best.epoch;
    object["best_step"] = summary.best.step;
    object["best_metrics"] = with_scores(Json::object(), summary.best.scores);
  }
  if (summary.best_trial) object["best_trial"] = *summary.best_trial;
  write(kSummary, with_scores(object, headlines).dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

void RunFolder::write(const std::string& name, std::string_view text) const { replace_file(own(name), text); }

fs::path RunFolder::own(const std::string& name) const {
  require_held();
  return path_ / name;
}

}  // namespace lockstep
