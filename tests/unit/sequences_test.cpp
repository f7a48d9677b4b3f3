// What the op table cannot show of the row kernels, attention and recurrent nets: large sizes, errors and layers.

#include <cmath>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/layers/nn.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

LOCKSTEP_ON_EACH_DEVICE(Sequences);

using Inputs = std::vector<Tensor>;
using Op = std::function<Tensor(const Inputs&)>;

constexpr float kInfinity = kernels::kInfinity;

Inputs draw(const std::vector<Shape>& shapes, Device device = {}) {
  Generator random(3);
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back(random_uniform(shape, -1, 1, random).to(device));
  return inputs;
}

/// The output, and each input's gradient.
StateDict results_of(const Op& op, const Inputs& values) {
  Inputs inputs;
  for (const Tensor& value : values) inputs.push_back(value.detach().set_requires_grad());
  const Tensor y = op(inputs);
  Generator random(4);
  sum(y * random_uniform(y.shape(), -1, 1, random)).backward();
  StateDict results{{"output", y}};
  for (size_t i = 0; i < inputs.size(); ++i) results["gradient " + std::to_string(i)] = inputs[i].grad();
  return results;
}

/// Checks that `op` gives the same bits on one thread and on three, and nearly those of `definition`.
void expect_like(const Op& op, const Op& definition, const std::vector<Shape>& shapes) {
  const Inputs inputs = draw(shapes);
  const int threads = cpu_threads();
  set_cpu_threads(1);
  const StateDict alone = results_of(op, inputs);
  set_cpu_threads(3);
  const StateDict shared = results_of(op, inputs);
  set_cpu_threads(threads);
  EXPECT_TRUE(close(shared, alone, 0));
  EXPECT_TRUE(close(alone, results_of(definition, inputs), 2e-5));
}

Tensor standardised(const Tensor& x) {
  const Tensor centred = x - mean(x, {-1}, true);
  return centred / sqrt(mean(centred * centred, {-1}, true) + 1e-5);
}

Tensor plain_softmax(const Tensor& x, int axis) { return exp(x) / sum(exp(x), {axis}, true); }

Tensor plain_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& bias) {
  return matmul(plain_softmax(matmul(q, transpose(k, -2, -1)) / std::sqrt(q.size(-1)) + bias, -1), v);
}

Tensor causal_bias(int64_t queries, int64_t keys, Device device = {}) {
  return log(tril(Tensor::full({queries, keys}, 1, device), 0));
}

BatchContext context_of(const std::vector<int64_t>& places, Device device = {}) {
  const Tensor words = Tensor::empty({random_word_count(std::ssize(places))}, Device::cpu(), DType::kInt32);
  write_random_words(words.data<int32_t>(), 5, 1, places);
  return {words.to(device)};
}

std::string shapes_of(const nn::Module& module) {
  std::string text;
  for (const auto& [name, tensor] : module.state_dict()) text += name + tensor.shape().str() + " ";
  return text;
}

TEST(Rows, SpanManyTasks) {
  for (const Shape& shape : {Shape{700, 101}, Shape{9000, 7}}) {
    expect_like([](const Inputs& x) { return layer_norm(x[0], x[1].shape(), x[1], x[2]); },
                [](const Inputs& x) { return standardised(x[0]) * x[1] + x[2]; }, {shape, {shape[1]}, {shape[1]}});
  }
  for (const Shape& shape : {Shape{2, 6, 12000}, Shape{40, 6, 5}}) {
    const auto definition = [=](const Inputs& x) {
      return reshape(standardised(reshape(x[0], {shape[0], 3, -1})), shape) * reshape(x[1], {6, 1});
    };
    expect_like([](const Inputs& x) { return group_norm(x[0], 3, x[1]); }, definition, {shape, {6}});
  }
  for (const int axis : {0, 1, 2}) {
    expect_like([=](const Inputs& x) { return softmax(x[0], axis); },
                [=](const Inputs& x) { return plain_softmax(x[0], axis); }, {{130, 5, 150}});
  }
}

TEST_P(Sequences, NormsKeepSmallDifferencesBetweenLargeValues) {
  const Tensor x = expand(reshape(tensor({10000, 10002}), {1, 1, 1, 2}), {1, 1, 20, 2});
  EXPECT_NEAR(amax(layer_norm(x, {20, 2})).item(), 1, 1e-3);
  EXPECT_NEAR(amax(instance_norm(x)).item(), 1, 1e-3);
}

TEST_P(Sequences, SoftmaxTakesInfinitiesAndKeepsNaN) {
  const double nan = kernels::kNaN;
  const Tensor x = reshape(tensor({-kInfinity, 3e38, kernels::kNaN, 1, -kInfinity, -kInfinity, kInfinity, 0}), {4, 2});
  EXPECT_TRUE(close(softmax(x, 1).to_vector(), {0, 1, nan, nan, nan, nan, nan, nan}, 0));
  EXPECT_TRUE(close(log_softmax(x, 1).to_vector(), {-kInfinity, 0, nan, nan, nan, nan, nan, nan}, 0));
}

