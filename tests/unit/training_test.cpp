#include "support/training.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

#include "lockstep/data/loading/loader.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/trace.hpp"

namespace lockstep::test {
namespace {

/// Notes how many values each sum has, and sums nothing.
class RecordingChannel final : public Channel {
 public:
  explicit RecordingChannel(std::vector<std::string>& events) : events_(events) {}
  void start_sum(const Tensor& tensor, const char* /*name*/) override {
    events_.push_back("sum " + std::to_string(tensor.numel()));
  }
  void finish() override { events_.emplace_back("finish"); }
  bool capturable() const override { return false; }
  std::string name() const override { return "recording"; }

 private:
  std::vector<std::string>& events_;
};

/// What happens, in order, in one backward pass through two layers with a norm between them.
std::vector<std::string> events_of_backward(const DataParallelOptions& options, bool is_static = true) {
  struct Net : nn::Module {
    explicit Net(bool declared) : declared_static(declared) {}
    Tensor forward(const Tensor& x) override { return last(norm(first(x))); }
    bool is_static() const override { return declared_static; }
    bool declared_static;
    nn::Linear& first = add("first", nn::Linear(64, 64, {.bias = false}));
    nn::BatchNorm& norm = add("norm", nn::BatchNorm(64));
    nn::Linear& last = add("last", nn::Linear(64, 128, {.bias = false}));
  } model(is_static);
  std::vector<std::string> events;
  const auto group = std::make_shared<Group>(std::make_unique<SoloTransport>(), Device::cpu(),
                                             std::make_unique<RecordingChannel>(events));
  DataParallel parallel(model, group, options);
  model.first.weight().on_gradient([&](const Tensor&) { events.emplace_back("backward ends"); });
  parallel.backward(mean(model(random_normal({4, 64}))));
  return events;
}

TEST(Reducer, StartsTheFirstBucketBeforeBackwardEnds) {
  using Events = std::vector<std::string>;
  // The last bucket has the first layer, the norm's two parameters, its three rows of statistics, and the loss.
  const Events overlapped = {"sum 8192", "backward ends", "sum 4480", "finish"};
  const Events afterwards = {"backward ends", "sum 8192", "sum 4480", "finish"};
  EXPECT_EQ(events_of_backward({.reducer = {.bucket_mb = 0.01}}), overlapped);
  EXPECT_EQ(events_of_backward({.sync_bn = true, .reducer = {.bucket_mb = 0.01}}), overlapped);
  EXPECT_EQ(events_of_backward({.sync_bn = true, .reducer = {.bucket_mb = 0.01}}, false), afterwards);
  EXPECT_EQ(events_of_backward({.reducer = {.bucket_mb = 0.01, .overlap = false}}), afterwards);
}

TEST(Trainer, GivesItsFolderUpIfItFailsBeforeWritingAnything) {
  const TemporaryFolder folder;
  TrainOptions options = short_run(4);
  options.out = folder / "run";
  const Windows unusable(4);
  unusable.inputs.fill(kernels::kNaN);
  const auto train_on = [&](const Windows& windows) { return train_cnn(windows, solo(Device::cpu()), options); };
  EXPECT_TRUE(fails_with([&] { train_on(unusable); }, {"every training sample has a NaN"}));
  EXPECT_EQ(train_on(Windows(4)).summary.steps, 2);
  EXPECT_TRUE(fails_with([&] { train_on(Windows(4)); }, {"holds a run already"}));
}

LOCKSTEP_ON_EACH_DEVICE(Training);

TEST_P(Training, GivesTheCpusResultsWithDropoutAndAnOddLastBatch) {
  const Windows windows(14);
  const Outcome expected = train_cnn(windows, solo(Device::cpu()), short_run(4));
  const Outcome actual = train_cnn(windows, solo(device()), short_run(4));
  EXPECT_TRUE(close(actual.state, expected.state, device().is_cuda() ? 1e-4 : 0));
  EXPECT_NEAR(actual.summary.metrics[1].second, expected.summary.metrics[1].second, 1e-4);
}

TEST_P(Training, AccumulatesToTheGradientOfTheWholeBatch) {
  const Windows windows(14);
  data::TensorDataset dataset(windows.inputs, windows.targets);
  const auto run = [&](int64_t passes) {
    manual_seed(1);
    nn::Sequential model(nn::Conv1d(2, 8, 3, {.padding = 1}), nn::Softplus(), nn::Dropout(0.3), nn::Conv1d(8, 1, 1));
    TrainOptions options = short_run(5);
    options.accumulate = passes;
    train({model, mse_loss, dataset}, solo(device()), options);
    return snapshot(model.state_dict());
  };
  EXPECT_TRUE(close(run(3), run(1), 1e-5));
}

TEST_P(Training, GivesTheSameBitsFromADataSetThatTheDeviceKeeps) {
  const Windows windows(14);
  windows.inputs.data()[40] = kernels::kNaN;
  const auto run = [&](data::Dataset&& dataset) {
    manual_seed(1);
    models::AracenaCnn model(2, 1);
    TrainOptions options = short_run(4);
    options.accumulate = 2;
    EXPECT_EQ(train({model, poisson_nll_loss, dataset}, solo(device()), options).skipped_samples, 1);
    return snapshot(model.state_dict());
  };
  const Tensor inputs = channels_last(windows.inputs);
  EXPECT_TRUE(close(run(FixedSamples(inputs, windows.targets)), run(data::TensorDataset(inputs, windows.targets)), 0));
}

TEST_P(Training, FoldsALeadingBatchNormWithoutChangingTheResult) {
  const auto run = [](bool folds) {
    manual_seed(1);
    nn::Sequential model{nn::BatchNorm(7), nn::Linear(7, 3)};
    model.state_dict()["0.weight"].copy_from(random_uniform({7}, 0.5, 2));
    model.state_dict()["0.bias"].copy_from(random_normal({7}));
    model.to(device());
    optim::SGD sgd(model.parameters(), {.lr = 1});
    const Tensor x = (random_normal({9, 7}) + 3).to(device()).set_requires_grad(!folds);
    mean(exp(model(x))).backward();
    sgd.step();
    return snapshot(model.state_dict());
  };
  EXPECT_TRUE(close(run(true), run(false), 1e-5));
}

TEST_P(Training, PoolsTheFirstOfAWindowIfANormsWeightIsZero) {
  nn::BatchNorm norm(1);
  norm.state_dict()["weight"].fill(0);
  norm.to(device());
  const Tensor x = Tensor::from(std::vector{-1.F, 1.F, -1.F, 1.F}, {1, 1, 4}).to(device());
  sum(fused_max_pool(x, {.norm = norm.normalization()}, 2)).backward();
  EXPECT_NEAR(norm.normalization().weight.grad().item(), -2, 1e-4);
}

TEST_P(Training, ConvertsTheWeightsOfLayersThatRunOutOfOrder) {
  const Precision precision = device().backend().supports(Precision::kBf16) ? Precision::kBf16 : Precision::kFp32;
  const auto large = std::make_shared<nn::Linear>(2, 1 << 19), small = std::make_shared<nn::Linear>(3, 2);
  nn::Sequential model{large, small};
  model.to(device());
  const Tensor x = random_normal({1, 3}).to(device());
  const auto run = [&](const Tensor& weights) {
    const Autocast autocast(precision, weights);
    return (*large)((*small)(x)).to_vector();
  };
  EXPECT_EQ(run(model.parameters()->values()), run({}));
}

TEST_P(Training, TracesThePhasesOfItsFirstSteps) {
  Trace trace;
  const Windows windows(Trace::kSteps + 3, 4);
  data::TensorDataset dataset(windows.inputs, windows.inputs);
  nn::Linear model(4, 4);
  train({model, mse_loss, dataset}, solo(device()), {.epochs = 1, .batch_size = 1, .quiet = true});
  SoloTransport alone;
  const auto timeline = nlohmann::json::parse(trace.gather(alone));
  std::map<std::string, int> counts;
  for (const auto& event : timeline["traceEvents"]) ++counts[event["name"]];
  for (const char* name : {"forward", "backward", "bucket ready", "update"})
    EXPECT_EQ(counts[name], Trace::kSteps) << name;
  EXPECT_GE(counts["data"], Trace::kSteps);
}

TEST_P(Training, AsksForNoMemoryInASteadyState) {
  const Windows windows(8);
  data::TensorDataset dataset(windows.inputs, windows.targets);
  models::AracenaCnn model(2, 1);
  const auto group = solo(device());
  Stepper stepper(model, poisson_nll_loss, group, {});
  data::Loader loader(dataset, {.global_batch = 4}, group->transport(), device());
  // The CPU's allocator passes every request on to its arena.
  const auto acquisitions = [] {
    const auto statistics = device().backend().allocator().statistics();
    return device().is_cuda() ? statistics.acquisitions : statistics.bytes_in_use;
  };
  for (int step = 0; step < 2; ++step) stepper.run(loader.step(step));
  const int64_t warm = acquisitions();
  for (int step = 2; step < 5; ++step) stepper.run(loader.step(step));
  EXPECT_EQ(acquisitions(), warm);
}

TEST_P(Training, ScoresPearsonOverAllValuesAndForEachTrack) {
  const RatePearson pearson({4, 7});
  std::vector<double> sums(pearson.size());
  const auto sample = [](const std::vector<float>& values) { return reshape(tensor(values), {1, 2, 2}); };
  pearson.add(log(sample({1, 2, 1, 2})), sample({2, 4, 4, 3}), sums);
  pearson.add(log(sample({3, 4, 3, 4})), sample({6, 8, 2, 1}), sums);
  const Scores scores = pearson.scores(sums);
  ASSERT_EQ(scores.size(), 3);
  EXPECT_NEAR(scores[0].second, 5 / std::sqrt(10 * 37.5), 1e-6);
  EXPECT_NEAR(scores[1].second, 1, 1e-6);
  EXPECT_EQ(scores[2].first, "val_pearson_track_7");
  EXPECT_NEAR(scores[2].second, -1, 1e-6);
}

}  // namespace
}  // namespace lockstep::test
