// Counts what the host asks of its GPU and of NCCL, on two ranks with a GPU each.

#include <cmath>

#include "lockstep/data/loading/loader.hpp"

#include "cudasim/cudasim.hpp"
#include "cudasim/memory.hpp"
#include "support/training.hpp"

namespace lockstep::test {

extern World* world;

namespace {

cudasim::Counters calls_in_a_later_step(const StepperOptions& options) {
  data::TensorDataset dataset(Tensor::zeros({8, 64}), Tensor::zeros({8, 64}));
  nn::Linear model(64, 64, {.bias = false});
  Stepper stepper(model, mse_loss, world->group(), options);
  data::Loader loader(dataset, {.global_batch = 4}, world->transport(), world->device());
  for (int step = 0; step < 3; ++step) {
    cudasim::counters() = {};
    stepper.run(loader.step(step));
  }
  const cudasim::Counters calls = cudasim::counters();
  world->device().backend().compute_stream().synchronize();
  return calls;
}

TEST(NcclOverhead, AStepWithItsSumsIsOneGraphLaunch) {
  const cudasim::Counters calls = calls_in_a_later_step({.parallel = {.reducer = {.fp16 = true}}});
  EXPECT_EQ(calls.graph_launches, 1);
  EXPECT_EQ(calls.launches + calls.allocations + calls.stream_synchronisations + calls.bytes_summed, 0);
}

TEST(NcclOverhead, ALoneSumIsOneLaunch) {
  const Tensor values = Tensor::full({4}, 1, world->device());
  cudasim::counters() = {};
  world->group()->all_reduce(values);
  EXPECT_EQ(cudasim::counters().launches, 1);
  EXPECT_EQ(values.to_vector(), std::vector<float>(4, 2));
}

TEST(NcclOverhead, Float16HalvesTheBytesOfGradients) {
  constexpr int64_t kLossBytes = 256;
  EXPECT_EQ(calls_in_a_later_step({.graph = false}).bytes_summed, 4 * 64 * 64 + kLossBytes);
  EXPECT_EQ(calls_in_a_later_step({.graph = false, .parallel = {.reducer = {.fp16 = true}}}).bytes_summed,
            2 * 64 * 64 + kLossBytes);
}

TEST(NcclOverhead, AllRanksDropTheirGraphsIfOneIsShortOfMemory) {
  data::TensorDataset dataset(Tensor::zeros({14, 2}), Tensor::zeros({14, 2}));
  nn::Sequential model{nn::Linear(2, 512), nn::ReLU(), nn::Linear(512, 2)};
  Stepper stepper(model, mse_loss, world->group(), {});
  data::Loader loader(dataset, {.global_batch = 4}, world->transport(), world->device());
  world->device().backend().allocator().release_cache();
  stepper.run(loader.step(0));
  cudasim::DeviceMemory& memory = cudasim::device_memory();
  const size_t capacity = memory.capacity;
  if (world->rank() == 1) memory.capacity = memory.in_use + 4096;
  for (int step = 1; step < 4; ++step) stepper.run(loader.step(step));
  cudasim::counters() = {};
  for (int step = 4; step < 7; ++step) stepper.run(loader.step(step));
  EXPECT_EQ(cudasim::counters().graph_launches, 2) << "after the short step, the first is eager again";
  EXPECT_TRUE(std::isfinite(stepper.loss().item()));
  memory.capacity = capacity;
}

}  // namespace
}  // namespace lockstep::test
