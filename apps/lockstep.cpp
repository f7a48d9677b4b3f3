// The utility: training of PyTorch models, and the jobs around training, each a command with flags of its own.

#include <array>

#include "lockstep/comm/group/nccl_log.hpp"
#include "lockstep/comm/launch/stop_signal.hpp"
#include "lockstep/data/images/pack.hpp"
#include "lockstep/data/inspect.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/commands.hpp"
#include "lockstep/train/cli/doctor.hpp"
#include "lockstep/train/cli/program.hpp"
#include "lockstep/train/output/log.hpp"
#include "lockstep/train/report/comparison.hpp"

using namespace lockstep;

namespace {

void say(std::string_view text) { write_log(Severity::kInfo, text.substr(0, text.find_last_not_of('\n') + 1)); }

int pack(int argc, char** argv) {
  Flags flags("lockstep pack", "Writes a folder of images, with train/ and val/, into one HDF5 file.",
              "lockstep pack imagenet imagenet.h5");
  std::string folder, file;
  flags.path("folder", folder, "Each of its two parts has a folder of JPEG, PNG or TIFF files for every class");
  flags.path("file", file, "The new file");
  return run_program(argc, argv, flags, {.device = DeviceChoice::kCpu}, [&](const World& world) {
    if (file.empty()) fail("give a folder and a file, as in: lockstep pack imagenet imagenet.h5");
    if (world.size() > 1) fail("pack is one process, which uses all its cores; run it without a launcher");
    die_on_stop_signals();
    const auto counts = data::images::pack(folder, file, world.node().cores, [](const auto& image, const auto& reason) {
      say(fmt::format("left out {}: {}", image, reason));
    });
    say(fmt::format("{} has {} training and {} validation images in {} classes; {} left out as unreadable", file,
                    counts.train, counts.validation, counts.classes, counted(counts.left_out, "image")));
  });
}

int doctor(int argc, char** argv) {
  Flags flags("lockstep doctor", "Lists a job's ranks, devices and libraries, and tests a sum and the kernels.",
              "srun -N 2 --ntasks-per-node 4 --gpus-per-node 4 lockstep doctor");
  WorldOptions options{.timeout_seconds = 120};
  add_world_flags(flags, options);
  flags.number("--nproc", options.local_ranks, {1, 4096}, "Start this many ranks on this machine");
  double bucket_mb = ReducerOptions().bucket_mb;
  flags.number("--bucket-mb", bucket_mb, {0, 4096}, "The size of the sum to test");
  keep_nccl_log();
  return run_program(argc, argv, flags, options, [&](const World& world) { examine_with(world, bucket_mb); });
}

void inspect_model(const std::string& file, bool json) {
  const importer::Inspection model = importer::inspect(file);
  say(json ? model.json : model.text);
  require_output_written();
  if (!model.trains) fail("{} cannot be trained as it is", file);
}

int inspect(int argc, char** argv) {
  Flags flags("lockstep inspect", "Reads all of a file as training would, and says what it holds.",
              "lockstep inspect reference.h5");
  std::string file;
  bool json = false;
  flags.path("file", file, "An HDF5, .npy, LAS or safetensors file, or a PyTorch model in a .pt2 archive");
  flags.toggle("--json", json, true, "For scripts");
  return run_program(argc, argv, flags, {.device = DeviceChoice::kCpu}, [&](const World& world) {
    if (file.empty()) fail("give a file, as in: lockstep inspect reference.h5");
    if (world.size() > 1) fail("inspect is one process, which uses all its cores; run it without a launcher");
    if (file.ends_with(".pt2")) return inspect_model(file, json);
    WorkerPool workers(world.node().cores);
    const std::vector<data::Inspected> datasets = data::inspect(file, workers);
    say(json ? data::as_json(datasets) : data::as_table(datasets));
    require_output_written();
    data::require_all_read(datasets);
  });
}

int compare(int argc, char** argv) {
  Flags flags("lockstep report", "Ranks runs, whether they have ended or not, in a page and in a table of CSV.",
              "lockstep report runs/a runs/b --out comparison.html");
  std::vector<std::string> folders;
  std::string page = "comparison.html";
  flags.words("folders", folders, "Each the --out of a run or a sweep");
  flags.path("--out", page, "The page. The table gets its name, with .csv. Both replace older ones");
  return run_program(argc, argv, flags, {.device = DeviceChoice::kCpu}, [&](const World& world) {
    if (folders.empty()) fail("give the runs' folders, as in: lockstep report runs/a runs/b");
    if (!page.ends_with(".html")) fail("--out is the page, so its name must end in .html");
    if (world.size() > 1) fail("report is one process; run it without a launcher");
    const report::Comparison comparison = report::compare(folders);
    const std::filesystem::path table = std::filesystem::path(page).replace_extension(".csv");
    if (std::string start(4, ' '); std::ifstream(table).read(start.data(), 4) && start != "run,")
      fail("{} is not from an earlier report, and would be replaced; choose another --out", table.string());
    replace_file(page, comparison.page);
    replace_file(table, comparison.csv);
    if (!comparison.winner.empty()) say("the best run is " + comparison.winner);
    say(fmt::format("the comparison is in {} and {}", page, table.string()));
  });
}

struct Command {
  std::string_view name, purpose;
  int (*run)(int argc, char** argv);
};

constexpr std::array kCommands = {Command{"train", "Trains a PyTorch model on HDF5 or .npy arrays", train_command},
                                  Command{"predict", "Predicts with the best weights of a run", predict_command},
                                  Command{"doctor", "Checks a job's ranks, devices and libraries", doctor},
                                  Command{"inspect", "Says what a file or a model holds", inspect},
                                  Command{"pack", "Writes a folder of images into one HDF5 file", pack},
                                  Command{"report", "Ranks runs, in a page and a table", compare}};

}  // namespace

int main(int argc, char** argv) {
  std::string description =
      "Trains your own models, and does the jobs around training. Each command has its own --help.\n";
  for (const Command& command : kCommands) {
    if (argc > 1 && argv[1] == command.name) return command.run(argc - 1, argv + 1);
    description += fmt::format("\n  {:9}{}", command.name, command.purpose);
  }
  Flags flags("lockstep", description + "\n", "lockstep train --model model.pt2 --data data.h5");
  std::string command;
  flags.text("command", command, "One of the above");
  return run_program(std::min(argc, 2), argv, flags, {.device = DeviceChoice::kCpu}, [&](const World& /*world*/) {
    fail("{}; --help lists the commands", command.empty() ? "give a command" : "there is no command " + command);
  });
}
