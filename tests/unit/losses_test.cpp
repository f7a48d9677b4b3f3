#include "lockstep/layers/nn.hpp"
#include "lockstep/train/metrics/classification.hpp"

#include "support/training.hpp"

namespace lockstep::test {
namespace {

LOCKSTEP_ON_EACH_DEVICE(Losses);

TEST_P(Losses, LabelsThatAreAllIgnoredGiveZero) {
  const Tensor logits = random_normal({2, 3}).to(device()).set_requires_grad();
  const Tensor labels = Tensor::from<uint8_t>({255, 255}, {2}, device());
  const Tensor loss = cross_entropy_loss(logits, labels, {.ignore_index = 255, .label_smoothing = 0.1});
  loss.backward();
  EXPECT_EQ(loss.item(), 0);
  EXPECT_EQ(logits.grad().to_vector(), std::vector<float>(6));
}

TEST_P(Losses, ALabelThatIsNoClassIsNeverPassedOver) {
  const Tensor logits = random_normal({2, 3}).to(device());
  for (const float stray : {-100.F, 3.F, 1.5F}) {
    const Tensor labels = tensor({1, stray});
    for (const std::function<Tensor()>& loss : {std::function([&] { return cross_entropy_loss(logits, labels); }),
                                                std::function([&] { return dice_loss(logits, labels); })}) {
      if (device().is_cuda()) {
        EXPECT_TRUE(std::isnan(loss().item())) << stray;
      } else {
        EXPECT_TRUE(fails_with(loss, {fmt::format("label {} is none of the 3 classes", stray), "`ignore_index`"}));
      }
    }
  }
}

TEST_P(Losses, CertaintyAndZeroTargetsGiveWhatPyTorchGives) {
  const Tensor p = tensor({0, 0, 1, 1}).set_requires_grad();
  const Tensor terms = bce_terms(p, tensor({0, 1, 0, 1}));
  sum(terms).backward();
  EXPECT_TRUE(close(terms.to_vector(), {0, 100, 100, 0}, 0));
  EXPECT_TRUE(close(p.grad().to_vector(), {0, -1e12, 1e12, 0}, 1e-6, 0));
  EXPECT_TRUE(std::isnan(binary_cross_entropy(tensor({1.5}), tensor({1})).item()));
  EXPECT_TRUE(close(kl_div_terms(tensor({-2, -2}), tensor({0, 1})).to_vector(), {0, 2}, 0));
}

TEST(LossArguments, ThatDoNotFitAreNamed) {
  const Tensor x = Tensor::zeros({4, 3}), column = Tensor::zeros({4, 1});
  EXPECT_TRUE(fails_with([&] { l1_loss(x, column); }, {"l1_loss", "(4, 3)", "(4, 1)"}));
  EXPECT_TRUE(fails_with([&] { huber_loss(x, x, 0); }, {"delta must be positive"}));
  EXPECT_TRUE(fails_with([&] { binary_cross_entropy_with_logits(column, column, x); }, {"pos_weight", "(4, 3)"}));
  EXPECT_TRUE(fails_with([&] { cross_entropy_loss(x, column); }, {"cross_entropy", "(4, 3)", "(4, 1)"}));
  EXPECT_TRUE(fails_with([&] { dice_loss(x, column); }, {"dice_loss", "(4, 3)", "(4, 1)"}));
  EXPECT_TRUE(fails_with([&] { dice_loss(column, flatten(column, 0)); }, {"one class", "(4, 1)"}));
  EXPECT_TRUE(fails_with([&] { poisson_multinomial_loss(x, x, {.axis = 0}); }, {"first axis"}));
}

TEST(JointLosses, ScoreAsTheSameLossOfHeadsDoes) {
  struct Model : nn::MultiModule {
    nn::Linear& layer = add("layer", nn::Linear(3, 3));
    Tensors forward_many(const Tensors& inputs) override { return {tanh(layer(inputs[0])), layer(inputs[0])}; }
  };
  const Tensor x = random_normal({9, 3}), kinds = cast(random_uniform({9}, 0, 3), DType::kInt32);
  data::TensorDataset samples(Tensors{x}, Tensors{{"kind", kinds}, {"amount", x}});
  const Accuracy accuracy;
  const auto scores = [&](const std::vector<TaskHead>& heads, const JointLoss& loss) {
    manual_seed(1);
    Model model;
    return train({.model = model, .train = samples, .validation = &samples, .heads = heads, .joint_loss = loss},
                 solo(Device::cpu()), short_run(4))
        .metrics;
  };
  const JointLoss both = [](const Tensors& outputs, const Tensors& targets) {
    return l1_loss(outputs[0], targets["amount"]) + cross_entropy_loss(outputs[1], targets["kind"]);
  };
  const std::vector<TaskHead> heads = {{.target = "amount", .loss = l1_loss},
                                       {.target = "kind", .terms = cross_entropy_terms, .metric = &accuracy}};
  const Scores apart = scores(heads, {}), joint = scores({{}, {.target = "kind", .metric = &accuracy}}, both);
  ASSERT_EQ(joint.size(), 2);
  for (const auto& [name, value] : joint) EXPECT_NEAR(value, score_of(apart, name), 1e-5) << name;
  EXPECT_TRUE(fails_with([&] { scores(heads, both); }, {"head 0", "beside a joint loss"}));
}

}  // namespace
}  // namespace lockstep::test
