#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/engine/safetensors.hpp"

#include "support/training.hpp"

namespace lockstep::test {
namespace {

using Floats = std::vector<float>;

LOCKSTEP_ON_EACH_DEVICE(Autograd);

TEST_P(Autograd, CallsAHookOnceWhenASharedGradientIsComplete) {
  const Tensor early = tensor({2}).set_requires_grad(), late = tensor({3}).set_requires_grad();
  Floats seen;
  for (const Tensor& leaf : {early, late})
    leaf.on_gradient([&](const Tensor& gradient) { seen.push_back(gradient.item()); });
  (early * early * late + late).backward();
  EXPECT_EQ(seen, (Floats{5, 12}));
}

TEST_P(Autograd, AddsUpPassesAndRefusesToRunTwice) {
  const Tensor x = tensor({1, 2}).set_requires_grad();
  const Tensor loss = sum(x * x);
  loss.backward();
  sum(x).backward();
  EXPECT_EQ(x.grad().to_vector(), (Floats{3, 5}));
  EXPECT_TRUE(fails_with([&] { loss.backward(); }, {"already run"}));
  const NoGrad no_grad;
  EXPECT_FALSE((x * x).requires_grad());
}

TEST_P(Autograd, FreesSavedTensorsAsItGoes) {
  const auto in_use = [] { return device().backend().allocator().statistics().bytes_in_use; };
  const Tensor x = Tensor::zeros({1024}, device()).set_requires_grad();
  const int64_t before = in_use();
  Tensor y = x;
  for (int layer = 0; layer < 20; ++layer) y = tanh(y);
  y = sum(y);
  EXPECT_GE(in_use() - before, 19 * x.bytes());
  int64_t at_the_end = 0;
  x.on_gradient([&](const Tensor&) { at_the_end = in_use(); });
  y.backward();
  EXPECT_LT(at_the_end - before, 3 * x.bytes());
}

LOCKSTEP_ON_EACH_DEVICE(Optimizer);

std::shared_ptr<Parameters> pack(const std::vector<Tensor>& tensors) {
  for (const Tensor& each : tensors) each.set_requires_grad();
  return std::make_shared<Parameters>(tensors);
}

TEST_P(Optimizer, KeepsAlignedFlatBuffersAndForgetsOldGradients) {
  const Tensor a = tensor({1, 2, 3}), b = tensor({10});
  const auto parameters = pack({a, b});
  EXPECT_EQ(b.data(), parameters->values().data());
  EXPECT_EQ(a.data(), parameters->values().data() + 64);
  EXPECT_EQ(a.grad().data(), parameters->sums().data() + 64);
  optim::SGD sgd(parameters, {.lr = 1});
  sum(a * b).backward();
  sgd.step();
  sum(a).backward();
  sgd.step();
  EXPECT_EQ(a.to_vector(), (Floats{-10, -9, -8}));
  EXPECT_EQ(b.item(), 4);
}

TEST_P(Optimizer, LooksAheadWithNesterovMomentum) {
  const Tensor x = tensor({0});
  optim::SGD sgd(pack({x}), {.lr = 1, .momentum = 0.5, .nesterov = true});
  for (const float expected : {-1.5F, -3.25F}) {
    sum(x).backward();
    sgd.step();
    EXPECT_EQ(x.item(), expected);
  }
}

TEST_P(Optimizer, SkipsAStepThatIsNotFiniteAndHalvesTheLossScale) {
  nn::Sequential model(nn::Linear(2, 3), nn::BatchNorm1d(3));
  model.to(device());
  model.parameters()->scale_loss();
  optim::Adam adam(model.parameters());
  const StateDict before = snapshot(model.state_dict());
  sum(model(random_normal({4, 2}).to(device())) * kernels::kInfinity).backward();
  adam.step();
  EXPECT_TRUE(close(model.state_dict(), before, 0));
  EXPECT_EQ(adam.skipped_steps(), 1);
  EXPECT_EQ(adam.state_dict().at("steps").item<int64_t>(), 0);
  EXPECT_EQ(amax(abs(adam.state_dict().at("second_moment"))).item(), 0);
  EXPECT_EQ(adam.state_dict().at("loss_scale").to_vector(), (Floats{32768, 0}));
}

TEST_P(Optimizer, CarriesOnFromItsStateDict) {
  const auto step = [](const Tensor& x, optim::Optimizer& optimizer) {
    sum(x * x).backward();
    optimizer.step();
  };
  const Tensor x = tensor({1, -2});
  optim::Adam first(pack({x}), {.lr = 0.1});
  step(x, first);
  const Tensor y = x.clone();
  optim::Adam second(pack({y}));
  load_state(second.state_dict(), snapshot(first.state_dict()));
  step(x, first);
  step(y, second);
  EXPECT_EQ(x.to_vector(), y.to_vector());
}

TEST(Ops, NameTheOpAndTheShapesInErrors) {
  const Tensor a = Tensor::zeros({2, 3}), b = Tensor::zeros({4}), image = Tensor::zeros({1, 2, 4, 4});
  EXPECT_TRUE(fails_with([&] { a + b; }, {"add", "(2, 3)", "(4)"}));
  EXPECT_TRUE(fails_with([&] { matmul(a, a); }, {"matmul", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { reshape(a, {4, -1}); }, {"reshape", "(4, -1)"}));
  EXPECT_TRUE(fails_with([&] { permute(a, {0, 0}); }, {"permute", "(0, 0)"}));
  EXPECT_TRUE(fails_with([&] { concat({a, b}, 0); }, {"concat", "(4)"}));
  EXPECT_TRUE(fails_with([&] { sum(a, {2}); }, {"sum", "no axis 2"}));
  EXPECT_TRUE(fails_with([&] { mse_loss(a, b); }, {"mse_loss", "(2, 3)", "(4)"}));
  EXPECT_TRUE(fails_with([&] { nn::Conv2d(3, 1, 3)(image); }, {"convolution", "(1, 2, 4, 4)", "(1, 3, 3, 3)"}));
  EXPECT_TRUE(fails_with([&] { nn::Conv2d(2, 1, 5)(image); }, {"kernel (5, 5)", "larger"}));
  EXPECT_TRUE(fails_with([&] { nn::BatchNorm2d(3)(image); }, {"batch_norm", "3 channels"}));
  EXPECT_TRUE(fails_with([&] { Tensor::empty({1LL << 40, 1LL << 40}); }, {"too many elements"}));
  const Autocast autocast(Precision::kFp16);
  EXPECT_TRUE(fails_with([&] { matmul(b, b); }, {"cannot compute in fp16"}));
}

TEST(Safetensors, KeepsEveryTypeAndLayout) {
  const TemporaryFolder folder;
  const StateDict saved = {{"kernel", channels_last(random_normal({2, 3, 4}))},
                           {"half", cast(random_normal({3}), DType::kFloat16)},
                           {"brain", cast(random_normal({1}), DType::kBFloat16)},
                           {"nothing", Tensor::zeros({0, 2})},
                           {"count", Tensor::from<int64_t>({(1LL << 40) + 1}, {})}};
  save_safetensors(folder / "w", saved);
  EXPECT_TRUE(close(load_safetensors(folder / "w"), saved, 0));
  EXPECT_TRUE(fails_with([&] { save_safetensors(folder / "absent/w", saved); }, {"cannot write", "absent/w"}));
}

TEST(Safetensors, RefusesDamagedFiles) {
  const TemporaryFolder folder;
  save_safetensors(folder / "w", {{"weight", Tensor::zeros({8})}});
  const std::string whole = read_file(folder / "w");
  const auto load = [&](const std::string& bytes) {
    return [&folder, bytes] {
      replace_file(folder / "bad", bytes);
      load_safetensors(folder / "bad");
    };
  };
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(whole).replace(whole.find(from), from.size(), to);
  };
  EXPECT_TRUE(fails_with(load(whole.substr(0, whole.size() - 1)), {"bad", "weight", "cut short"}));
  EXPECT_TRUE(fails_with(load("PK\3\4 a pickle from torch.save"), {"not a safetensors file"}));
  EXPECT_TRUE(fails_with(load(with("[8]", "[9]")), {"weight has shape (9) but 32 bytes"}));
  EXPECT_TRUE(fails_with(load(with("F32", "F64")), {"weight has type F64"}));
  EXPECT_TRUE(fails_with(load(with("shape", "sh\"pe")), {"header is damaged"}));
}

TEST(StateDict, StripsTheWrapperPrefixAndListsWhatDoesNotFit) {
  const nn::Linear layer(2, 1);
  layer.load_state_dict({{"module.weight", Tensor::full({1, 2}, 7)}, {"module.bias", Tensor::zeros({1})}});
  const StateDict wrong = {{"weight", Tensor::zeros({2, 2})}, {"scale", Tensor::zeros({1})}};
  EXPECT_TRUE(fails_with([&] { layer.load_state_dict(wrong); },
                         {"missing: bias", "extra: scale", "weight is float32 (2, 2) where float32 (1, 2)"}));
  EXPECT_EQ(layer.weight().to_vector(), (Floats{7, 7}));
}

}  // namespace
}  // namespace lockstep::test
