// What only a GPU has: graphs, and the lower precisions. These run on the simulated device, and in scripts/gpu-check.

#include <numeric>

#include "lockstep/data/loading/loader.hpp"
#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/models/dgcnn.hpp"

#include "support/clouds.hpp"

namespace lockstep::test {
namespace {

/// Every kind of layer, in a few hundred weights.
struct Classifier : nn::Module {
  Tensor forward(const Tensor& x) override {
    const Tensor volume = stem(x);
    const Tensor image = mean(volume, {2});
    return head(norm.fuse(block(image), {.residual = image, .activation = kernels::fn::Relu{}}));
  }
  bool is_static() const override { return true; }

  nn::Sequential& stem =
      add("stem", nn::Sequential(nn::Conv3d(1, 8, 3, {.padding = 1}), nn::LeakyReLU(), nn::MaxPool3d(2)));
  nn::Conv2d& block = add("block", nn::Conv2d(8, 8, 3, {.padding = 1, .bias = false}));
  nn::BatchNorm& norm = add("norm", nn::BatchNorm(8));
  nn::Sequential& head =
      add("head", nn::Sequential(nn::AvgPool2d(2), nn::Flatten(), nn::Dropout(0.2), nn::Linear(16, 3)));
};

struct Trained {
  StateDict state;
  std::vector<float> losses;
  int64_t skipped_steps;
};

/// Eight steps, of which the fourth and the last are short, at a rate that falls.
Trained train_classifier(Device device, Precision precision, bool graph) {
  manual_seed(4);
  data::TensorDataset dataset(random_normal({14, 1, 4, 4, 8}), cast(random_uniform({14}, 0, 3), DType::kInt32));
  Classifier model;
  const auto group = solo(device);
  const auto loss = [](const Tensor& logits, const Tensor& labels) { return cross_entropy(logits, labels); };
  Stepper stepper(model, loss, group, {.optimizer = OptimizerKind::kSgd, .precision = precision, .graph = graph});
  EXPECT_EQ(stepper.uses_graph(), graph);
  data::Loader loader(dataset, {.global_batch = 4}, group->transport(), device);
  std::vector<float> losses;
  for (int step = 0; step < 8; ++step) {
    stepper.optimizer().set_learning_rate(0.1 / (1 + step));
    stepper.run(loader.step(step));
    losses.push_back(stepper.loss().item());
  }
  return {snapshot(model.state_dict()), losses, stepper.optimizer().skipped_steps()};
}

TEST(Gpu, ReplaysAGraphToTheSameBitsAsEagerSteps) {
  for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
    const Trained replayed = train_classifier(Device::cuda(), precision, true);
    const Trained eager = train_classifier(Device::cuda(), precision, false);
    EXPECT_TRUE(close(replayed.state, eager.state, 0));
    EXPECT_EQ(replayed.losses, eager.losses);
  }
}

TEST(Gpu, TrainsAsTheCpuDoesInEveryPrecision) {
  const Trained expected = train_classifier(Device::cpu(), Precision::kFp32, false);
  EXPECT_TRUE(close(train_classifier(Device::cuda(), Precision::kFp32, true).state, expected.state, 1e-4));
  for (const Precision precision : {Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
    if (!Device::cuda().backend().supports(precision)) continue;
    // Rounding flips a ReLU or a maximum here and there, so single weights say less than the losses do.
    const Trained actual = train_classifier(Device::cuda(), precision, true);
    EXPECT_EQ(actual.skipped_steps, 0) << name_of(precision);
    EXPECT_TRUE(close(actual.losses, {expected.losses.begin(), expected.losses.end()}, 0.01)) << name_of(precision);
    EXPECT_NE(actual.losses, expected.losses) << name_of(precision);
  }
}

TEST(Gpu, TrainsEachModelAsTheCpuDoes) {
  for (const std::string& name : kArchitectures) {
    EXPECT_TRUE(close(train_miniature(name, solo(Device::cuda())), train_miniature(name, solo(Device::cpu())), 1e-3))
        << name;
  }
}

struct FirstUpdate {
  float loss;
  std::vector<float> movement;
};

/// In fp16, that is the first step whose gradient the loss scale lets through.
FirstUpdate train_on_clouds(bool octrees, Device device, Precision precision) {
  manual_seed(2);
  const Tensor clouds = random_normal({32, 3, 8}), targets = random_normal({32, 4});
  WithOctrees with(clouds, targets);
  data::TensorDataset without(clouds, targets);
  models::Ocnn ocnn(4, kNarrowOcnn);
  models::Dgcnn dgcnn(4, {.k = 8, .dropout = 0, .width = 8});  // With fewer, rounding would choose others.
  nn::Module& model = octrees ? static_cast<nn::Module&>(ocnn) : dgcnn;
  const auto group = solo(device);
  Stepper stepper(model, summed_mse_loss, group, {.optimizer = OptimizerKind::kSgd, .lr = 1, .precision = precision});
  const Tensor before = model.parameters()->values().clone();
  data::Loader loader(octrees ? with : without, {.global_batch = 32}, group->transport(), device);
  for (int step = 0; step < 4 && stepper.optimizer().skipped_steps() == step; ++step) stepper.run(loader.step(step));
  return {stepper.loss().item(), (model.parameters()->values() - before).to_vector()};
}

TEST(Gpu, TrainsOnCloudsAsTheCpuDoesInSixteenBits) {
  const auto dot = [](const FirstUpdate& a, const FirstUpdate& b) {
    return std::inner_product(a.movement.begin(), a.movement.end(), b.movement.begin(), 0.0);
  };
  for (const bool octrees : {false, true}) {
    const FirstUpdate expected = train_on_clouds(octrees, Device::cpu(), Precision::kFp32);
    for (const Precision precision : {Precision::kBf16, Precision::kFp16}) {
      if (!Device::cuda().backend().supports(precision)) continue;
      SCOPED_TRACE(fmt::format("{} in {}", octrees ? "O-CNN" : "DGCNN", name_of(precision)));
      const FirstUpdate actual = train_on_clouds(octrees, Device::cuda(), precision);
      EXPECT_NEAR(actual.loss, expected.loss, 0.01 * expected.loss);
      EXPECT_NE(actual.loss, expected.loss);
      // Rounding flips ReLUs and maxima, so only the update as a whole can agree. Merely rounding O-CNN's weights to
      // bf16, on the CPU, brings this cosine down to between 0.88 and 0.98, by seed.
      EXPECT_GT(dot(actual, expected) / std::sqrt(dot(actual, actual) * dot(expected, expected)),
                precision == Precision::kBf16 ? 0.8 : 0.95);
      EXPECT_NEAR(std::sqrt(dot(actual, actual) / dot(expected, expected)), 1, 0.2);
    }
  }
}

/// The output of `op`, and the gradients of its two inputs.
StateDict through(const std::function<Tensor(const Tensor&, const Tensor&)>& op, const Shape& x_shape,
                  const Shape& w_shape, Device device, Precision precision) {
  Generator random(7);
  const auto draw = [&](const Shape& shape) {  // Values that every precision holds exactly.
    return cast(cast(random_uniform(shape, 1, 8, random), DType::kInt32), DType::kFloat32).to(device) / 8 - 0.5;
  };
  const Tensor x = draw(x_shape).set_requires_grad(), w = draw(w_shape).set_requires_grad();
  const Autocast autocast(precision);
  const Tensor y = op(x, w);
  sum(y * draw(y.shape())).backward();
  return snapshot({{"y", y}, {"dx", x.grad()}, {"dw", w.grad()}});
}

TEST(Gpu, MultipliesLargeMatricesOfOddWidth) {
  const auto run = [](Device device, Precision precision) {
    return through([](const Tensor& x, const Tensor& w) { return linear(x, w); }, {128, 131}, {136, 131}, device,
                   precision);
  };
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp16), run(Device::cpu(), Precision::kFp32), 0));
}

