#include "apps/imported.hpp"

namespace lockstep::test {
namespace {

TEST_F(Imported, MatchesPyTorchFromAGraphOnOneGpuAndOnThree) {
  const Words program = {"env",   "CUDASIM_DEVICES=3", program_folder() / "sim_lockstep",
                         "train", "--device=cuda",     "--precision=fp32"};
  for (const auto& [name, ranks] : {std::pair{"classifier", 3}, {"transformer", 1}, {"unet", 3}, {"two_heads", 1}}) {
    const std::string log = succeed(ranks, program + model(name) + data(name) + one_epoch() + Words{"--out", name});
    EXPECT_TRUE(contains(log, {"replayed from a graph"}));
    expect_pytorchs_results(name, name);
  }
  const Words plain = model("plain") + Words{"--loss=cross-entropy", "--out=plain"};
  EXPECT_TRUE(contains(succeed(1, program + plain + data() + one_epoch()), {"replayed from a graph"}));
  expect_pytorchs_results("plain", "classifier");
}

}  // namespace
}  // namespace lockstep::test
