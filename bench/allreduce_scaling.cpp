// Times whole training steps on one made-up batch. Scripts written for Horovod's benchmark can run it and read it.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <numeric>

#include "lockstep/data/datasets/tensor_dataset.hpp"
#include "lockstep/data/datasets/views.hpp"
#include "lockstep/data/loading/loader.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/models/workloads.hpp"
#include "lockstep/train/cli/archive_choice.hpp"
#include "lockstep/train/cli/program.hpp"
#include "lockstep/train/output/console.hpp"
#include "lockstep/train/output/log.hpp"

#include "random_samples.hpp"
#include "timing.hpp"

using namespace lockstep;
using Json = nlohmann::ordered_json;

namespace {

struct Settings {
  size_t model = 0;
  int64_t batch_size = 32;
  int64_t warmup_batches = 10;
  int64_t batches_per_iteration = 10;
  int64_t iterations = 10;
  bool explain = true;
  std::string json;
  StepperOptions step;
  ArchiveChoice archive;
  std::vector<std::string> losses;

  const std::string& name() const { return archive.is_chosen() ? archive.file() : models::workload_names()[model]; }
};

/// A model with its loss, and one batch for it.
struct Exercise {
  std::shared_ptr<nn::Module> model;
  Objective objective;
  std::vector<Tensor> inputs, targets;
  double load_seconds = 0;
};

Exercise built_in(const Settings& settings) {
  const models::Workload workload = models::make_workload(settings.name());
  return {workload.model,
          Objective(workload.loss),
          {workload.random_inputs(settings.batch_size)},
          {workload.random_targets(settings.batch_size)}};
}

Exercise imported(const Settings& settings, int ranks) {
  const auto start = std::chrono::steady_clock::now();
  const importer::Options options{
      .loss = settings.losses.empty(), .ranks = ranks, .recompute = settings.archive.recomputes()};
  const auto model = std::make_shared<importer::Model>(settings.name(), options);
  const Seconds taken = std::chrono::steady_clock::now() - start;
  const bool has_loss = model->has_loss() || !settings.losses.empty();
  const std::vector<std::string> mse(model->outputs().size(), "mse");
  const Supervision supervision(*model, has_loss ? settings.losses : mse, /*masks_nan=*/false);
  Exercise exercise{model, supervision.objective(), {}, {}, taken.count()};
  for (const importer::Port& input : model->inputs()) {
    const Tensor samples = bench::random_samples({input}, settings.batch_size);
    exercise.inputs.push_back(samples.dim() > 3 ? channels_last(samples) : samples);  // As the apps read images.
  }
  for (const auto& target : supervision.targets())
    exercise.targets.push_back(bench::random_samples(target, settings.batch_size));
  if (exercise.targets.empty()) exercise.targets = {Tensor::empty({settings.batch_size, 0})};
  return exercise;
}

/// Gives each rank's part of a global batch the same samples.
class Repeated final : public data::DatasetView {
 public:
  Repeated(const Exercise& exercise, int ranks)
      : DatasetView(std::make_shared<data::TensorDataset>(listed(exercise.inputs), listed(exercise.targets))),
        ranks_(ranks) {}

  int64_t size() const override { return ranks_ * DatasetView::size(); }
  bool is_fixed_in_memory() const override { return true; }
  void read(const data::Request& request, const Tensor& inputs, const Tensor& targets) override {
    std::vector<int64_t> indices(request.indices.begin(), request.indices.end());
    for (int64_t& index : indices) index %= DatasetView::size();
    data::Request own = request;
    own.indices = indices;
    DatasetView::read(own, inputs, targets);
  }

 private:
  static Tensors listed(const std::vector<Tensor>& each) {
    Tensors all;
    for (const Tensor& tensor : each) all.add(tensor);
    return all;
  }

  int ranks_;
};

/// A model in training, on one batch that the loader gives it again and again.
class Training {
 public:
  Training(const Settings& settings, const std::shared_ptr<Group>& group)
      : exercise_(settings.archive.is_chosen() ? imported(settings, group->size()) : built_in(settings)),
        device_(group->device()),
        stepper_(*exercise_.model, exercise_.objective, group, with_optimizer(settings)),
        samples_(exercise_, group->size()),
        loader_(samples_, {.global_batch = samples_.size(), .shuffle = false}, group->transport(), device_) {}

