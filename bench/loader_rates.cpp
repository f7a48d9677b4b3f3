// Times the loader by itself, on generated files in the temporary folder, which the system has cached.

#include <benchmark/benchmark.h>
#include <unistd.h>

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/images/dataset.hpp"
#include "lockstep/data/images/example.hpp"
#include "lockstep/data/loading/loader.hpp"
#include "lockstep/kernels/error.hpp"

using namespace lockstep;
namespace aracena = data::aracena;
namespace images = data::images;
namespace fs = std::filesystem;

namespace {

void measure(benchmark::State& state, data::Dataset& samples) {
  const Device device = survey_gpus().usable > 0 ? Device::cuda() : Device::cpu();
  SoloTransport alone;
  data::Loader loader(samples, {.global_batch = 32}, alone, device);
  int64_t step = 0, count = 0;
  while (step < loader.steps_per_epoch()) loader.step(step++);
  while (state.KeepRunning()) count += loader.step(step++).samples;
  state.SetItemsProcessed(count);
  state.SetBytesProcessed(count * (samples.input().bytes() + samples.target().bytes()));
}

void tracks(benchmark::State& state, const fs::path& folder, int64_t cache_bytes) {
  const auto cache = std::make_shared<data::Cache>(data::CacheOptions{.bytes = cache_bytes, .reserve_bytes = 0});
  measure(state, *aracena::open(with_example(aracena::Options{.cache = cache}, folder)).train);
}

void pictures(benchmark::State& state, const fs::path& folder, const images::Recipe& recipe) {
  measure(state, *images::open({.path = folder, .recipe = recipe}).train);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const fs::path folder = fs::temp_directory_path() / fmt::format("lockstep-loader-{}", getpid());
  aracena::write_example(folder);
  images::write_idx_example(folder / "idx");
  images::write_cifar_example(folder / "cifar");
  images::write_photo_example(folder / "photos");

  const auto add = [](const char* name, auto function, const auto&... arguments) {
    benchmark::RegisterBenchmark(name, function, arguments...)->UseRealTime()->Unit(benchmark::kMicrosecond);
  };
  add("tracks/cached", tracks, folder, int64_t{1} << 30);
  add("tracks/from_scratch_folder", tracks, folder, 0);
  add("images/idx", pictures, folder / "idx", images::kMnist);
  add("images/cifar_augmented", pictures, folder / "cifar", images::kCifar);
  add("images/png_cropped_to_224", pictures, folder / "photos", images::kImageNet);
  benchmark::RunSpecifiedBenchmarks();
  fs::remove_all(folder);
}
