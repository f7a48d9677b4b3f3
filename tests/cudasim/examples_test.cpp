#include "apps/examples.hpp"

namespace lockstep::test {
namespace {

LOCKSTEP_ON_EACH_EXAMPLE_MODEL();

Words on(const std::string& device, const std::string& name) {
  return {"env", "CUDASIM_DEVICES=3", program_folder() / ("sim_" + name), "--device", device, "--precision=fp32"};
}

TEST_P(ExampleModels, MatchPyTorchFromAGraphOnOneGpuAndOnThree) {
  EXPECT_TRUE(contains(expect_pytorchs_weights(on("cuda", GetParam())), {"replayed from a graph", "NCCL"}));
}

TEST_P(ExampleModels, DropOutOnThreeGpusAsOnOneCpu) {
  expect_dropout_alike_on_any_ranks(on("cpu", GetParam()), on("cuda", GetParam()));
}

}  // namespace
}  // namespace lockstep::test
