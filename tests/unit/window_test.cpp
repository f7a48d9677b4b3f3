#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/layers/linear.hpp"
#include "lockstep/layers/pooling.hpp"
#include "lockstep/layers/resizing.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

using Floats = std::vector<float>;

LOCKSTEP_ON_EACH_DEVICE(Windows);

TEST_P(Windows, PadIntegersExactly) {
  constexpr int64_t kLarge = (int64_t{1} << 40) + 1;
  const Tensor ids = Tensor::from<int64_t>({kLarge, 2, 3}, {3}, device());
  EXPECT_EQ(pad(ids, {1, -1}, PadMode::kConstant, kLarge + 2).to_vector<int64_t>(),
            (std::vector{kLarge + 2, kLarge, int64_t{2}}));
  EXPECT_EQ(pad(ids, {-2, 2}, PadMode::kReflect).to_vector<int64_t>(), (std::vector<int64_t>{3, 2, kLarge}));
  const Tensor mask = Tensor::from<bool>({false}, {1}, device());
  EXPECT_EQ(pad(mask, {0, 1}, PadMode::kConstant, 1).to_vector<bool>(), (std::vector{false, true}));
}

TEST_P(Windows, ConvolutionsPadInEachMode) {
  const Tensor x = Tensor::from({1, 2, 3, 4}, {1, 1, 4}, device());
  const auto sums_of_four = [&](PadMode mode) {
    nn::Conv1d layer(1, 1, 4, {.bias = false, .same_padding = true, .padding_mode = mode});
    layer.weight().fill(1);
    layer.to(device());
    return layer(x).to_vector();
  };
  EXPECT_EQ(sums_of_four(PadMode::kConstant), (Floats{6, 10, 9, 7}));
  EXPECT_EQ(sums_of_four(PadMode::kReflect), (Floats{8, 10, 12, 12}));
  EXPECT_EQ(sums_of_four(PadMode::kReplicate), (Floats{7, 10, 13, 15}));
  EXPECT_EQ(sums_of_four(PadMode::kCircular), (Floats{10, 10, 10, 10}));
}

/// The same convolution as oneDNN is given it: group by group, with five more channels of zeros on each side.
Tensor convolve_with_spare_channels(const Tensor& x, const Tensor& w, const Tensor& bias, ConvolutionOptions options) {
  const int64_t groups = std::exchange(options.groups, 1), in = w.size(1), out = w.size(0) / groups;
  std::vector<int64_t> of_input(2 * w.dim() - 2);
  of_input.back() = 5;
  std::vector<int64_t> of_weight = of_input;
  of_weight.insert(of_weight.end(), {0, 5});
  std::vector<Tensor> parts;
  for (int64_t g = 0; g < groups; ++g) {
    const Tensor y = convolution(pad(slice(x, 1, g * in, (g + 1) * in), of_input),
                                 pad(slice(w, 0, g * out, (g + 1) * out), of_weight),
                                 pad(slice(bias, 0, g * out, (g + 1) * out), {0, 5}), options);
    parts.push_back(slice(y, 1, 0, out));
  }
  return concat(parts, 1);
}

struct DirectCase {
  Shape input, weight;
  ConvolutionOptions options;

  template <class Convolve>
  StateDict results(const Convolve& convolve) const {
    Generator random(3);
    const auto draw = [&](const Shape& shape) { return random_uniform(shape, -1, 1, random).set_requires_grad(); };
    const Tensor x = draw(input), w = draw(weight), bias = draw({weight[0]});
    const Tensor y = convolve(x, w, bias, options);
    autograd::BackwardPass(y).run(random_uniform(y.shape(), -1, 1, random));
    return {{"y", y.detach()}, {"dx", x.grad()}, {"dw", w.grad()}};
  }
};

// The op table's arrays are too small for several tiles, strips and tasks.
TEST(DirectConvolutions, MatchOneDnnOnAnyNumberOfThreads) {
  const DirectCase cases[] = {
      {{2, 20, 23, 37}, {20, 1, 5, 5}, {2, 4, 2, 20}},
      {{2, 276, 5, 6}, {276, 4, 3, 3}, {1, 1, 1, 69}},
      {{1, 18, 7, 8, 19}, {18, 2, 3, 2, 3}, {{1, 3, 1}, 1, 1, 9}},
      {{40, 16, 9}, {16, 1, 2}, {11, 0, 1, 16}},
      {{2, 64, 700}, {2, 64, 25}, {.padding = 12}},
      {{2, 21, 40, 70}, {3, 21, 3, 3}, {2, 1}},
      {{1, 3, 14, 15, 36}, {24, 3, 3, 3, 3}, {2, 1}},
      {{2, 4, 600}, {128, 4, 21}, {.padding = 10}},
      {{2, 64, 900}, {64, 64, 3}, {1, 320, 320}},
  };
  const int threads = cpu_threads();
  for (const DirectCase& each : cases) {
    SCOPED_TRACE(each.input.str());
    set_cpu_threads(3);
    const StateDict shared = each.results(convolution);
    set_cpu_threads(1);
    const StateDict alone = each.results(convolution);
    EXPECT_TRUE(close(alone, each.results(convolve_with_spare_channels), 1e-5));
    // The weight's gradient from a few channels is oneDNN's, whose order of sums follows the threads.
    EXPECT_TRUE(close(shared, alone, each.input[1] == 3 ? 1e-5 : 0));
  }
  set_cpu_threads(threads);
}

