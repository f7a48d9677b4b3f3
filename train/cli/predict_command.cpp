#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <map>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/archive_choice.hpp"
#include "lockstep/train/cli/commands.hpp"
#include "lockstep/train/cli/program.hpp"
#include "lockstep/train/output/run_folder.hpp"
#include "lockstep/train/sweep/sweep.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kExample = "lockstep predict runs/a --data new.h5 --out predictions.h5";
constexpr std::array kSampleFlags = {"--data", "--input", "--regions", "--variants"};
constexpr std::string_view kTrain = "lockstep train";

struct Program {
  /// What it calls --data.
  std::string data_flag;
  /// Settings of a run that its predictions depend on. The first release's weights do not remember them.
  Words settings;
};

const std::map<std::string, Program, std::less<>> kPrograms = {
    {"aracena_cnn", {"--reference", {"input-tracks", "summarization", "bin-size"}}},
    {"aracena_mlp", {"--reference", {"input-tracks", "summarization", "bin-size", "hidden"}}},
    {"autoencoder", {"--data", {}}},
    {"biomass", {"--plots", {"model", "points", "k"}}},
    {"lidar_cnn", {"--data", {}}},
    {"mnist_cnn", {"--data", {}}},
    {"resnet", {"--data", {"model"}}},
    {std::string(kTrain), {"--data", {"genome"}}},
};

bool has(const Words& words, const std::string& flag) {
  return std::ranges::any_of(words, [&](const auto& word) { return word == flag || word.starts_with(flag + "="); });
}

fs::path winner_of(const fs::path& sweep) {
  for (const auto& [name, value] : report::read_run(sweep).facts) {
    if (name == "best_trial") return sweep / ("trial" + value);
  }
  fail("the sweep in {} has no winner yet; give the folder of one of its trials", sweep.string());
}

/// The folder itself, or its only fold, or a sweep's winner.
fs::path folder_with_weights(const fs::path& run) {
  if (!fs::is_directory(run)) fail("{} is not the folder of a run", run.string());
  if (sweep::is_in(run)) return folder_with_weights(winner_of(run));
  Words folds;
  for (const fs::path& each : fs::directory_iterator(run)) {
    if (each.filename().string().starts_with("fold") && fs::is_directory(each)) folds.push_back(each);
  }
  std::ranges::sort(folds);
  if (folds.size() > 1) fail("each fold has its own weights, so give one of these: {}", list_some(folds));
  return folds.empty() ? run : fs::path(folds[0]);
}