TEST(Attention, JoinsItsBlocks) {
  // Several blocks of queries, of heads and of samples.
  for (const Shape& s : {Shape{1, 2, 301, 270}, Shape{2, 5, 140, 150}, Shape{9, 2, 60, 61}}) {
    for (const bool is_causal : {false, true}) {
      const auto heads = [](const Tensor& x) { return transpose(x, 1, 2); };
      const auto op = [=](const Inputs& x) {
        return scaled_dot_product_attention(heads(x[0]), heads(x[1]), heads(x[2]),
                                            {.mask = x[3], .is_causal = is_causal});
      };
      const auto definition = [=](const Inputs& x) {
        return plain_attention(heads(x[0]), heads(x[1]), heads(x[2]),
                               is_causal ? x[3] + causal_bias(s[2], s[3]) : x[3]);
      };
      expect_like(op, definition, {{s[0], s[2], s[1], 4}, {s[0], s[3], s[1], 4}, {s[0], s[3], s[1], 3}, s.slice(1, 4)});
    }
  }
}

TEST(Attention, DropsTheSameWeightsHoweverTheWorkIsSplit) {
  // With these values, the output is the weights.
  const Tensor q = Tensor::zeros({2, 2, 300, 1}), ones = Tensor::full({300, 300}, 1);
  const auto kept = [&](const Tensor& x, const std::vector<int64_t>& places, bool is_causal) {
    const BatchScope scope(context_of(places));
    const Tensor weights =
        scaled_dot_product_attention(x, x, triu(tril(ones, 0), 0), {.dropout = 0.25, .is_causal = is_causal});
    return cast(gt(weights, 0), DType::kFloat32);
  };
  const Tensor all = kept(q, {4, 9}, false);
  EXPECT_NEAR(mean(all).item(), 0.75, 0.005);
  EXPECT_NEAR(mean(select(all, 1, 0) * select(all, 1, 1)).item(), 0.75 * 0.75, 0.005) << "the heads should differ";
  EXPECT_TRUE(close({{"", kept(slice(q, 0, 1, 2), {9}, false)}}, {{"", slice(all, 0, 1, 2)}}, 0));
  EXPECT_TRUE(close({{"", kept(q, {4, 9}, true)}}, {{"", tril(all, 0)}}, 0));
}

TEST_P(Sequences, MultiheadAttentionProjectsAndMasks) {
  nn::MultiheadAttention layer(6, 2, {.dropout = 0.5});
  layer.eval();
  layer.to(device());
  const StateDict state = layer.state_dict();
  state.at("in_proj_bias").copy_from(random_normal({18}));
  const Inputs x = draw({{4, 3, 6}, {5, 3, 6}}, device());
  const Tensor padding = gt(reshape(tensor({0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1}), {3, 5}), 0);
  const auto expected = [&](const Tensor& query, const Tensor& key, const Tensor& bias) {
    const auto heads = [&](const Tensor& input, int64_t part) {
      const Tensor all = linear(input, state.at("in_proj_weight"), state.at("in_proj_bias"));
      return permute(reshape(slice(all, 2, 6 * part, 6 * part + 6), {-1, 3, 2, 3}), {1, 2, 0, 3});
    };
    const Tensor joined = plain_attention(heads(query, 0), heads(key, 1), heads(key, 2), bias);
    return linear(flatten(permute(joined, {2, 0, 1, 3}), 2), state.at("out_proj.weight"), state.at("out_proj.bias"));
  };
  EXPECT_TRUE(close({{"", layer(x[0])}}, {{"", expected(x[0], x[0], tensor({0}))}}, 1e-5));
  const Tensor later = causal_bias(4, 5, device()),
               bias = later + reshape(log(cast(logical_not(padding), DType::kFloat32)), {3, 1, 1, 5});
  EXPECT_TRUE(
      close({{"", layer(x[0], x[1], x[1], {padding, lt(later, 0)})}}, {{"", expected(x[0], x[1], bias)}}, 1e-5));
  EXPECT_EQ(layer(slice(x[0], 1, 0, 0)).shape(), Shape({4, 0, 6}));
}

TEST_P(Sequences, RecurrentDropoutFollowsTheSample) {
  nn::GRU layer(2, 4, {.num_layers = 2, .batch_first = true, .dropout = 0.5});
  layer.to(device());
  const Tensor x = draw({{2, 3, 2}}, device())[0];
  const auto at = [&](const Tensor& samples, const std::vector<int64_t>& places) {
    const BatchScope scope(context_of(places, device()));
    return StateDict{{"", slice(layer(samples), 0, -1, 2)}};
  };
  const StateDict dropped = at(x, {4, 9});
  EXPECT_TRUE(close(at(slice(x, 0, 1, 2), {9}), dropped, 1e-5));
  EXPECT_FALSE(close(at(x, {4, 8}), dropped, 1e-3));
  layer.eval();
  EXPECT_TRUE(close(at(x, {4, 8}), at(x, {4, 9}), 0));
}

