// Times a sum over the ranks against its size, through the channel that training would use. Run it under a launcher.

#include <benchmark/benchmark.h>

#include "lockstep/comm/job/world.hpp"
#include "lockstep/kernels/error.hpp"

#include "timing.hpp"

using namespace lockstep;

namespace {

/// For the ranks that do not speak.
class Silence final : public benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

// Every rank reports the same time, so all decide on the same number of iterations.
void measure(benchmark::State& state, const World* world, DType dtype) {
  constexpr int kCalls = 4;
  const Tensor values = Tensor::zeros({state.range(0) / size_of(dtype)}, world->device(), dtype);
  const auto sum = [&] { world->group()->all_reduce(values); };
  bench::seconds_each(world->device(), 1, sum);
  double total = 0;
  while (state.KeepRunning()) {
    double seconds = bench::seconds_each(world->device(), kCalls, sum) / world->size();
    world->transport().sum(std::span(&seconds, 1), "the mean of timings");
    state.SetIterationTime(seconds);
    total += seconds;
  }
  const auto bytes = static_cast<double>(values.bytes() * state.iterations());
  state.SetLabel(fmt::format("{:.3f} GB/s on the bus", bench::bus_factor(world->size()) * bytes / total / 1e9));
}

}  // namespace

int main(int argc, char** argv) {
  const World world = World::join(argc, argv);
  if (world.size() == 1) {
    fmt::print(stderr, "error: one rank has nothing to sum; try mpirun -np 2 {}\n", argv[0]);
    return 1;
  }
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    benchmark::RegisterBenchmark(std::string(name_of(dtype)).c_str(), measure, &world, dtype)
        ->RangeMultiplier(8)
        ->Range(256, 64 << 20)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("ranks", fmt::format("{}, through {}", world.size(), world.group()->channel_name()));
  Silence silence;
  benchmark::RunSpecifiedBenchmarks(world.rank() == 0 ? nullptr : &silence);
}
