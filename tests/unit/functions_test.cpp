// What the op table cannot say of elementwise functions, patterns, indices and noise: their last bits, special values,
// integers and errors.

#include <bit>
#include <cmath>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/layers/nn.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

using kernels::kInfinity;
using kernels::kNaN;
using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

LOCKSTEP_ON_EACH_DEVICE(Functions);

Tensor integers(const Integers& values, Device device) { return Tensor::from(values, {std::ssize(values)}, device); }
Integers values_of(const Tensor& x) { return x.to_vector<int64_t>(); }

Tensor words_for(const Integers& places, Device device, int64_t step = 5) {
  const Tensor words = Tensor::empty({random_word_count(std::ssize(places))}, Device::cpu(), DType::kInt32);
  write_random_words(words.data<int32_t>(), 11, step, places);
  return words.to(device);
}

TEST_P(Functions, AreGoodToAFewUnitsInTheLastPlaceAtEverySize) {
  Floats x = {0, -1, 1, kInfinity, -kInfinity, 3.14159274F, 1.57079637F, 0x1.47d0fep34F};
  for (uint64_t bits = 1; bits <= UINT32_MAX; bits += 214'749) x.push_back(std::bit_cast<float>(uint32_t(bits)));
  const auto check = [&](const Tensor& y, double (*exact)(double)) {
    std::vector<double> expected(x.begin(), x.end());
    for (double& value : expected) value = exact(value);
    return close(y.to_vector(), expected, 4 * 0x1p-23, 0);
  };
  const Tensor all = tensor(x);
  EXPECT_TRUE(check(expm1(all), std::expm1));
  EXPECT_TRUE(check(log1p(all), std::log1p));
  EXPECT_TRUE(check(erf(all), std::erf));
  EXPECT_TRUE(check(sin(all), std::sin));
  EXPECT_TRUE(check(cos(all), std::cos));
  EXPECT_TRUE(check(atan(all), std::atan));
  EXPECT_TRUE(check(lgamma(abs(all)), [](double v) { return std::lgamma(std::abs(v)); }));
  EXPECT_TRUE(check(pow(all, 0.875), [](double v) { return std::pow(v, 0.875); }));
  EXPECT_TRUE(check(pow(all, -41), [](double v) { return std::pow(v, -41); }));
  EXPECT_TRUE(check(pow(tensor({1.375}), all), [](double v) { return std::pow(1.375, v); }));
}

TEST_P(Functions, PowersOfSpecialValuesAreThoseOfC) {
  const Floats special = {0, -0.F, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1e30, -1e30, kInfinity, -kInfinity, kNaN};
  std::vector<double> expected;
  for (const double x : special) {
    for (const double y : special) expected.push_back(std::pow(x, y));
  }
  EXPECT_TRUE(close(pow(unsqueeze(tensor(special), 1), tensor(special)).to_vector(), expected, 1e-6, 0));
}

TEST_P(Functions, KeepNaN) {
  const Tensor nan = tensor({kNaN}), one = tensor({1});
  for (const Tensor& y : {gelu(nan), gelu_tanh(nan), silu(nan), mish(nan), elu(nan), hardswish(nan), hardsigmoid(nan),
                          relu6(nan), hardtanh(nan), prelu(nan, one), maximum(one, nan), maximum(nan, one),
                          minimum(one, nan), minimum(nan, one), xlogy(one * 0, nan), floor_divide(nan, one)}) {
    EXPECT_TRUE(std::isnan(y.item()));
  }
}

TEST_P(Functions, ZerosAndInfinitiesDoNoHarm) {
  EXPECT_EQ(xlogy(tensor({0, 0}), tensor({0, kInfinity})).to_vector(), Floats({0, 0}));
  const Tensor rows = reshape(tensor({-kInfinity, -kInfinity, 1, kInfinity, 1e4, -1e4}), {3, 2});
  EXPECT_EQ(logsumexp(rows, {1}).to_vector(), Floats({-kInfinity, kInfinity, 1e4}));
  EXPECT_EQ(cumsum(tensor({1, kInfinity, 1}), 0).to_vector(), Floats({1, kInfinity, kInfinity}));
  EXPECT_EQ(cumsum(tensor({0x1p24, 1, 1, 1, 1}), 0).to_vector().back(), 0x1p24 + 4);
  const Tensor x = tensor({2, 0, 5}).set_requires_grad();
  prod(x).backward();
  EXPECT_EQ(x.grad().to_vector(), Floats({0, 10, 0}));
}

TEST_P(Functions, KeepIntegersExact) {
  constexpr int64_t kBig = (int64_t{1} << 55) + 1;
  const Tensor x = integers({kBig, -7, 7}, device()), y = integers({2, 2, -2}, device());
  EXPECT_EQ(values_of(floor_divide(x, y)), Integers({kBig / 2, -4, -4}));
  EXPECT_EQ(values_of(remainder(x, y)), Integers({1, 1, -1}));
  EXPECT_EQ(values_of(floor_divide(integers({INT64_MIN, 3}, device()), -1)), Integers({INT64_MIN, -3}));
  EXPECT_EQ(values_of(maximum(x, kBig - 1)), Integers({kBig, kBig - 1, kBig - 1}));
  EXPECT_EQ(values_of(minimum(x, y)), Integers({2, -7, -2}));
  EXPECT_EQ(values_of(cumsum(x, 0)), Integers({kBig, kBig - 7, kBig}));
  EXPECT_EQ(values_of(flip(x, {0})), Integers({7, -7, kBig}));
  EXPECT_EQ(values_of(roll(x, {1}, {0})), Integers({7, kBig, -7}));
  EXPECT_EQ(values_of(tril(repeat(x, {2, 1}))), Integers({kBig, 0, 0, kBig, -7, 0}));
  EXPECT_EQ(values_of(gather(x, 0, integers({2, 0}, device()))), Integers({7, kBig}));
  EXPECT_EQ(values_of(scatter_add(x, 0, integers({0, 2, 0}, device()), y)), Integers({kBig, -7, 9}));
  EXPECT_EQ(values_of(max(x, 0).values), Integers({kBig}));
  EXPECT_EQ(values_of(one_hot(arange(2, device()), 3)), Integers({1, 0, 0, 0, 1, 0}));

  const Tensor positive = gt(x, 0);
  EXPECT_EQ(values_of(logical_xor(positive, gt(y, 0))), Integers({0, 1, 1}));
  EXPECT_EQ(values_of(cumsum(positive, 0)), Integers({1, 1, 2}));
  EXPECT_EQ(triu(stack({positive, positive})).dtype(), DType::kBool);
}

TEST_P(Functions, ExtremesNameTheFirstOfEqualsOrOfNaNs) {
  const Tensor x = reshape(tensor({1, 3, 3, 1, 2, kNaN, 9, kNaN}), {2, 4}).detach().set_requires_grad();
  const Extremes greatest = max(x, 1);
  EXPECT_EQ(greatest.indices.dtype(), DType::kInt64);
  EXPECT_EQ(values_of(greatest.indices), Integers({1, 1}));
  EXPECT_EQ(values_of(min(x, 1).indices), Integers({0, 1}));
  sum(greatest.values).backward();
  EXPECT_EQ(x.grad().to_vector(), Floats({0, 1, 0, 0, 0, 1, 0, 0}));
}

TEST_P(Functions, AnIndexOutsideItsAxisIsAnErrorOrNaN) {
  const Tensor x = reshape(tensor({1, 2, 3, 4}), {2, 2});
  for (const int64_t bad : {int64_t{2}, int64_t{-1}, int64_t{1} << 32}) {
    const Tensor list = integers({bad}, device()), table = unsqueeze(list, 0);
    const std::vector<std::function<Tensor()>> ops = {
        [&] { return index_select(x, 1, list); }, [&] { return gather(x, 1, table); },
        [&] { return scatter_add(x, 1, table, x); }, [&] { return index_add(x, 0, list, slice(x, 0, 0, 1)); }};
    for (const auto& op : ops) {
      EXPECT_TRUE(device().is_cuda() ? std::isnan(op().to_vector()[0]) : fails_with(op, {"outside an axis of 2"}));
    }
  }
}

TEST(FunctionErrors, NameTheOpAndTheShapes) {
  const Tensor x = Tensor::zeros({2, 3}), whole = arange(3);
  EXPECT_TRUE(fails_with([&] { prelu(x, Tensor::zeros({2})); }, {"prelu", "(2)", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { remainder(whole, whole); }, {"remainder", "divided by zero"}));
  EXPECT_TRUE(fails_with([&] { split(x, {1, 1}, 1); }, {"split", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { select(x, 0, 2); }, {"select", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { unsqueeze(x, 3); }, {"unsqueeze", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { stack({x, whole}); }, {"stack", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { repeat(x, {2}); }, {"repeat", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { unfold(x, 1, 4, 1); }, {"unfold", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { gather(x, 1, unsqueeze(whole, 1)); }, {"gather", "(3, 1)", "(2, 3)"}));
  EXPECT_TRUE(fails_with([&] { max(Tensor::zeros({0}), 0); }, {"max", "(0)"}));
  EXPECT_TRUE(fails_with([&] { one_hot(whole, 2); }, {"one_hot", "index 2"}));
  EXPECT_TRUE(fails_with([&] { nn::GELU("erf"); }, {"GELU", "erf"}));
}

TEST(Concat, LiesAsItsPartsDoEvenAfterARepeatedOne) {
  const Tensor token = expand(Tensor::zeros({1, 1, 4}), {2, 1, 4});
  EXPECT_TRUE(concat({token, Tensor::zeros({2, 3, 4})}, 1).is_contiguous());
}

TEST_P(Functions, NoiseFollowsTheSampleAndNotTheRankOrTheDevice) {
  const auto draw = [](const Integers& places, Device on, bool by_sample = true, int64_t step = 5) {
    const BatchScope scope({words_for(places, on, step)});
    return step_uniform({by_sample ? 2 * std::ssize(places) : 2, 5}, on, 7, by_sample).to_vector();
  };
  const Floats all = draw({0, 1, 2}, Device::cpu());
  EXPECT_EQ(draw({2}, device()), Floats(all.begin() + 20, all.end()));
  EXPECT_NE(draw({0, 1, 2}, device(), true, 6), all);
  EXPECT_TRUE(draw({}, device()).empty());
  EXPECT_EQ(draw({}, device(), false), draw({1, 2}, Device::cpu(), false));
}

TEST_P(Functions, NoiseHasItsDistribution) {
  const BatchScope scope({words_for({0, 1}, device())});
  const Tensor uniform = step_uniform({2, 5001}, device(), 1), normal = step_normal({2, 5001}, device(), 1);
  EXPECT_GE(amin(uniform).item(), 0);
  EXPECT_LT(amax(uniform).item(), 1);
  EXPECT_NEAR(mean(uniform).item(), 0.5, 0.01);
  EXPECT_NEAR(var(uniform).item(), 1.0 / 12, 0.003);
  EXPECT_NEAR(mean(normal).item(), 0, 0.04);
  EXPECT_NEAR(var(normal).item(), 1, 0.05);
  EXPECT_NEAR(mean(gt(normal, 1)).item(), 0.1587, 0.015);
}

TEST_P(Functions, ChannelsAndSamplesAreDroppedWhole) {
  const Tensor ones = Tensor::full({400, 4, 3}, 1, device()).set_requires_grad();
  const auto check = [&](nn::Module&& layer, const Dims& whole) {
    const Tensor y = layer(ones);
    EXPECT_EQ(amin(y, whole).to_vector(), amax(y, whole).to_vector());
    EXPECT_NEAR(mean(eq(y, 0)).item(), 0.2, 0.08);
    EXPECT_EQ(amax(y).item(), 1.25);
    sum(y).backward();
    EXPECT_EQ(ones.grad().to_vector(), y.to_vector());
    ones.set_requires_grad();
    layer.eval();
    EXPECT_TRUE(layer(ones).is_same(ones));
  };
  check(nn::Dropout1d(0.2), {2});
  check(nn::StochasticDepth(0.2), {1, 2});
  EXPECT_EQ(var(nn::StochasticDepth(0.5, "batch")(ones)).item(), 0);
  EXPECT_EQ(amax(nn::Dropout2d(1)(ones)).item(), 0);
}

TEST_P(Functions, LayersApplyTheirOps) {
  const Tensor x = reshape(tensor({-4, -1, -0.3, 0.5, 2, 7}), {3, 2});
  const auto check = [&](nn::Module&& layer, const Tensor& y) {
    layer.to(device());
    const Floats expected = y.to_vector();
    EXPECT_TRUE(close(layer(x).to_vector(), {expected.begin(), expected.end()}, 1e-6)) << layer.title();
  };
  check(nn::GELU(), gelu(x));
  check(nn::GELU("tanh"), gelu_tanh(x));
  check(nn::SiLU(), silu(x));
  check(nn::Mish(), mish(x));
  check(nn::ELU(2), elu(x, 2));
  check(nn::SELU(), selu(x));
  check(nn::ReLU6(), relu6(x));
  check(nn::Hardswish(), hardswish(x));
  check(nn::Hardsigmoid(), hardsigmoid(x));
  check(nn::Hardtanh(), hardtanh(x));
  check(nn::Sigmoid(), sigmoid(x));
  check(nn::Tanh(), tanh(x));
  check(nn::PReLU(2), leaky_relu(x, 0.25));
}

TEST(FunctionsOnAGpu, RunInsideAGraph) {
  for (const Device device : devices()) {
    const Tensor x = Tensor::full({2, 4}, 1, device).set_requires_grad(), words = words_for({0, 1}, device);
    const Tensor out = Tensor::empty({}, device);
    const auto step = [&] {
      const BatchScope scope({words});
      const Tensor order = flip(arange(4, device), {0}),
                   noisy = channel_dropout(x, 0.1, 1) + step_normal({4}, device, 2, false);
      const Tensor y = index_add(tril(noisy), 1, order, index_select(cumsum(pow(x, 1.5), 1), 1, remainder(order, 3)));
      const Tensor loss = sum(max(y, 1).values + logsumexp(y, {1})) + var(unbind(y)[1]) + prod(x);
      loss.backward();
      out.copy_from(loss);
    };
    step();
    const float expected = out.item();
    out.fill(0);
    device.is_cuda() ? device.backend().capture(step)->launch() : step();
    EXPECT_EQ(out.item(), expected);
  }
}

}  // namespace
}  // namespace lockstep::test
