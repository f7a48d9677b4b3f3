// Reads whole epochs of an HDF5 array, or of a genome's windows, through the loader, and prints what that took as JSON.

#include <nlohmann/json.hpp>

#include <chrono>
#include <fstream>
#include <utility>

#include "lockstep/data/cache/samples.hpp"
#include "lockstep/data/datasets/hdf5_samples.hpp"
#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/genome/windows.hpp"
#include "lockstep/data/loading/loader.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/cli/program.hpp"
#include "lockstep/train/output/log.hpp"

#include "slow_transport.hpp"

using namespace lockstep;

namespace {

using Clock = std::chrono::steady_clock;

struct Settings {
  std::string files, dataset = "x";
  int64_t sample_axis = 0, epochs = 1;
  std::optional<int64_t> cache_mb;
  data::PlanOptions plan;
  double step_ms = 0, message_ms = 0;
  std::string genome, regions, tracks;
  data::genome::WindowShape window{.bases = 808, .bins = 512};
};

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// getrusage would count the process that started this one too.
double peak_mb() {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kilobytes;
  }
  return kilobytes / 1024;
}

std::shared_ptr<data::Dataset> open_array(const Settings& settings, const std::shared_ptr<data::Cache>& cache) {
  data::SampleSpec spec{.sample_axis = static_cast<int>(settings.sample_axis)};
  for (const auto& file : data::expand_files(settings.files)) spec.arrays.push_back({file, settings.dataset});
  return data::hdf5_samples(spec, {{data::SampleArray(spec).sample_values()}}, cache);
}

/// Shifted, and from either strand, as in training.
std::shared_ptr<data::Dataset> open_windows(const Settings& settings, const std::shared_ptr<data::Cache>& cache) {
  using namespace data::genome;
  const auto tiles = std::make_shared<TileCache>(cache->capacity() / cache->options().local_ranks);
  const Windows::Sources sources{std::make_shared<Genome>(settings.genome, tiles, *cache),
                                 std::make_shared<Signals>(list_tracks(settings.tracks, {}), tiles), cache};
  WindowShape shape = settings.window;
  shape.tracks = std::ssize(sources.signals->tracks());
  std::vector<Window> windows;
  for (const Region& region : read_bed(settings.regions, sources.genome->chromosomes(), *cache))
    windows.push_back({region.centred(shape.span())});
  return std::make_shared<Windows>(sources, shape, std::vector<data::Field>{{{shape.tracks, shape.bins}}}, windows,
                                   Augmentation{256, true});
}

/// From the second on, as a GPU would, one step behind the host. Halfway, it asks to stop. Returns how long the answer
/// took.
double take_steps(data::Loader& loader, const Settings& settings) {
  const auto each = std::chrono::duration_cast<Clock::duration>(bench::SlowTransport::Delay(settings.step_ms));
  const int64_t steps = settings.epochs * loader.steps_per_epoch();
  Clock::time_point asked, done;
  double seconds_to_stop = kernels::kNaN;
  for (int64_t step = 1; step < steps; ++step) {
    if (step == steps / 2) asked = Clock::now();
    if (loader.step(step, {.stop = step == steps / 2}).wishes.stop) seconds_to_stop = seconds_since(asked);
    std::this_thread::sleep_until(std::exchange(done, std::max(done, Clock::now()) + each));
  }
  return seconds_to_stop;
}

void measure(const Settings& settings, const World& world) {
  if (settings.files.empty() == settings.genome.empty()) fail("give --data, or else --genome");
  const double idle_mb = peak_mb();
  const auto start = Clock::now();
  std::string route = "kept";
  data::CacheOptions options{.threads = world.node().cores, .local_ranks = world.node().local_size};
  if (settings.cache_mb) options.bytes = *settings.cache_mb << 20;
  if (settings.genome.empty())
    options.say = [&](std::string_view line) { route = line.substr(line.rfind(", so it ") + 8); };

  const auto cache = std::make_shared<data::Cache>(options, world.transport());
  const auto samples = (settings.genome.empty() ? open_array : open_windows)(settings, cache);
  bench::SlowTransport ranks(world.transport().duplicate(), bench::SlowTransport::Delay(settings.message_ms));
  data::Loader loader(*samples, settings.plan, ranks, world.device());
  const double seconds_to_start = seconds_since(start);
  loader.step(0);
  const double seconds_to_first_step = seconds_since(start);
  const double seconds_to_stop = take_steps(loader, settings);
  const double seconds = seconds_since(start);

  nlohmann::ordered_json result = {
      {"seconds", seconds},
      {"seconds_to_start", seconds_to_start},
      {"seconds_to_first_step", seconds_to_first_step},
      {"seconds_to_stop", seconds_to_stop},
      {"samples_per_second", settings.epochs * samples->size() / seconds},
      {"open_files", std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"))},
      {"idle_mb", idle_mb},
      {"peak_mb", peak_mb()}};
  for (const data::Origin& origin : samples->origins()) {
    const data::SampleArray& array = origin.samples->array();
    std::vector<double> reads = {static_cast<double>(array.tiles_read())};
    world.transport().sum(std::span(reads), "the count of reads");
    result.update({{"route", route}, {"reads_of_each_chunk", reads[0] / array.tiles()}});
  }
  if (world.rank() > 0) return;
  fmt::print("{}\n", result.dump());
  require_output_written();
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags("loader_epochs", "Reads whole epochs of data through the loader, and prints what that took.",
              "mpirun -np 2 loader_epochs --data reference.h5 --dataset ref_epigenome --sample-axis 2 --cache-mb 500");
  Settings settings;
  flags.files("--data", settings.files, "HDF5 files");
  flags.text("--dataset", settings.dataset, "The array in each");
  flags.number("--sample-axis", settings.sample_axis, {0, kMaxRank}, "Counted from 0");
  flags.number("--epochs", settings.epochs, {1, 1e6}, "Passes over the data");
  flags.number("--global-batch-size", settings.plan.global_batch, {1, 1e9}, "Samples in one step");
  flags.toggle("--no-shuffle", settings.plan.shuffle, false, "Take the samples in order");
  flags.number("--shuffle-window", settings.plan.shuffle_window, {1}, "As in the apps");
  flags.number("--cache-mb", settings.cache_mb, {0, 1e9}, "Likewise");
  flags.number("--step-ms", settings.step_ms, {0, 1e6}, "Pretend that each step computes for so long");
  flags.number("--message-ms", settings.message_ms, {0, 1e6}, "Add this to each of the loader's sums");
  flags.group("Or a genome");
  flags.path("--genome", settings.genome, "As in lockstep train");
  flags.path("--regions", settings.regions, "Likewise");
  flags.files("--tracks", settings.tracks, "Likewise");
  flags.number("--bases", settings.window.bases, {1, 1e9}, "Of a window's input");
  flags.number("--bins", settings.window.bins, {1, 1e9}, "Of each track");
  flags.number("--bin-size", settings.window.bin_size, {1, 1e9}, "Bases in a bin");
  return run_program(argc, argv, flags, {}, [&](const World& world) { measure(settings, world); });
}
