#include "apps/two_heads.hpp"

namespace lockstep::test {
namespace {

TEST_F(TwoHeads, MatchesPyTorchFromAGraphOnOneGpuAndOnThree) {
  const Words program = {"env", "CUDASIM_DEVICES=3", program_folder() / "sim_two_heads", "--device=cuda",
                         "--precision=fp32"};
  EXPECT_TRUE(contains(expect_pytorchs_weights(1, program), {"replayed from a graph"}));
  EXPECT_TRUE(contains(expect_pytorchs_weights(3, program), {"replayed from a graph", "NCCL"}));
}

}  // namespace
}  // namespace lockstep::test
