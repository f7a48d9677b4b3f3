#include "apps/two_heads.hpp"

namespace lockstep::test {
namespace {

TEST_F(TwoHeads, MatchesPyTorchFromAGraph) {
  const Words program = {program_folder() / "two_heads", "--device=cuda", "--precision=fp32"};
  EXPECT_TRUE(contains(expect_pytorchs_weights(0, program), {"replayed from a graph"}));
}

}  // namespace
}  // namespace lockstep::test