TEST(WindowLayers, HaveTheShapesOfPyTorch) {
  const Tensor x = Tensor::zeros({2, 6, 5, 4});
  nn::Conv2d grouped(6, 9, 3, {.groups = 3});
  EXPECT_EQ(grouped.weight().shape(), (Shape{9, 2, 3, 3}));
  EXPECT_EQ(grouped(x).shape(), (Shape{2, 9, 3, 2}));
  nn::ConvTranspose2d up(6, 4, 2, {.stride = 2, .groups = 2});
  EXPECT_EQ(up.weight().shape(), (Shape{6, 2, 2, 2}));
  EXPECT_TRUE(up.weight().is_dense(channels_last_order(4)));
  EXPECT_EQ(up(x).shape(), (Shape{2, 4, 10, 8}));
  EXPECT_EQ(nn::Upsample({.scale_factor = {1.5}})(x).shape(), (Shape{2, 6, 7, 6}));
  EXPECT_EQ(nn::AdaptiveMaxPool2d({3, 1})(x).shape(), (Shape{2, 6, 3, 1}));
  EXPECT_EQ(nn::ReflectionPad2d(1)(x).shape(), (Shape{2, 6, 7, 6}));
  EXPECT_EQ(nn::ZeroPad2d({0, 1, 2, 3})(x).shape(), (Shape{2, 6, 10, 5}));
}

TEST(WindowLayers, RefuseWhatDoesNotFit) {
  const Tensor x = Tensor::zeros({2, 6, 5}), w = Tensor::zeros({6, 2, 3});
  EXPECT_TRUE(fails_with([&] { nn::Conv1d(6, 4, 3, {.groups = 3}); }, {"6 and 4", "3 groups"}));
  EXPECT_TRUE(fails_with([&] { nn::Conv1d(6, 4, 3, {.stride = 2, .same_padding = true}); }, {"same", "stride (2"}));
  EXPECT_TRUE(fails_with([&] { convolution(x, w, {}, {.groups = 2}); }, {"(2, 6, 5)", "(6, 2, 3)", "2 groups"}));
  EXPECT_TRUE(fails_with([&] { conv_transpose(x, w, {}, {.output_padding = 1}); }, {"output_padding"}));
  EXPECT_TRUE(fails_with([&] { conv_transpose(x, w, {}, {.padding = 4}); }, {"conv_transpose", "(2, 6, 5)"}));
  EXPECT_TRUE(fails_with([&] { avg_pool(x, 2, {.dilation = 2}); }, {"avg_pool", "dilated"}));
  EXPECT_TRUE(fails_with([&] { max_pool(x, 2, {.padding = 1, .dilation = 6}); }, {"max_pool", "miss"}));
  EXPECT_TRUE(fails_with([&] { adaptive_avg_pool(x, {2, 2}); }, {"adaptive_avg_pool", "(2, 2)"}));
  EXPECT_TRUE(fails_with([&] { interpolate(x, {}); }, {"interpolate", "either"}));
  EXPECT_TRUE(fails_with([&] { interpolate(x, {.scale_factor = {0.1}}); }, {"(2, 6, 5)", "0.1"}));
  EXPECT_TRUE(fails_with([&] { interpolate(x, {.size = {3}, .align_corners = true}); }, {"align_corners"}));
  EXPECT_TRUE(fails_with([&] { pad(x, {1}); }, {"pad", "pairs"}));
  EXPECT_TRUE(fails_with([&] { pad(x, {-3, -3}); }, {"pad", "(2, 6, 5)"}));
  EXPECT_TRUE(fails_with([&] { pad(x, {5, 0}, PadMode::kReflect); }, {"pad", "too short"}));
  EXPECT_TRUE(fails_with([&] { pad(x, {-1, 5}, PadMode::kCircular); }, {"pad", "too short"}));
}

TEST(Convolution, InBf16OnTheCpuFollowsFp32OverManyPositions) {
  if (!Device::cpu().backend().supports(Precision::kBf16)) GTEST_SKIP() << "this processor has no bf16";
  Generator random(1);
  const auto rounded = [&](const Shape& shape) {
    return cast(cast(random_uniform(shape, -1, 1, random), DType::kBFloat16), DType::kFloat32);
  };
  for (const auto& [input, weight] :
       {std::pair<Shape, Shape>{{37, 3, 30, 31}, {16, 3, 5, 3}}, {{90, 20, 5, 6, 7}, {8, 20, 3, 3, 3}}}) {
    const Tensor x = rounded(input), start = rounded(weight),
                 dy = rounded(convolution(x, start, {}, {.padding = 1}).shape());
    const auto results = [&](Precision precision) {
      const Autocast autocast(precision);
      const Tensor w = start.clone().set_requires_grad(), y = convolution(x, w, {}, {.padding = 1});
      autograd::BackwardPass(y).run(cast(dy, y.dtype()));
      return std::pair<StateDict, StateDict>({{"y", cast(y.detach(), DType::kFloat32)}}, {{"dw", w.grad()}});
    };
    const auto exact = results(Precision::kFp32), narrow = results(Precision::kBf16);
    EXPECT_TRUE(close(narrow.first, exact.first, 0x1p-8));
    EXPECT_TRUE(close(narrow.second, exact.second, 1e-4));  // Its factors are exact, and it is summed in fp32.
  }
}

LOCKSTEP_ON_EACH_DEVICE(UsualPrecision);

TEST_P(UsualPrecision, RoundsOnlyConvolutionsAndOnlyOnAGpu) {
  const Autocast usual(Precision::kFp32, {}, /*tf32_convolutions=*/true);
  EXPECT_EQ(Autocast::on(device()), Precision::kFp32);
  EXPECT_EQ(Autocast::of_convolutions_on(device()) == Precision::kTf32, device().backend().supports(Precision::kTf32));
  const Autocast exact(Precision::kFp32);
  EXPECT_EQ(Autocast::of_convolutions_on(device()), Precision::kFp32);
}

}  // namespace
}  // namespace lockstep::test
