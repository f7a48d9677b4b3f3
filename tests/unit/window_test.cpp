#include "lockstep/engine/layout.hpp"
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

}  // namespace
}  // namespace lockstep::test
