#pragma once

#include "apps/app_fixture.hpp"

namespace lockstep::test {

inline std::string golden_archive(const std::string& file) { return program_folder() / "golden/archives" / file; }

/// Runs `lockstep train` on the archives of golden/make_archives.py.
class Imported : public AppTest {
 protected:
  static Words model(const std::string& name) { return {"--model", golden_archive(name + ".pt2")}; }
  static Words data(const std::string& name = "classifier") { return {"--data", golden_archive(name + ".h5")}; }
  static json facts(const std::string& name) { return json::parse(read_file(golden_archive(name + ".json"))); }
  /// As PyTorch's results were made.
  static Words one_epoch() {
    return {"--epochs=1", "--global-batch-size=4", "--no-shuffle", "--sync-bn", "--optimizer=sgd",
            "--lr=0.1",   "--momentum=0.9"};
  }

  void expect_pytorchs_results(const std::string& out, const std::string& name) const {
    const StateDict expected = load_safetensors(golden_archive(name + ".safetensors"));
    StateDict trained = weights(out);
    std::erase_if(trained, [](const auto& each) { return !is_floating(each.second.dtype()); });
    EXPECT_TRUE(close(trained, expected, 1e-4)) << out;
    if (name == "unet") return;  // Its loss is no mean over samples, and PyTorch validated it in one batch.
    EXPECT_NEAR(summary(out)["metrics"].at("val_loss"), facts(name)["val_loss"], 1e-4) << out;
  }
};

}  // namespace lockstep::test
