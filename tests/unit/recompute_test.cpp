#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/engine/step_graph.hpp"
#include "lockstep/layers/nn.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

LOCKSTEP_ON_EACH_DEVICE(Recompute);

std::shared_ptr<nn::Module> marked(nn::Sequential part, bool recomputed) {
  if (recomputed) return std::make_shared<nn::Recomputed>(std::move(part));
  return std::make_shared<nn::Sequential>(std::move(part));
}

/// One part lies inside another, and a block with BatchNorm and dropout is used in both, and outside them.
nn::Sequential nested_model(bool recomputed) {
  manual_seed(1);
  const auto block = std::make_shared<nn::Sequential>(
      nn::Sequential{nn::Conv1d(4, 4, 3, {.padding = 1}), nn::BatchNorm1d(4), nn::ReLU(), nn::Dropout(0.3)});
  const auto inner = marked(nn::Sequential{block, nn::MaxPool1d(2)}, recomputed);
  return nn::Sequential{nn::Conv1d(2, 4, 1), marked(nn::Sequential{block, inner, nn::Softplus(), block}, recomputed),
                        block};
}

struct Way {
  Precision precision = Precision::kFp32;
  bool planned = true, from_graph = false;
};

/// Backward runs outside the scopes of forward, and with the model in evaluation mode.
StateDict after_three_steps(Device device, const Way& way, bool recomputed) {
  nn::Sequential model = nested_model(recomputed);
  model.to(device);
  optim::SGD sgd(model.parameters(), {.lr = 0.1});
  const Tensor x = random_normal({3, 2, 8}).to(device), words = unplanned_random_words(3, device);
  const auto forward = [&] {
    const Autocast autocast(way.precision, model.parameters()->values());
    std::optional<BatchScope> scope;
    if (way.planned) scope.emplace(BatchContext{words});
    model.train();
    return mean(exp(-model(x)));
  };
  const auto step = [&] {
    const Tensor loss = forward();
    model.eval();
    loss.backward();
    sgd.step();
  };
  StepGraph graph(device);
  for (int i = 0; i < 3; ++i) way.from_graph ? graph.run(step) : step();
  EXPECT_EQ(sgd.updates(), 3);
  StateDict state = snapshot(model.state_dict());
  state["next random number"] = random_normal({1});
  return state;
}

TEST_P(Recompute, KeepsTheBitsAndTheNames) {
  const std::vector<Way> ways = {
      {}, {.planned = false}, {Precision::kBf16}, {Precision::kFp16}, {.from_graph = device().is_cuda()}};
  for (size_t i = 0; i < ways.size(); ++i) {
    if (!device().backend().supports(ways[i].precision)) continue;
    const StateDict plain = after_three_steps(device(), ways[i], false);
    const StateDict recomputed = after_three_steps(device(), ways[i], true);
    EXPECT_EQ(recomputed.size(), plain.size());
    EXPECT_TRUE(close(recomputed, plain, 0)) << "way " << i;
  }
}

TEST_P(Recompute, KeepsTheBitsOfAttentionAndOfRandomLayers) {
  const auto gradients = [&](bool recomputed) {
    manual_seed(1);
    const auto model =
        marked(nn::Sequential{nn::LayerNorm(4), nn::MultiheadAttention(4, 2, {.dropout = 0.3, .batch_first = true}),
                              nn::Dropout1d(0.3), nn::GELU(), nn::Linear(4, 4)},
               recomputed);
    model->to(device());
    const std::shared_ptr<Parameters> parameters = model->parameters();
    const BatchScope scope({unplanned_random_words(3, device())});
    sum(exp(model->forward(random_normal({3, 5, 4}).to(device())))).backward();
    return parameters->gradients().to_vector();
  };
  EXPECT_EQ(gradients(true), gradients(false));
}

TEST_P(Recompute, HoldsOnePartsActivationsAtATime) {
  constexpr int kParts = 4, kOps = 8;
  const Tensor start = random_normal({64, 64}).to(device()).set_requires_grad();
  const auto tensors_held = [&, before = device().backend().allocator().statistics().bytes_in_use] {
    return (device().backend().allocator().statistics().bytes_in_use - before) / start.bytes();
  };
  int64_t most = 0;
  const auto part = [&](std::vector<Tensor> x) {
    for (int i = 0; i < kOps; ++i) x[0] = tanh(x[0]);
    most = std::max(most, tensors_held());
    return x;
  };
  const auto forward = [&](bool recomputed) {
    std::vector x = {start};
    for (int i = 0; i < kParts; ++i) x = recomputed ? recompute(part, x) : part(x);
    return sum(x[0]);
  };
  const Tensor loss = forward(true);
  EXPECT_EQ(tensors_held(), kParts - 1);
  loss.backward();
  EXPECT_LE(most, kParts + kOps);
  EXPECT_EQ(tensors_held(), 1) << "only the gradient is left";
  forward(false).backward();
  EXPECT_GE(most, kParts * kOps);
}

TEST_P(Recompute, TakesSeveralTensorsAndRunsThePartOnceMore) {
  struct Pair : nn::MultiModule {
    Tensors forward_many(const Tensors& inputs) override {
      ++*runs;
      const std::vector<Tensor> rows = unbind(stack({inputs["a"], inputs["b"], inputs["a"]}, 0), 0);
      return {{"product", rows[0] * rows[1]}, {"unused", exp(inputs["a"])}, {"same", inputs["b"]}};
    }
    std::shared_ptr<int> runs = std::make_shared<int>();
  } pair;
  const std::shared_ptr<int> runs = pair.runs;
  nn::Recomputed model(std::move(pair));
  const Tensor a = tensor({1, 2}).set_requires_grad(), b = tensor({3, 4}).set_requires_grad();
  const Tensors outputs = model(Tensors{{"a", a}, {"b", b}});
  sum(outputs["product"] + outputs["same"]).backward();
  EXPECT_EQ(a.grad().to_vector(), (std::vector<float>{3, 4}));
  EXPECT_EQ(b.grad().to_vector(), (std::vector<float>{2, 3}));
  EXPECT_EQ(*runs, 2);
}

TEST_P(Recompute, RefusesAPartThatChanges) {
  int runs = 0;
  const auto part = [&](const std::vector<Tensor>& x) { return std::vector{++runs == 1 ? exp(x[0]) : exp(-x[0])}; };
  const Tensor loss = sum(recompute(part, {tensor({1, 2}).set_requires_grad()})[0]);
  EXPECT_TRUE(fails_with([&] { loss.backward(); }, {"recompute", "other ops"}));
}

}  // namespace
}  // namespace lockstep::test
