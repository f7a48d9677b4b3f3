#pragma once

#include "apps/app_fixture.hpp"

namespace lockstep::test {

/// Runs programs of examples/ against what the scripts in tests/golden wrote with PyTorch.
class ExampleTest : public AppTest {
 protected:
  static std::string golden_file(const std::string& name) { return program_folder() / "golden" / name; }

  /// Compares a file of weights with the tensors of a golden one whose names start with `prefix`.
  void expect_golden(const std::string& file, const std::string& golden, const std::string& prefix = "") const {
    StateDict expected;
    for (const auto& [name, tensor] : load_safetensors(golden_file(golden + ".safetensors"))) {
      if (name.starts_with(prefix)) expected[name.substr(prefix.size())] = tensor;
    }
    const StateDict found = load_safetensors(folder / (file + ".safetensors"));
    EXPECT_EQ(found.size(), expected.size());
    EXPECT_TRUE(close(found, expected, kTolerance)) << file;
  }

  static constexpr double kTolerance = 1e-5;
};

/// The U-Net and the transformer. See make_examples.py.
class ExampleModels : public ExampleTest, public testing::WithParamInterface<std::string> {
 protected:
  /// Takes ten steps, and returns what they printed.
  std::string train(int ranks, const Words& program, const std::string& out, double dropout) const {
    return succeed(
        ranks,
        program + Words{"--data", golden_file("examples.h5"), "--init", golden_file(GetParam() + "_start.safetensors"),
                        GetParam() == "unet" ? "--width=2" : "--width=8", fmt::format("--dropout={}", dropout),
                        "--epochs=1", "--global-batch-size=5", "--no-shuffle", "--sync-bn", "--optimizer=sgd",
                        "--lr=0.05", "--momentum=0.9", "--out", out});
  }

  /// Returns what the run on three ranks printed.
  std::string expect_pytorchs_weights(const Words& program) const {
    std::string printed;
    for (const int ranks : {1, 3}) {
      printed = train(ranks, program, std::to_string(ranks), 0);
      expect_golden(std::to_string(ranks) + "/model", GetParam());
    }
    return printed;
  }

  void expect_dropout_alike_on_any_ranks(const Words& on_one, const Words& on_three) const {
    train(1, on_one, "one", 0.2);
    train(3, on_three, "three", 0.2);
    EXPECT_TRUE(close(weights("three"), weights("one"), kTolerance));
    EXPECT_FALSE(close(weights("one"), load_safetensors(golden_file(GetParam() + ".safetensors")), 1e-2));
  }
};

#define LOCKSTEP_ON_EACH_EXAMPLE_MODEL()                                            \
  INSTANTIATE_TEST_SUITE_P(, ExampleModels, testing::Values("unet", "transformer"), \
                           [](const auto& each) { return each.param; })

}  // namespace lockstep::test