  double load_seconds() const { return exercise_.load_seconds; }
  double seconds_a_step(int64_t steps) {
    return bench::seconds_each(device_, steps, [&] { stepper_.run(loader_.step(steps_++)); });
  }
  int64_t skipped_steps() { return stepper_.optimizer().skipped_steps(); }
  std::shared_ptr<Parameters> parameters() const { return exercise_.model->parameters(); }

 private:
  static StepperOptions with_optimizer(const Settings& settings) {
    const std::string name = std::filesystem::path(settings.name()).stem();
    const bool adam = name.starts_with("aracena") || name == "autoencoder";
    StepperOptions options = settings.step;
    options.optimizer = adam ? OptimizerKind::kAdam : OptimizerKind::kSgd;
    options.lr = adam ? 1e-3 : 0.01;
    return options;
  }

  Exercise exercise_;
  Device device_;
  Stepper stepper_;
  Repeated samples_;
  data::Loader loader_;
  int64_t steps_ = 0;
};

double peak_host_mb() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kilobytes = 0; word == "VmHWM:" && status >> kilobytes) return kilobytes / 1024;
  }
  return kernels::kNaN;
}

/// Prints Horovod's lines, and returns the mean rate of a rank.
double measure(const World& world, const Settings& settings, Console& console, Json& report) {
  const char* unit = world.device().is_cuda() ? "GPU" : "CPU";
  console.line(fmt::format("Model: {}\nBatch size: {}\nNumber of {}s: {}\nHardware: {}\nRunning warmup...",
                           settings.name(), settings.batch_size, unit, world.size(), describe_hardware(world)));
  Training training(settings, world.group());
  const double loaded_mb = peak_host_mb();
  training.seconds_a_step(1);
  report["first_step_ended"] =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  training.seconds_a_step(std::max<int64_t>(settings.warmup_batches - 1, 0));

  console.line("Running benchmark...");
  std::vector<double> rates;
  for (int64_t i = 0; i < settings.iterations; ++i) {
    rates.push_back(static_cast<double>(settings.batch_size) / training.seconds_a_step(settings.batches_per_iteration));
    console.line(fmt::format("Iter #{}: {:.1f} img/sec per {}", i, rates.back(), unit));
  }
  const auto count = static_cast<double>(rates.size());
  const double mean = std::accumulate(rates.begin(), rates.end(), 0.0) / count;
  double variance = 0;
  for (const double rate : rates) variance += (rate - mean) * (rate - mean) / count;
  const double spread = 1.96 * std::sqrt(variance);
  console.line(fmt::format("Img/sec per {}: {:.1f} +-{:.1f}", unit, mean, spread));
  console.line(fmt::format("Total img/sec on {} {}(s): {:.1f} +-{:.1f}", world.size(), unit, world.size() * mean,
                           world.size() * spread));
  const int64_t skipped = training.skipped_steps();
  if (skipped > 0) console.line(fmt::format("{} updates were skipped as not finite, which flatters the rate", skipped));

  const int64_t reserved = world.device().backend().allocator().statistics().most_bytes_reserved;
  report.update(
      {{"samples_per_second", world.size() * mean}, {"skipped_steps", skipped}, {"peak_host_mb", peak_host_mb()}});
  report["peak_device_mb"] = world.device().is_cuda() ? reserved >> 20 : 0;
  if (!settings.archive.is_chosen()) return mean;
  report.update({{"load_seconds", training.load_seconds()}, {"loaded_host_mb", loaded_mb}});
  console.line(
      fmt::format("Loading: {:.2f} s\nPeak memory: {:.0f} MB on the host, {:.0f} MB of it before the first step{}",
                  training.load_seconds(), peak_host_mb(), loaded_mb,
                  world.device().is_cuda() ? fmt::format("; {} MB on the GPU", reserved >> 20) : ""));
  return mean;
}