TEST_P(Sequences, AnIndexThatIsNoRowIsNeverAValue) {
  const Tensor weight = Tensor::full({3, 1}, 1, device());
  for (const int64_t index : {int64_t{-1}, int64_t{3}, int64_t{1} << 32}) {
    const auto look_up = [&] { return embedding(weight, Tensor::from<int64_t>({index}, {1}, device())).item(); };
    EXPECT_TRUE(device().is_cuda() ? std::isnan(look_up()) : fails_with(look_up, {"embedding", "(3, 1) has no row"}));
  }
}

TEST_P(Sequences, NeedNothingFromTheHost) {
  nn::Sequential model{nn::Embedding(5, 4, {.padding_idx = 0}),
                       nn::LSTM(4, 2, {.num_layers = 2, .batch_first = true, .dropout = 0.2, .bidirectional = true}),
                       nn::LayerNorm(4), nn::MultiheadAttention(4, 2, {.dropout = 0.2, .batch_first = true}),
                       nn::GroupNorm(1, 3)};
  model.to(device());
  const Tensor ids = Tensor::from<int64_t>({0, 1, 4, 2, 2, 3}, {2, 3}, device());
  const BatchContext context = context_of({0, 1}, device());
  const Tensor table = model.state_dict().at("0.weight"), gradient = Tensor::zeros({5, 4}, device());
  const auto step = [&] {
    const BatchScope scope(context);
    table.node()->gradient = {};
    sum(vector_norm(log_softmax(model(ids), 1), 2, {2})).backward();
    gradient.copy_from(table.grad());
  };
  step();
  const StateDict eager = snapshot({{"", gradient}});
  EXPECT_GT(amax(gradient).item(), 0);
  gradient.fill(0);
  const auto graph = device().is_cuda() ? device().backend().capture(step) : nullptr;
  graph ? graph->launch() : step();
  EXPECT_TRUE(close({{"", gradient}}, eager, 0));
}

TEST(SequenceLayers, HavePyTorchsParameters) {
  EXPECT_EQ(shapes_of(nn::LayerNorm({2, 3})), "bias(2, 3) weight(2, 3) ");
  EXPECT_EQ(shapes_of(nn::RMSNorm({2, 3})), "weight(2, 3) ");
  EXPECT_EQ(shapes_of(nn::InstanceNorm2d(3)), "");
  EXPECT_EQ(shapes_of(nn::MultiheadAttention(4, 2, {.bias = false, .kdim = 3})),
            "k_proj_weight(4, 3) out_proj.weight(4, 4) q_proj_weight(4, 4) v_proj_weight(4, 4) ");
  EXPECT_TRUE(
      contains(shapes_of(nn::LSTM(5, 3, {.num_layers = 2, .bidirectional = true})),
               {"weight_ih_l0(12, 5)", "weight_ih_l1_reverse(12, 6)", "weight_hh_l1(12, 3)", "bias_hh_l0_reverse(12"}));
  EXPECT_EQ(amax(abs(nn::Embedding(3, 4, {.padding_idx = -1}).weight().flat(8, 4))).item(), 0);
}

TEST(SequenceOps, NameWhatDoesNotFit) {
  const Tensor x = Tensor::zeros({2, 3, 4}), w = Tensor::zeros({3, 3});
  EXPECT_TRUE(fails_with([&] { layer_norm(x, {3}); }, {"layer_norm", "(2, 3, 4) does not end in"}));
  EXPECT_TRUE(fails_with([&] { rms_norm(x, {4}, w); }, {"rms_norm", "not (3, 3)"}));
  EXPECT_TRUE(fails_with([&] { group_norm(x, 2); }, {"group_norm", "2 equal groups"}));
  EXPECT_TRUE(fails_with([&] { instance_norm(slice(x, 2, 0, 1)); }, {"instance_norm", "several values"}));
  EXPECT_TRUE(fails_with([&] { vector_norm(x, 2, {2, -1}); }, {"vector_norm", "twice"}));
  EXPECT_TRUE(fails_with([&] { scaled_dot_product_attention(x, w, w); }, {"attention", "(2, 3, 4)", "(3, 3)"}));
  EXPECT_TRUE(fails_with([&] { scaled_dot_product_attention(x, x, x, {.mask = x}); }, {"mask", "(2, 3, 3)"}));
  EXPECT_TRUE(fails_with(
      [&] {
        recurrent(Cell::kTanh, x, {}, {w, w}, {.has_biases = false});
      },
      {"(3, 4), not (3, 3)"}));
  EXPECT_TRUE(fails_with([&] { recurrent(Cell::kLstm, x, {}, {w, w, w, w, w}); }, {"Projections"}));
  for (const auto& [equation, reason] : {std::pair{"ijk", "one term for each"},
                                         {"ij,jk", "does not name 3 axes"},
                                         {"ijk,kl", "sizes of 'k' differ"},
                                         {"ijk,jl->m", "output's 'm'"},
                                         {"ijk,jl->ii", "'i' twice"},
                                         {"i..k,jl", "letters"}}) {
    EXPECT_TRUE(fails_with([&, text = equation] { einsum(text, {x, w}); }, {"einsum", "(2, 3, 4), (3, 3)", reason}));
  }
}

}  // namespace
}  // namespace lockstep::test
