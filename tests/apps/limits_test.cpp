// Disks that fill, outputs that close, and limits on memory.

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/images/example.hpp"
#include "lockstep/data/voxels/example.hpp"
#include "lockstep/layers/models/aracena.hpp"

#include "apps/app_fixture.hpp"

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

const Words kTracks = {"--reference", "reference.h5", "--targets", "targets.h5", "--device", "cpu"};
const Words kCnn = app("aracena_cnn") + kTracks, kMlp = app("aracena_mlp") + kTracks;

/// A shell that runs `script`, in which "$@" is the program.
Words within(const std::string& script) { return {"bash", "-c", script, "bash"}; }

class Limits : public AppTest {
 protected:
  Limits() { data::aracena::write_example(folder.path(), {.bins = 64, .train_windows = 200, .validation_windows = 8}); }

  /// The file's name is added to `command`.
  void expect_whole_or_nothing(const Words& command) const {
    succeed(0, command + Words{"whole.h5"});
    const size_t size = fs::file_size(folder / "whole.h5");
    for (const size_t room : {size - 1, size - 5000, size / 2}) {
      const Words limited = {"prlimit", fmt::format("--fsize={}", room)};
      expect_one_error(launch(folder, 0, limited + command + Words{"disk/a.h5"}),
                       {"cannot write disk/a.h5: File too large"});
      EXPECT_TRUE(fs::is_empty(folder / "disk"));
    }
  }

  /// All classes but the first three have no samples.
  void write_voxels(int64_t classes) const {
    StateDict arrays = data::voxels::make_example(2, 12);
    for (const char* name : {"class_weights0", "class_weights1"}) arrays[name] = Tensor::full({classes}, 1);
    data::write_hdf5(folder / "v.h5", arrays);
  }
};

TEST_F(Limits, AFullDiskLeavesNoPartOfAPrediction) {
  // Many tracks, since the limit also applies to the cache.
  save_safetensors(folder / "w.safetensors", models::AracenaCnn(1, 32, 0).state_dict());
  expect_whole_or_nothing(app("aracena_cnn") + Words{"--reference", "reference.h5", "--device", "cpu", "--init",
                                                     "w.safetensors", "--predict"});
}

TEST_F(Limits, AFullDiskLeavesNoPartOfAPack) {
  data::images::write_photo_example(folder / "photos", {8, 4});
  expect_whole_or_nothing(app("lockstep") + Words{"pack", "photos"});
}

TEST_F(Limits, AResultThatCannotBePrintedIsAnError) {
  for (const Words& words : {Words{"inspect", "targets.h5", "--json"}, {"doctor", "--device", "cpu"}, {"--help"}}) {
    expect_one_error(launch(folder, 0, within(R"("$@" > /dev/full)") + app("lockstep") + words),
                     {"cannot write standard output: No space left on device"});
  }
  expect_one_error(launch(folder, 0, within(R"("$@" >&-)") + app("lockstep") + Words{"inspect", "targets.h5"}),
                   {"cannot write standard output"});
}

TEST_F(Limits, TrainingGoesOnWithoutItsLog) {
  for (const std::string redirection : {"> /dev/full", ">&-"}) {
    fs::remove_all(folder / "run");
    const Launched job =
        launch(folder, 0, within(R"("$@" )" + redirection) + kCnn + Words{"--epochs", "2", "--out", "run"});
    EXPECT_EQ(job.status, 0) << job.err;
    EXPECT_TRUE(contains(job.err, {"warning: cannot write standard output"}));
    EXPECT_EQ(summary("run")["epochs"], 2);
  }
}

TEST_F(Limits, ARunWhoseReaderHasGoneSavesAndStops) {
  const Launched job = launch(
      folder, 0, within(R"(set -o pipefail; "$@" | head -n 6)") + kCnn + Words{"--epochs", "100000", "--out", "run"});
  EXPECT_EQ(job.status, 75) << job.err;
  EXPECT_FALSE(fs::is_empty(folder / "run/checkpoints"));
}

TEST_F(Limits, UnderALimitOnAddressesTheAdviceFitsTheCause) {
  const Words limited = within(R"(ulimit -v 8388608; OMP_NUM_THREADS=2 "$@")") + kMlp;
  const Launched weights = launch(folder, 0, limited + Words{"--hidden", "100000,100000"});
  expect_one_error(weights, {"out of", "smaller model", "8192 MB that ulimit -v allows"});
  EXPECT_EQ(occurrences(weights.err, "batch"), 0);
  expect_one_error(launch(folder, 0, limited + Words{"--hidden", "1,500000", "--batch-size", "200"}),
                   {"out of", "smaller batch"});
}

TEST_F(Limits, ThousandsOfClassesAreScoredAndMoreAreRefused) {
  const Words command = app("lidar_cnn") + Words{"--data", "v.h5", "--epochs", "1", "--device", "cpu", "--classes"};
  write_voxels(3000);
  succeed(2, command + Words{"3000", "--out", "run"});
  const std::string matrix = text("run/confmatrix.csv");
  EXPECT_EQ(std::ranges::count(matrix, '\n'), 3000);
  EXPECT_EQ(std::ranges::count(matrix, ','), 3000 * 2999);
  int64_t total = 0;
  for (const char* cell = matrix.c_str(); *cell != 0; cell = std::strpbrk(cell, ",\n") + 1) {
    total += std::strtol(cell, nullptr, 10);
  }
  EXPECT_EQ(total, summary("run")["test_samples"]);

  write_voxels(16385);
  expect_one_error(launch(folder, 0, command + Words{"16385", "--out", "more"}), {"16385 classes", "at most 16384"});
  EXPECT_FALSE(fs::exists(folder / "more"));
}

TEST_F(Limits, AConfigRepeatsARunFromAnAwkwardFolder) {
  const std::string place = "caf\xe9, [1]";
  data::aracena::write_example(folder / place, {.bins = 16, .train_windows = 8, .validation_windows = 4});
  succeed(0, Words{"env", "-C", place} + kCnn + Words{"--reference", "ref*.h5", "--epochs", "1", "--out", "../first"});
  succeed(0, app("aracena_cnn") + Words{"--config", "first/config.toml", "--out", "again"});
  EXPECT_TRUE(close(weights("again"), weights("first"), 0));
}

}  // namespace
}  // namespace lockstep::test
