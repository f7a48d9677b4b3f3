#pragma once

#include "apps/examples.hpp"

namespace lockstep::test {

/// Runs examples/two_heads.cpp against what tests/golden/make_two_heads.py wrote with PyTorch.
class TwoHeads : public ExampleTest {
 protected:
  static Words data() { return {"--data", golden_file("two_heads.h5")}; }

  /// Compares the last weights and their moving average after ten steps, for both runs. Returns what the last printed.
  std::string expect_pytorchs_weights(int ranks, const Words& program) const {
    const Words common = {"--init",
                          golden_file("two_heads_start.safetensors"),
                          "--epochs=1",
                          "--global-batch-size=7",
                          "--no-shuffle",
                          "--sync-bn",
                          "--weight-decay=0.5",
                          "--no-decay=*.bias",
                          "--ema=0.8"};
    const std::map<std::string, Words> runs = {{"adamw", {}},
                                               {"frozen_sgd", {"--freeze=trunk", "--optimizer=sgd", "--momentum=0.9"}}};
    std::string printed;
    for (const auto& [run, flags] : runs) {
      const std::string out = run + std::to_string(ranks);
      printed = succeed(ranks, program + data() + common + flags + Words{"--out", out});
      for (const std::string kind : {"model", "best"}) {
        expect_golden(fmt::format("{}/{}", out, kind), "two_heads", fmt::format("{}/{}/", run, kind));
      }
    }
    return printed;
  }
};

}  // namespace lockstep::test