/// Times the two halves of a step apart: each rank training alone, at the same time, and the sums with nothing else.
void explain(const World& world, const Settings& settings, double rate, Console& console, Json& report) {
  Training alone(settings, std::make_shared<Group>(std::make_unique<SoloTransport>(), world.device()));
  alone.seconds_a_step(std::max<int64_t>(settings.warmup_batches, 2));
  world.transport().gather("", "the start of a timing");
  const double compute = alone.seconds_a_step(settings.iterations * settings.batches_per_iteration);
  const double step = static_cast<double>(settings.batch_size) / rate;

  Reducer reducer(alone.parameters(), world.group(), settings.step.parallel.reducer);
  alone.parameters()->sums().fill(0);
  const auto bytes = static_cast<double>(reducer.sum_all());
  world.device().backend().compute_stream().synchronize();
  const double sums = bench::seconds_each(world.device(), settings.batches_per_iteration, [&] { reducer.sum_all(); });
  const double bandwidth = bench::bus_factor(world.size()) * bytes / sums / 1e9;

  console.line(
      fmt::format("Scaling efficiency: {:.1f}% of the same ranks without communication", 100 * compute / step));
  console.line(fmt::format("Exposed communication: {:.3f} ms of a {:.3f} ms step; the sums alone take {:.3f} ms",
                           1e3 * (step - compute), 1e3 * step, 1e3 * sums));
  console.line(fmt::format("Bus bandwidth: {:.3f} GB/s, on {:.2f} MB a step", bandwidth, bytes / 1e6));
  report.update({{"scaling_efficiency", compute / step}, {"exposed_communication_seconds", step - compute}});
  report.update({{"communication_seconds", sums}, {"bus_gb_per_second", bandwidth}, {"bytes_summed", bytes}});
}

void benchmark(const World& world, const Settings& settings) {
  Console console(world.rank() == 0);
  Json report = {{"model", settings.name()},
                 {"batch_size", settings.batch_size},
                 {"ranks", world.size()},
                 {"hardware", world.device().backend().description()},
                 {"precision", name_of(settings.step.precision)}};
  const double rate = measure(world, settings, console, report);
  if (settings.explain && world.size() > 1) explain(world, settings, rate, console, report);
  if (settings.explain && world.size() == 1) {
    console.line("Scaling efficiency: 100.0%\nExposed communication: 0 ms\nBus bandwidth: none, with one rank");
  }
  if (world.rank() == 0 && !settings.json.empty()) replace_file(settings.json, report.dump(2) + "\n");
  require_output_written();
}

}  // namespace

int main(int argc, char** argv) {
  const auto& names = models::workload_names();
  Settings settings{.model = static_cast<size_t>(std::find(names.begin(), names.end(), "resnet50") - names.begin())};
  WorldOptions world;
  Flags flags("allreduce_scaling", "Measures whole training steps on synthetic data.",
              "mpirun -np 4 allreduce_scaling --model resnet50 --batch-size 128 --precision bf16");
  flags.group("Benchmark");
  flags.choice("--model", settings.model, names, "What to train; a .pt2 file is a PyTorch model");
  settings.archive.add_flags(flags);
  flags.texts("--loss", settings.losses, "NAME[:WEIGHT],...",
              "For its outputs, as in lockstep train; otherwise the archive's, or mse");
  flags.number("--batch-size", settings.batch_size, {1}, "Samples on each rank");
  flags.number("--num-warmup-batches", settings.warmup_batches, {},
               "Steps before timing starts; at least one is taken");
  flags.number("--num-batches-per-iter", settings.batches_per_iteration, {1}, "Steps in each timing");
  flags.number("--num-iters", settings.iterations, {1}, "Timings");
  flags.toggle("--rate-only", settings.explain, false, "Do not go on to time the ranks without communication");
  flags.text("--json", settings.json, "Also write the result to this file");
  add_execution_flags(flags, world, settings.step);
  flags.toggle("--no-cuda", world.device, DeviceChoice::kCpu, "The same as --device cpu");
  flags.toggle("--no-overlap", settings.step.parallel.reducer.overlap, false, "Sum gradients only after backward");
  return run_program(argc, argv, flags, world, [&](const World& joined) {
    settings.archive.validate(flags);
    if (!settings.losses.empty() && !settings.archive.is_chosen())
      fail("--loss is for a PyTorch model, as in --model model.pt2");
    benchmark(joined, settings);
  });
}