TEST(Gpu, FoldsANormIntoALargeLinearOfOddWidth) {
  const auto run = [](Device device, Precision precision) {
    manual_seed(3);
    nn::Sequential model{nn::BatchNorm1d(131), nn::Linear(131, 136)};
    model.to(device);
    const Parameters& parameters = *model.parameters();
    parameters.values().copy_from(random_uniform(parameters.values().shape(), -1, 1));
    const Autocast autocast(precision);
    const Tensor y = model(random_uniform({128, 131}, 99, 101).to(device));
    sum(y * random_uniform(y.shape(), -1, 1).to(device)).backward();
    return snapshot({{"y", y}, {"gradients", parameters.gradients()}});
  };
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp16), run(Device::cpu(), Precision::kFp32), 0x1p-8));
}

TEST(Gpu, AddsARepeatedMaskInSixteenBits) {
  const auto run = [](Device device, Precision precision) {
    const auto attend = [&](const Tensor& x, const Tensor& memory) {
      const Tensor terms =
          cast(Tensor::from(std::vector<float>{0, -1, -kernels::kInfinity}, {3}), storage_type(precision));
      return scaled_dot_product_attention(x, memory, memory, {.mask = expand(terms.to(device), {2, 2, 5, 3})});
    };
    return through(attend, {2, 2, 5, 8}, {2, 2, 3, 8}, device, precision);
  };
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp16), run(Device::cpu(), Precision::kFp32), 0x1p-8));
}

