// Counts what the host asks of the GPU in a steady-state step.

#include <cuda_runtime_api.h>

#include <map>

#include "lockstep/data/loading/loader.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/layers/models/workloads.hpp"

#include "cudasim/cudasim.hpp"
#include "cudasim/traffic.hpp"
#include "support/clouds.hpp"
#include "support/heads.hpp"

namespace lockstep::test {
namespace {

/// Three steps of a global batch of four, after two to warm up.
cudasim::Counters calls_in_three_steps(data::Dataset& dataset, const StepperOptions& options) {
  models::AracenaCnn model(2, 1);
  const auto group = solo(Device::cuda());
  Stepper stepper(model, poisson_nll_loss, group, options);
  data::Loader loader(dataset, {.global_batch = 4}, group->transport(), group->device());
  for (int step = 0; step < 5; ++step) {
    if (step == 2) cudasim::counters() = {};
    stepper.run(loader.step(step));
  }
  return cudasim::counters();
}

cudasim::Counters calls_in_three_steps(const StepperOptions& options) {
  const Windows windows(8);
  data::TensorDataset dataset(windows.inputs, windows.targets);
  return calls_in_three_steps(dataset, options);
}

TEST(Overhead, AStepIsOneGraphLaunch) {
  for (const StepperOptions& options : {StepperOptions{}, {.precision = Precision::kFp16, .autotune = true}}) {
    const cudasim::Counters calls = calls_in_three_steps(options);
    EXPECT_EQ(calls.graph_launches, 3);
    EXPECT_EQ(calls.launches, 0);
    EXPECT_EQ(calls.allocations, 0);
    EXPECT_EQ(calls.stream_synchronisations, 0);
  }
}

TEST(Overhead, AGraphClearsTheLibrariesCountersWithKernels) {
  calls_in_three_steps({});
  Device::cuda().backend().compute_stream().synchronize();
  EXPECT_EQ(cudasim::counters().memsets_replayed == 0, CUDART_VERSION >= 13000);
}

TEST(Overhead, ATrainersStepOfMaskedHeadsAndGroupsIsOneGraphLaunch) {
  ThreeHeads model;
  ThreeTargets samples(40, /*is_fixed=*/false);
  Trainer trainer({.model = model, .train = samples, .heads = three_heads(Device::cuda())}, solo(Device::cuda()),
                  {.batch_size = 4, .shuffle = false, .step = {.no_decay = {"*.bias"}, .ema = 0.9}, .quiet = true});
  trainer.advance(3);  // The first is not full.
  cudasim::counters() = {};
  for (int step = 0; step < 3; ++step) trainer.advance(1);
  EXPECT_EQ(cudasim::counters().graph_launches, 3);
  EXPECT_EQ(cudasim::counters().launches, 0);
  EXPECT_EQ(cudasim::counters().allocations, 0);
  EXPECT_EQ(cudasim::counters().stream_synchronisations, 0);
}

TEST(Overhead, GroupsAndTheAverageAddNoKernelToTheUpdate) {
  const StepperOptions tuned{.graph = false, .lr_scale = {{"head", 2}}, .no_decay = {"*.bias"}, .ema = 0.9};
  EXPECT_EQ(calls_in_three_steps(tuned).launches, calls_in_three_steps({.graph = false}).launches);
}

TEST(Overhead, AnEagerStepNeitherAllocatesNorWaits) {
  const cudasim::Counters calls = calls_in_three_steps({.graph = false});
  EXPECT_EQ(calls.graph_launches, 0);
  EXPECT_EQ(calls.allocations, 0);
  EXPECT_EQ(calls.stream_synchronisations, 0);
}

TEST(Overhead, AStepOnOctreesNeverWaitsAndUploadsOnlyTheirCells) {
  WithOctrees dataset(Tensor::zeros({2, 3, 64}), Tensor::zeros({2, 4}));
  models::Ocnn model(4, kNarrowOcnn);
  const auto group = solo(Device::cuda());
  Stepper stepper(model, summed_mse_loss, group, {});
  data::Loader loader(dataset, {.global_batch = 2}, group->transport(), group->device());
  stepper.run(loader.step(0));
  cudasim::counters() = {};
  stepper.run(loader.step(1));
  EXPECT_EQ(cudasim::counters().graph_launches, 0);
  EXPECT_EQ(cudasim::counters().stream_synchronisations, 0);
  EXPECT_LT(cudasim::counters().bytes_uploaded, dataset.most_structure(2));
}

TEST(Overhead, OnlyIndicesCrossTheBusForAFixedDataSet) {
  const Windows windows(8, 256);
  data::TensorDataset streamed(windows.inputs, windows.targets);
  FixedSamples fixed(windows.inputs, windows.targets);
  const int64_t sample_bytes = streamed.input().bytes() + streamed.target().bytes();
  EXPECT_GE(calls_in_three_steps(streamed, {}).bytes_uploaded, 3 * 4 * sample_bytes);
  EXPECT_LE(calls_in_three_steps(fixed, {}).bytes_uploaded, 3 * 1024);
}

TEST(Overhead, TheFusedOpIsOnePassAfterItsStatisticsEachWay) {
  const Device gpu = Device::cuda();
  nn::BatchNorm norm(16);
  norm.to(gpu);
  const Tensor ones = Tensor::full({600, 16}, 1, gpu);
  const Tensor x = ones.clone().set_requires_grad(), residual = ones.clone().set_requires_grad();
  const BatchScope scope({unplanned_random_words(600, gpu)});
  cudasim::counters() = {};
  const Tensor y = norm.fuse(x, {.residual = residual, .activation = kernels::fn::Relu{}, .dropout = 0.5});
  EXPECT_EQ(cudasim::counters().launches, 2 + 1) << "statistics take two kernels";
  autograd::BackwardPass(y).run(ones);
  EXPECT_EQ(cudasim::counters().launches, 2 * (2 + 1));
}

struct Cost {
  int64_t batch, launches, megabytes;
};

// docs/performance.md has these counts.
TEST(Overhead, LaunchesAndBytesOfEachModelsStep) {
  const Device gpu = Device::cuda();
  const std::map<std::string, Cost> expected = {{"aracena_cnn", {32, 52, 75}}, {"aracena_mlp", {4, 48, 405}},
                                                {"autoencoder", {64, 32, 81}}, {"lidar_cnn", {100, 54, 48}},
                                                {"mnist_cnn", {128, 47, 139}}, {"resnet50", {2, 470, 1097}}};
  for (const auto& [name, cost] : expected) {
    const models::Workload workload = models::make_workload(name);
    workload.model->to(gpu);
    const Tensor x = workload.random_inputs(cost.batch).to(gpu), target = workload.random_targets(cost.batch).to(gpu);
    optim::SGD optimizer(workload.model->parameters());
    const BatchScope scope({unplanned_random_words(cost.batch, gpu)});
    gpu.backend().compute_stream().synchronize();
    cudasim::counters() = {};
    const cudasim::Traffic traffic;
    const Autocast autocast(Precision::kBf16, workload.model->parameters()->values());
    workload.loss((*workload.model)(x), target).backward();
    optimizer.step();
    gpu.backend().compute_stream().synchronize();
    EXPECT_EQ(optimizer.state_dict()["steps"].item(), 1) << name << " skipped its update";
    EXPECT_EQ(cudasim::counters().launches, cost.launches) << name;
    EXPECT_EQ(cudasim::counters().bytes_moved / 1'000'000, cost.megabytes) << name;
  }
}

TEST(Overhead, TrafficIsWhatAKernelReadsAndWrites) {
  const Tensor x = Tensor::zeros({1 << 20}, Device::cuda()), y = x.clone();
  const auto arrays_moved = [&](const std::function<void()>& work) {
    x.backend().compute_stream().synchronize();
    cudasim::counters() = {};
    const cudasim::Traffic traffic;
    work();
    x.backend().compute_stream().synchronize();
    return cudasim::counters().bytes_moved / x.bytes();
  };
  EXPECT_EQ(arrays_moved([&] { x.fill(1); }), 1);
  EXPECT_EQ(arrays_moved([&] { sum(x); }), 1);
  EXPECT_EQ(arrays_moved([&] { x + y; }), 3);
  EXPECT_EQ(arrays_moved([&] { compute::map_into("test", x, kernels::fn::Add{}, {x, y}); }), 3);
}

TEST(Overhead, AttentionInSixteenBitsIsThreeLaunches) {
  const Tensor heads = Tensor::full({1, 2, 3, 8}, 1, Device::cuda(), DType::kBFloat16);
  const auto leaf = [&] { return heads.clone().set_requires_grad(); };
  const Tensor q = leaf(), k = leaf(), v = leaf();
  const Autocast autocast(Precision::kBf16);
  cudasim::counters() = {};
  autograd::BackwardPass(scaled_dot_product_attention(q, k, v)).run(heads);
  EXPECT_EQ(cudasim::counters().launches, 3 + 3) << "each leaf copies its gradient";
}

TEST(Overhead, CachedPinnedMemoryIsFreedWhenItRunsOut) {
  kernels::Allocator& pinned = Device::cuda().backend().pinned_allocator();
  pinned.allocate(1024);
  EXPECT_GE(pinned.statistics().bytes_reserved, 1024);
  EXPECT_TRUE(fails_with([&] { pinned.allocate(int64_t{1} << 40); }, {"out of pinned host memory"}));
  EXPECT_EQ(pinned.statistics().bytes_reserved, 0);
}

}  // namespace
}  // namespace lockstep::test
