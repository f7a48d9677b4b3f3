// Runs under mpirun. Most tests train once on all ranks and once on each rank alone, and compare the two.

#include "ranks/ranks.hpp"

#include <numeric>

#include "lockstep/data/loading/loader.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/loop/cross_validation.hpp"
#include "lockstep/train/loop/predict.hpp"

#include "support/clouds.hpp"
#include "support/heads.hpp"
#include "support/samples.hpp"
#include "support/training.hpp"

namespace lockstep::test {

World* world = nullptr;

namespace {

TEST(Ranks, TrainTheModelThatOneRankWould) {
  const Windows windows(15);  // The last batch has one sample.
  windows.inputs.data()[40] = kernels::kNaN;
  for (const int64_t passes : {1, 2}) {
    expect_what_one_rank_gives([&](const auto& group) {
      TrainOptions options = short_run(7);
      options.epochs = 3;
      options.accumulate = passes;
      options.step.parallel.reducer.bucket_mb = 0.01;
      auto [state, summary] = train_cnn(windows, group, options);
      EXPECT_EQ(summary.skipped_samples, 2);
      for (const auto& [name, score] : summary.metrics) state[name] = Tensor::full({}, static_cast<float>(score));
      return state;
    });
  }
}

TEST(Ranks, TrainMaskedAndWeightedHeadsAsOneRankWould) {
  for (const int64_t passes : {1, 2}) {  // With two, some ranks have no samples.
    TrainOptions options = short_run(5);
    options.accumulate = passes;
    options.step.ema = 0.5;
    expect_what_one_rank_gives([&](const auto& group) { return train_three_heads(group, options, passes == 1); });
  }
}

TEST(Ranks, TrainEachModelAsOneRankWould) {
  for (const std::string& name : kArchitectures) {
    const StateDict together = train_miniature(name, world->group());
    expect_identical_replicas(together);
    EXPECT_TRUE(close(together, train_miniature(name, solo(Device::cpu())), 1e-3)) << name;
  }
}

TEST(Ranks, TrainOnOctreesOfAnySizeAsOneRankWould) {
  expect_what_one_rank_gives([](const auto& group) { return train_ocnn(group, true); });
}

TEST(Ranks, SumArraysOfAnyLengthInBothTypes) {
  const int ranks = world->size();
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    for (const int64_t count : {1, 5, 70'001, 2'500'003}) {
      std::vector<float> own(count), expected(count);
      for (int64_t i = 0; i < count; ++i) {
        own[i] = static_cast<float>(i % 251 + world->rank());
        expected[i] = static_cast<float>(ranks * (i % 251)) + static_cast<float>(ranks * (ranks - 1)) / 2;
      }
      const Tensor values = cast(Tensor::from(own, {count}), dtype).to(world->device());
      world->group()->all_reduce(values);
      EXPECT_TRUE(values.to_vector() == expected) << count << " of " << name_of(dtype);
    }
  }
}

TEST(Ranks, SumGradientsInFloat16WhenAsked) {
  TrainOptions options = short_run(7);
  options.step.parallel.reducer = {.bucket_mb = 0.01, .fp16 = true};
  const Outcome halved = train_cnn(Windows(15), world->group(), options);
  expect_identical_replicas(halved.state);
  options.step.parallel.reducer.fp16 = false;
  const Outcome exact = train_cnn(Windows(15), world->group(), options);
  EXPECT_TRUE(close(halved.state, exact.state, 0x1p-8));
  EXPECT_FALSE(close(halved.state, exact.state, 1e-6));
}

TEST(Ranks, ShareTheStatisticsOfASyncBatchNormUnasked) {
  const Windows windows(5);
  data::TensorDataset dataset(windows.inputs, windows.targets);
  expect_what_one_rank_gives([&](const auto& group) {
    manual_seed(1);
    nn::Sequential model{nn::SyncBatchNorm(2), nn::Conv1d(2, 1, 1)};
    TrainOptions options = short_run(5);
    options.step.parallel.sync_bn = false;
    train({model, mse_loss, dataset}, group, options);
    return snapshot(model.state_dict());
  });
}

TEST(Ranks, AgreeOnRunningStatisticsWithoutSyncBatchNorm) {
  TrainOptions options = short_run(7);
  options.step.parallel.sync_bn = false;
  const Outcome first = train_cnn(Windows(15), world->group(), options);
  expect_identical_replicas(first.state);
  EXPECT_EQ(first.state.at("model.1.num_batches_tracked").item<int64_t>(), 6);
  EXPECT_TRUE(close(train_cnn(Windows(15), world->group(), options).state, first.state, 0));
}

TEST(Ranks, DivideAWeightedLossByTheGlobalWeight) {
  static const std::vector<float> class_weights = {0.2, 5, 0};
  struct Weighted : data::TensorDataset {
    using TensorDataset::TensorDataset;
    double weight(const Tensor& labels, int64_t row) const override {
      return class_weights[labels.data<int32_t>()[row]];
    }
  };
  Generator random(1);
  Weighted dataset(random_normal({9, 4}, 1, random), Tensor::from<int32_t>({2, 2, 2, 0, 1, 0, 0, 2, 1}, {9}));
  expect_what_one_rank_gives([&](const auto& group) {
    manual_seed(2);
    nn::Linear model(4, 3);
    const Tensor weights = Tensor::from(class_weights, {3}, group->device());
    const auto loss = [&](const Tensor& logits, const Tensor& labels) {
      return cross_entropy(logits, labels, weights);
    };
    TrainOptions options = short_run(5);
    options.shuffle = false;
    EXPECT_EQ(train({model, loss, dataset}, group, options).skipped_steps, 0);
    return snapshot(model.state_dict());
  });
}

/// Uses one layer twice, one only when told to, and one never.
struct Branching : nn::Module {
  Tensor forward(const Tensor& x) override { return twice(tanh(twice(branch ? sometimes(x) : x))); }
  nn::Linear& sometimes = add("sometimes", nn::Linear(3, 3));
  nn::Linear& twice = add("twice", nn::Linear(3, 3));
  nn::Linear& never = add("never", nn::Linear(3, 3));
  bool branch = false;
};

TEST(Ranks, CopeWithUnusedAndSharedParametersAndRepeatedBackward) {
  expect_what_one_rank_gives([&](const auto& group) {
    manual_seed(group->rank());  // Only rank 0's weights should matter.
    Branching model;
    DataParallel parallel(model, group, {.reducer = {.bucket_mb = 0}});
    optim::SGD sgd(model.parameters(), {.lr = 0.5});
    for (int pass = 0; pass < 6; ++pass) {
      Tensor loss = Tensor::zeros({}, group->device());
      for (int rank = group->rank(); rank < world->size(); rank += group->size()) {
        Generator random(pass, rank);
        model.branch = pass % 4 == rank;
        loss = loss + mean(exp(model(random_normal({2, 3}, 1, random).to(group->device()))));
      }
      parallel.backward(loss * group->size() / world->size());
      if (pass % 2 == 1) sgd.step();
    }
    return snapshot(model.state_dict());
  });
}

TEST(Ranks, AllSkipAStepThatIsNotFiniteOnOne) {
  nn::Sequential model(nn::Linear(2, 2), nn::BatchNorm(2));
  DataParallel parallel(model, *world);
  optim::Adam adam(model.parameters());
  const StateDict before = snapshot(model.state_dict());
  const double factor = world->rank() == world->size() - 1 ? kernels::kInfinity : 1;
  parallel.backward(mean(model(random_normal({3, 2}).to(world->device()))) * factor);
  adam.step();
  EXPECT_EQ(adam.skipped_steps(), 1);
  EXPECT_TRUE(close(model.state_dict(), before, 0));
}

TEST(Ranks, RefuseModelsThatDiffer) {
  nn::Linear model(2, world->rank() == 1 ? 4 : 3);
  EXPECT_TRUE(fails_with([&] { const DataParallel parallel(model, *world); },
                         {"models differ", "rank 0 has bias float32 (3)", "rank 1 has bias float32 (4)"}));
}

TEST(Ranks, NoticeAReplicaThatHasDrifted) {
  nn::Linear model(1, 1);
  data::TensorDataset samples(Tensor::zeros({8, 1}), Tensor::zeros({8, 1}));
  TrainOptions options = short_run(4);
  options.should_stop = [&] {
    if (world->rank() == 1) model.state_dict().at("weight").fill(7);
    return false;
  };
  EXPECT_TRUE(fails_with(
      [&] {
        train({model, mse_loss, samples}, world->group(), options);
      },
      {"the weights of rank 1 on ", "drifted", "step 2"}));
}

TEST(Ranks, RefuseDataSetsThatDiffer) {
  const Windows windows(world->rank() == 1 ? 9 : 8);
  EXPECT_TRUE(
      fails_with([&] { train_cnn(windows, world->group(), short_run(4)); }, {"differ", "8 training", "9 training"}));
}

TEST(Ranks, AllStopAtOneStepIfOneAsks) {
  TrainOptions options = short_run(2);
  options.should_stop = [calls = 0]() mutable { return world->rank() == 1 && ++calls > 1; };
  const Summary summary = train_cnn(Windows(12), world->group(), options).summary;
  EXPECT_TRUE(summary.interrupted);
  EXPECT_EQ(summary.steps, 4);
}

TEST(Ranks, GetEachSampleAndEachWishHoweverManyStepsShareAnAgreement) {
  constexpr int64_t kSteps = 3000, kBatch = 12, kSpoilt = 1500 * kBatch + 5;
  std::vector<float> values(kSteps * kBatch);
  std::iota(values.begin(), values.end(), 0.F);
  values[kSpoilt] = kernels::kNaN;
  const Tensor numbers = Tensor::from(values, {kSteps * kBatch, 1});
  data::TensorDataset samples(numbers, numbers);
  data::Loader loader(samples, {.global_batch = kBatch, .shuffle = false}, world->transport(), world->device());
  std::vector<double> totals(kSteps);
  std::string saves;
  for (int64_t index = 0; index < kSteps; ++index) {
    const data::Step step = loader.step(index, {.save = index == 1001 && world->rank() == 1});
    ASSERT_EQ(step.non_finite, index == kSpoilt / kBatch ? std::vector{kSpoilt} : std::vector<int64_t>());
    for (const float value : step.passes.at(0).input.to_vector()) totals[index] += value - index * kBatch;
    if (step.wishes.save) saves += fmt::format("{};", index);
  }
  world->transport().sum(std::span(totals), "a test");
  for (int64_t index = 0; index < kSteps; ++index) ASSERT_EQ(totals[index], index == kSpoilt / kBatch ? 61 : 66);
  EXPECT_EQ(std::ranges::count(saves, ';'), 1);
  for (const std::string& other : world->transport().gather(saves, "a test")) EXPECT_EQ(other, saves);
}

TEST(Ranks, AllHearOfABadRead) {
  struct Unreadable : data::TensorDataset {
    using TensorDataset::TensorDataset;
    void read(const data::Request& /*request*/, const Tensor& /*inputs*/, const Tensor& /*targets*/) override {
      if (world->rank() == 1) fail("the disk is gone");
    }
  } dataset(Tensor::zeros({8}), Tensor::zeros({8}));
  data::Loader loader(dataset, {.global_batch = 8}, world->transport(), world->device());
  EXPECT_TRUE(fails_with([&] { loader.step(0); }, {"rank 1: the disk is gone"}));
}

TEST(Ranks, CarryOnAfterAllThrowWhileReadingAhead) {
  data::TensorDataset dataset(Tensor::zeros({64}), Tensor::zeros({64}));
  const auto throw_mid_epoch = [&] {
    data::Loader loader(dataset, {.global_batch = 4}, world->transport(), world->device());
    loader.step(0);
    fail("enough");
  };
  for (int round = 0; round < 50; ++round) EXPECT_TRUE(fails_with(throw_mid_epoch, {"enough"}));
}

TEST(Ranks, SplitIntoGroupsThatSumByThemselves) {
  const std::shared_ptr<Group> group = world->split(world->rank() % 2);
  EXPECT_EQ(group->rank(), world->rank() / 2);
  const Tensor own = Tensor::full({1}, static_cast<float>(1 << world->rank()), world->device());
  group->all_reduce(own);
  EXPECT_EQ(own.item(), (0b0101 << world->rank() % 2) & ((1 << world->size()) - 1));
}

TEST(Ranks, TrainFoldsInPairsAsOneRankWould) {
  Generator random(2);
  const Tensor inputs = random_normal({22, 4}, 1, random);  // Five full batches, and a short one.
  TrainOptions options = short_run(4);
  options.epochs = 1;
  const auto loss = [](const Tensor& logits, const Tensor& labels) { return cross_entropy(logits, labels); };
  std::array trained = {0.0};
  const auto run_fold = [&](int64_t fold, const CrossValidation::Train& train_together) {
    Generator own(fold);
    data::TensorDataset samples(inputs, cast(random_uniform({22}, 0, 3, own), DType::kInt32));
    nn::Linear together(4, 3), alone(4, 3);
    alone.load_state_dict(together.state_dict());
    train_together({.model = together, .loss = loss, .train = samples, .test = &samples});
    train({alone, loss, samples}, solo(Device::cpu()), options);
    EXPECT_TRUE(close(together.state_dict(), alone.state_dict(), 1e-4)) << "fold " << fold;
    ++trained[0];
  };
  EXPECT_EQ(cross_validate({{0, 1, 2}, 3, run_fold, 2}, *world, options).steps, 3 * 6);
  world->transport().sum(std::span<double>(trained), "a test");
  EXPECT_EQ(trained[0], 3 * 2);
}

// Each rank works out the norm for itself, on whatever card or CPU it has.
TEST(Ranks, ClipGradientsToTheSameBits) {
  manual_seed(3);
  nn::Linear model(64, 512);
  DataParallel parallel(model, *world);
  optim::SGD sgd(model.parameters(), {.lr = 1, .max_grad_norm = 1});
  for (int step = 0; step < (world->device().is_cuda() ? 6 : 60); ++step) {
    parallel.backward(
        sum(model(random_normal({1, 64}).to(world->device())) * random_normal({1, 512}).to(world->device())));
    sgd.step();
  }
  expect_identical_replicas(model.state_dict());
}

TEST(Ranks, PredictEachSampleOnceAndInOrder) {
  const Windows windows(11);
  windows.inputs.data()[5 * 32] = kernels::kNaN;
  windows.targets.fill(kernels::kNaN);  // Targets don't matter.
  data::TensorDataset dataset(windows.inputs, windows.targets);
  nn::ReLU model;
  const TemporaryFolder folder;
  predict({model, dataset, [](const Tensor& x) { return -x; }}, folder / "p.h5", *world->group(), short_run(5));
  if (world->rank() != 0) return;
  const Tensor expected = -windows.inputs;
  slice(expected, 0, 5, 6).fill(kernels::kNaN);
  EXPECT_TRUE(close({{"p", read_array(folder / "p.h5", "predictions")}}, {{"p", expected}}, 0));
  EXPECT_EQ(read_array<int64_t>(folder / "p.h5", "indices").to_vector<int64_t>(), data::index_range(0, 11));
}

TEST(Ranks, RunTheLoopOfTheReadme) {
  const World& job = *world;
  manual_seed(0);
  const Tensor x = random_normal({1000, 16});
  data::TensorDataset samples(x, mean(x, {1}, true));
  data::Loader batches(samples, {.global_batch = 128}, job.transport(), job.device());
  nn::Sequential net{nn::Linear(16, 64), nn::ReLU(), nn::Dropout(0.1), nn::Linear(64, 1)};
  DataParallel replicas(net, job);
  optim::SGD sgd(net.parameters(), {.lr = 0.05, .momentum = 0.9});
  std::vector<float> losses;
  for (const data::Batch& batch : batches.epoch(0)) {
    replicas.backward(mse_loss(net(batch.input), batch.target));
    sgd.step();
    losses.push_back(replicas.loss().item());
  }
  ASSERT_EQ(losses.size(), 8);
  EXPECT_LT(losses.back(), losses.front() / 2);
  expect_identical_replicas(net.state_dict());
}

}  // namespace
}  // namespace lockstep::test

int main(int argc, char** argv) {
  using namespace lockstep;
  testing::InitGoogleTest(&argc, argv);
  const bool on_gpu = environment_number("LOCKSTEP_TEST_GPU") == 1;
  World world = World::join(argc, argv, {on_gpu ? DeviceChoice::kCuda : DeviceChoice::kCpu, 60});
  if (world.size() < 2) {
    fmt::print(stderr, "these tests need mpirun and two ranks or more\n");
    return 1;
  }
  if (world.rank() == 0)
    fmt::print("{} ranks on {}, through {}\n", world.size(), world.device().name(), world.group()->channel_name());
  test::world = &world;
  return RUN_ALL_TESTS();
}