// These weights are too many for a matrix product to take over from cuDNN.
TEST(Gpu, ConvolvesWideLayersWithAndWithoutAutotuning) {
  const auto run = [](Device device, Precision precision) {
    return through([](const Tensor& x, const Tensor& w) { return convolution(x, w, {}, {.padding = 1}); },
                   {1, 88, 2, 3}, {88, 88, 3, 3}, device, precision);
  };
  const StateDict expected = run(Device::cpu(), Precision::kFp32);
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp32), expected, 1e-5));
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp16), expected, 0x1p-8));
  Device::cuda().backend().set_autotune(true);
  // The simulated device's nondeterministic engine is off by up to a hundredth.
  EXPECT_TRUE(close(run(Device::cuda(), Precision::kFp32), expected, 0.01));
  Device::cuda().backend().set_autotune(false);
}

TEST(Gpu, ReplaysResizingPaddingAndTransposedConvolutions) {
  const Device gpu = Device::cuda();
  const auto gradient = [](const Tensor& values, const Tensor& weight) {
    const Tensor x = values.detach().set_requires_grad();
    const Tensor up = conv_transpose(pad(x, {1, 2, 0, 1}, PadMode::kReflect), weight, {}, {.stride = 2, .groups = 2});
    const Tensor y = adaptive_max_pool(interpolate(up, {.size = {5, 17}, .mode = Interpolation::kLinear}), 3);
    sum(y * y).backward();
    return x.grad();
  };
  const Tensor values = random_uniform({2, 4, 3, 4}, -1, 1), weight = random_uniform({4, 4, 2, 2}, -1, 1);
  const Tensor x = Tensor::zeros(values.shape(), gpu), w = weight.to(gpu), dx = gradient(x, w).clone();
  const auto graph = gpu.backend().capture([&] { dx.copy_from(gradient(x, w)); });
  x.copy_from(values);
  graph->launch();
  EXPECT_TRUE(close(StateDict{{"dx", dx}}, {{"dx", gradient(values, weight)}}, 1e-5));
}

TEST(Gpu, RefusesToCaptureWhatAGraphCannotReplay) {
  kernels::Backend& backend = Device::cuda().backend();
  nn::Linear model(2, 2);
  model.to(Device::cuda());
  optim::SGD sgd(model.parameters());
  EXPECT_TRUE(
      fails_with([&] { backend.capture([&] { model.bias().to_vector(); }); }, {"between the host and the GPU"}));
  EXPECT_TRUE(fails_with([&] { backend.capture([&] { sgd.set_learning_rate(1); }); }, {"would be frozen"}));
  EXPECT_FLOAT_EQ(static_cast<float>(sgd.learning_rate()), 1e-3F);
}

TEST(Gpu, SaysWhenItsMemoryRunsOutAndCarriesOn) {
  EXPECT_TRUE(fails_with([] { Tensor::empty({int64_t{1} << 40}, Device::cuda()); }, {"out of GPU memory"}));
  EXPECT_EQ(sum(Tensor::full({3}, 2, Device::cuda())).item(), 6);
}

}  // namespace
}  // namespace lockstep::test