fs::path best_weights(const fs::path& folder) {
  for (const char* name : {"best.safetensors", "model.safetensors"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  fail("{} has no weights to predict with: neither best.safetensors nor model.safetensors", folder.string());
}

/// The first line of a run's settings is as in "# resnet on 4 ranks on CPU".
struct Maker {
  explicit Maker(const fs::path& config) {
    std::ifstream file = open_for_reading(config);
    std::string line;
    std::getline(file, line);
    const size_t on = line.find(" on ");
    if (!line.starts_with("# ") || on == std::string::npos)
      fail("{} does not say which program wrote it", config.string());
    name = line.substr(2, on - 2);
    std::from_chars(line.data() + on + 4, line.data() + line.size(), ranks);
  }
  std::string name;
  int64_t ranks = 1;
};

/// Those that the run decides. `given` are the user's.
Words flags_from_run(const fs::path& folder, const Program& program, const Maker& maker, const Words& given) {
  const std::string name = fs::weakly_canonical(folder).filename();
  const fs::path weights = best_weights(folder);
  const bool is_imported = ArchiveChoice::has_trained(weights);
  Words words = {"--init", weights};
  if (maker.name == "lidar_cnn" && name.starts_with("fold")) words.insert(words.end(), {"--folds", name.substr(4)});
  int64_t batch = TrainOptions().batch_size, passes = 1;
  for (const Setting& setting : read_config(RunFolder::config_of(folder))) {
    const std::string& value = setting.value;
    if (setting.name == "global-batch-size") std::from_chars(value.data(), value.data() + value.size(), batch);
    if (setting.name == "accumulate") std::from_chars(value.data(), value.data() + value.size(), passes);
    if (std::ranges::count(program.settings, setting.name) == 0 || (is_imported && setting.name == "model")) continue;
    if (setting.name == "genome" && (has(given, "--data") || has(given, "--input"))) continue;
    words.insert(words.end(), {"--" + setting.name, value.empty() ? "none" : value});
  }
  if (!has(given, "--batch-size") && !has(given, "--global-batch-size")) {  // What a rank had room for in training.
    words.insert(words.end(),
                 {"--batch-size", std::to_string(std::max<int64_t>(
                                      batch / std::max<int64_t>(maker.ranks, 1) / std::max<int64_t>(passes, 1), 1))});
  }
  return words;
}

/// The command line of the program that made the run.
Words translate(Words given) {
  auto run = given.begin();
  while (run != given.end() && run->starts_with('-'))
    run += run->find('=') == std::string::npos && *run != "--both-strands" && run + 1 != given.end() ? 2 : 1;
  const bool has_samples = std::ranges::any_of(kSampleFlags, [&](const char* flag) { return has(given, flag); });
  if (run == given.end() || !has(given, "--out") || !has_samples) {
    fail("give a run's folder, --data and --out, as in: {}", kExample);
  }
  const fs::path folder = folder_with_weights(*run);
  given.erase(run);
  const fs::path weights = best_weights(folder);
  const Maker maker(RunFolder::config_of(folder));
  const auto program = kPrograms.find(maker.name);
  if (program == kPrograms.end()) {
    fail("{} is a run of {}, which is not one of Lockstep's apps; give that program --init {} and --predict",
         folder.string(), maker.name, weights.string());
  }
  const fs::path self = fs::read_symlink("/proc/self/exe");
  Words words = maker.name == kTrain ? Words{self, "train"} : Words{self.parent_path() / maker.name};
  std::ranges::move(flags_from_run(folder, program->second, maker, given), std::back_inserter(words));
  for (std::string& word : given) {
    const std::string flag = word.substr(0, word.find('='));
    if (flag == "--out" || flag == "--data")
      word.replace(0, flag.size(), flag == "--out" ? "--predict" : program->second.data_flag);
    words.push_back(word);
  }
  return words;
}

[[noreturn]] void become(Words words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execv(pointers[0], pointers.data());
  fail("cannot start {}, which made the run: {}", words[0], std::strerror(errno));
}

}  // namespace

int predict_command(int argc, char** argv) {
  const Words given(argv + 1, argv + argc);
  const auto asks = std::ranges::find_if(
      given, [](const auto& word) { return word == "--help" || word == "-h" || word == "--version"; });
  std::string failure;
  try {
    if (asks == given.end()) become(translate(given));
  } catch (const std::exception& error) {
    failure = error.what();
  }
  // Only a job can see to it that help, or an error, is printed once.
  Flags flags("lockstep predict",
              "Predicts with the best weights of any app's run. Other flags, such as --device, --nproc, --batch-size,\n"
              "--input, --split and --both-strands, go to the program that made the run.",
              kExample);
  std::string unused;
  flags.path("run", unused, "The run's folder");
  flags.files("--data", unused, "The samples, in any form that the program reads");
  flags.path("--regions", unused, "Or a BED file, for a model of a genome");
  flags.path("--variants", unused, "Or a VCF file, for a sequence model");
  flags.path("--out", unused, "The new file: HDF5, or .bw for tracks, or .tsv for the scores of variants");
  std::vector<char*> arguments = {argv[0]};
  if (asks != given.end()) arguments.push_back(argv[1 + (asks - given.begin())]);
  const int count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  return run_program(count, arguments.data(), flags, {.device = DeviceChoice::kCpu},
                     [&](const World& /*world*/) { throw Error(failure); });
}

}  // namespace lockstep
