// Losses and models that sum over the ranks.

#include "lockstep/layers/nn.hpp"
#include "lockstep/train/output/log.hpp"

#include "ranks/ranks.hpp"

namespace lockstep::test {
namespace {

constexpr int64_t kSamples = 11, kIgnored = 3;

struct Tracks {
  Generator random{4};
  Tensor inputs = random_normal({kSamples, 2, 6}, 1, random);
  Tensor amounts = random_uniform({kSamples, 3, 6}, 0, 1, random);
  Tensor labels = cast(random_uniform({kSamples, 6}, 0, kIgnored + 1, random), DType::kInt32);

  Tracks() { slice(labels, 0, 0, 5).fill(kIgnored); }  // A whole batch of validation.
};

/// The weights, and the scores beside them. The task's training data is also its validation and test data.
StateDict outcome_of(Task task, const std::shared_ptr<Group>& group, const TrainOptions& options) {
  task.validation = task.test = &task.train;
  const Summary summary = train(task, group, options);
  EXPECT_EQ(summary.skipped_steps, 0);
  StateDict state = snapshot(task.model.state_dict());
  for (const auto& [name, score] : summary.metrics) {
    EXPECT_TRUE(std::isfinite(score)) << name;
    state[name] = Tensor::full({}, static_cast<float>(score));
  }
  return state;
}

/// Subtracts each channel's mean over the global batch.
Tensor centred(const Tensor& x) {
  const Tensor count = sum_over_ranks(Tensor::full({}, static_cast<float>(x.size(0)), x.device()));
  return x - sum_over_ranks(sum(x, {0})) / count;
}

TEST(Ranks, TrainWithEachLossAsOneRankWould) {
  using T = const Tensor&;
  const Tracks tracks;
  const auto weighted = [](T x, T labels) {
    return cross_entropy_loss(x, labels, {arange(3, x.device(), DType::kFloat32) + 1, kIgnored, 0.1});
  };
  const std::vector<std::tuple<std::string, Tensor, Loss>> losses = {
      {"cross-entropy", tracks.labels, weighted},
      {"dice", tracks.labels, [](T x, T t) { return dice_loss(x, t, {.smooth = 1, .ignore_index = kIgnored}); }},
      {"dice of the batch", tracks.amounts, [](T x, T t) { return dice_loss(x, t, {.batch = true}); }},
      {"l1 and huber", tracks.amounts, [](T x, T t) { return l1_loss(x, t) + huber_loss(x, t); }},
      {"binary", tracks.amounts,
       [](T x, T t) { return binary_cross_entropy(sigmoid(x), t) + binary_cross_entropy_with_logits(x, t); }},
      {"kl", tracks.amounts, [](T x, T t) { return kl_div(log_softmax(x, 1), t); }},
      {"counts", tracks.amounts,
       [](T x, T t) { return multinomial_loss(x, t) + poisson_multinomial_loss(exp(x), t); }}};
  for (const auto& row : losses) {
    SCOPED_TRACE(std::get<0>(row));
    expect_what_one_rank_gives([&](const auto& group) {
      manual_seed(1);
      nn::Conv1d model(2, 3, 1);
      data::TensorDataset samples(tracks.inputs, std::get<1>(row));
      return outcome_of({model, std::get<2>(row), samples}, group, short_run(5));  // The last batch has one sample.
    });
  }
}

TEST(Ranks, TrainWithAJointLossAsOneRankWould) {
  struct TwoOutputs : nn::MultiModule {
    nn::Conv1d& layer = add("layer", nn::Conv1d(2, 3, 1));
    Tensors forward_many(const Tensors& inputs) override { return {tanh(layer(inputs[0])), layer(inputs[0])}; }
    bool is_static() const override { return true; }
  };
  const JointLoss loss = [](const Tensors& outputs, const Tensors& targets) {
    const Tensor peak = amax(stack_over_ranks(amax(outputs[0])));
    return cross_entropy_loss(outputs[1], targets["labels"], {.ignore_index = kIgnored}) +
           mse_loss(centred(outputs[0]), targets["amounts"]) + peak;
  };
  const Tracks tracks;
  for (const int64_t global_batch : {5, 2}) {  // In two passes over two samples, only one rank ever has any.
    TrainOptions options = short_run(global_batch);
    options.epochs = 1;
    options.accumulate = 2;
    expect_what_one_rank_gives([&](const auto& group) {
      manual_seed(1);
      TwoOutputs model;
      data::TensorDataset samples(Tensors{tracks.inputs},
                                  Tensors{{"amounts", tracks.amounts}, {"labels", tracks.labels}});
      return outcome_of({.model = model, .train = samples, .joint_loss = loss}, group, options);
    });
  }
}

TEST(Ranks, SumInALoopOfOnesOwnWhileOnlyOneRankUsesALayer) {
  struct Model : nn::Module {
    nn::Linear& first = add("first", nn::Linear(6, 6));
    nn::Linear& extra = add("extra", nn::Linear(6, 1));
    Tensor forward(const Tensor& x) override { return centred(first(x)); }
  };
  const Tracks tracks;
  expect_what_one_rank_gives([&](const auto& group) {
    manual_seed(1);
    Model model;
    data::TensorDataset samples(tracks.inputs, tracks.labels);
    data::Loader loader(samples, {.global_batch = 5}, group->transport(), group->device());
    DataParallel replicas(model, group, {.reducer = {.bucket_mb = 0}});
    optim::SGD sgd(model.parameters(), {.lr = 0.1});
    for (const data::Batch& batch : loader.epoch(0)) {
      const Tensor y = model(batch.input);
      Tensor loss = cross_entropy_loss(concat({y, -y}, 1), batch.target, {.ignore_index = kIgnored});
      // Only the first sample of the global batch has this term, so only rank 0 has a bucket ready before the sums.
      if (group->rank() == 0) loss = loss + mean(model.extra(slice(y, 0, 0, 1))) / y.size(0);
      replicas.backward(loss);
      sgd.step();
    }
    return snapshot(model.state_dict());
  });
}

TEST(Ranks, RefuseToSumOverALoaderWithoutAGroup) {
  const Tracks tracks;
  data::TensorDataset samples(tracks.inputs, tracks.labels);
  const auto transport = world->transport().duplicate();
  data::Loader loader(samples, {}, *transport, world->device());
  const BatchScope scope(loader.step(0).passes[0].context);
  EXPECT_EQ(batch_ranks(), world->size());
  EXPECT_TRUE(fails_with([] { sum_over_ranks(Tensor::zeros({}, world->device())); }, {"have no group"}));
}

TEST(Ranks, RecomputeSharedStatisticsAndSumsToTheSameBits) {
  struct Centre : nn::Module {
    Tensor forward(const Tensor& x) override { return centred(x); }
    bool is_static() const override { return true; }
  };
  const Tracks tracks;
  const auto run = [&](bool recomputed) {
    manual_seed(1);
    const auto part = std::make_shared<nn::Sequential>(
        nn::Sequential{nn::Conv1d(2, 4, 1), nn::SyncBatchNorm(4), nn::ReLU(), nn::Dropout(0.2), Centre()});
    const std::shared_ptr<nn::Module> marked = std::make_shared<nn::Recomputed>(part);
    nn::Sequential model{recomputed ? marked : part, nn::Conv1d(4, 3, 1)};
    data::TensorDataset samples(tracks.inputs, tracks.amounts);
    TrainOptions options = short_run(5);
    options.step.parallel.reducer.bucket_mb = 0;
    return outcome_of({model, mse_loss, samples}, world->group(), options);
  };
  EXPECT_TRUE(close(run(true), run(false), 0));
}

TEST(Ranks, NameTheParametersThatNoneOfThemUses) {
  struct Model : nn::Module {
    nn::Linear& always = add("always", nn::Linear(6, 6));
    nn::Linear& elsewhere = add("elsewhere", nn::Linear(6, 6));
    nn::Linear& never = add("never", nn::Linear(6, 6));
    Tensor forward(const Tensor& x) override { return always(world->rank() == 1 ? elsewhere(x) : x); }
  } model;
  const Tracks tracks;
  data::TensorDataset samples(tracks.amounts, tracks.amounts);
  std::vector<std::string> log;
  set_log_sink([&](Severity /*severity*/, std::string_view message) { log.emplace_back(message); });
  train({model, mse_loss, samples}, world->group(), short_run(5));
  set_log_sink({});
  ASSERT_EQ(log.size(), world->rank() == 0 ? 1 : 0);
  for (const std::string& line : log) EXPECT_TRUE(contains(line, {"reached never.bias, never.weight so far"}));
}

}  // namespace
}  // namespace lockstep::test
