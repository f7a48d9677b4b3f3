// Sizes at which a GPU splits its work. The values are small whole numbers, so it must give the CPU's results exactly.

#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/backend.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

/// From zero up to `period`, over and over.
Tensor cycle(const Shape& shape, int64_t period, Device device, DType dtype = DType::kFloat32) {
  return cast(reshape(remainder(arange(shape.product(), Device::cpu()), period), shape), dtype).to(device);
}

void expect_cpus_values(const std::function<Tensor(Device)>& compute) {
  ASSERT_TRUE(devices().back().is_cuda());
  EXPECT_EQ(compute(devices().back()).to_vector(), compute(Device::cpu()).to_vector());
}

TEST(LongAxes, ABatchOfMoreMatricesThanAGridHolds) {
  expect_cpus_values([](Device device) {
    return matmul(cycle({65'537, 1, 2}, 7, device), cycle({65'537, 2, 2}, 11, device));
  });
}

TEST(LongAxes, ElementsThatLieUnevenly) {
  for (const DType dtype : {DType::kFloat32, DType::kBFloat16, DType::kInt64}) {
    expect_cpus_values([=](Device device) { return cycle({53, 5003}, 7, device, dtype) * cycle({5003}, 11, device); });
  }
  expect_cpus_values([](Device device) { return relu(slice(cycle({22'001, 4}, 7, device) - 3, 1, 0, 3)); });
}

TEST(LongAxes, ManySumsOfAFewRows) {
  for (const int64_t columns : {3, 8}) {
    expect_cpus_values([=](Device device) { return sum(cycle({1030, 3, columns}, 7, device), {1}); });
  }
}

TEST(LongAxes, RowsTakenByWordsAndByPacks) {
  for (const int64_t width : {3, 8}) {
    expect_cpus_values([=](Device device) {
      const Tensor from = cycle({5, width}, 37, device), indices = cycle({7}, 3, device, DType::kInt32);
      Tensor to = Tensor::empty({7, width}, device);
      device.backend().run(
          kernels::TakeRows{7, width, indices.data<int32_t>(), from.data<uint32_t>(), to.data<uint32_t>()});
      return to;
    });
  }
}

TEST(LongAxes, RunningSums) {
  for (const DType dtype : {DType::kFloat32, DType::kInt64}) {
    expect_cpus_values([=](Device device) { return cumsum(cycle({2, 1300, 3}, 7, device, dtype), 1); });
    expect_cpus_values([=](Device device) { return cumsum(transpose(cycle({2, 1280}, 7, device, dtype), 0, 1), 0); });
  }
}

TEST(LongAxes, TheGradientOfAnEmbeddingOfFewTokens) {
  expect_cpus_values([](Device device) {
    const Tensor weight = cycle({6, 3}, 18, device).set_requires_grad();
    sum(embedding(weight, cycle({2, 701}, 5, device, DType::kInt64), 1) * cycle({2, 701, 3}, 11, device)).backward();
    return weight.grad();
  });
}

}  // namespace
}  // namespace lockstep::test
