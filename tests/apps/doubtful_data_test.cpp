// Data with a likely mistake in it, and data as it comes.

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/voxels/example.hpp"
#include "lockstep/engine/ops/shape.hpp"

#include "apps/app_fixture.hpp"
#include "support/hdf5_edits.hpp"
#include "support/hdf5_files.hpp"
#include "support/samples.hpp"

namespace lockstep::test {
namespace {

class DoubtfulData : public AppTest {
 protected:
  DoubtfulData() {
    data::aracena::write_example(folder.path(), {.bins = 16, .train_windows = 6, .validation_windows = 2});
  }

  /// Of a run of one epoch, which has to succeed.
  std::string warnings(int ranks, const Words& words) const {
    const Launched job = launch(folder, ranks, words + Words{"--epochs", "1"});
    EXPECT_EQ(job.status, 0) << job.err;
    std::istringstream lines(job.err);
    std::string all;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("warning: ") && !contains(line, {"bound to one core"})) all += line + "\n";
    }
    return all;
  }
  Tensor array(const std::string& file, const std::string& name) const { return read_array(folder / file, name); }
  std::vector<float> predictions(const std::string& file) const { return array(file, "predictions").to_vector(); }

  /// Writes a file's regions as text. Windows from the fifth on get the chromosome `late`.
  void name_chromosomes(const std::string& file, const std::string& early, const std::string& late, bool fixed) const {
    const std::vector<float> numbers = array(file, "regions").to_vector();
    Words texts;
    for (int i = 0; i < 24; ++i)
      texts.push_back(i >= 8 ? fmt::format("{}", numbers[i]) : numbers[8 + i] < 8192 ? early : late);
    add_texts(folder / file, "regions", {1, 3, 8}, texts, fixed);
  }

  const Words cnn = app("aracena_cnn") + Words{"--reference", "reference.h5", "--targets", "targets.h5"};
};

TEST_F(DoubtfulData, AFileThatGivesNoWindowIsNamed) {
  const Words mapped = cnn + Words{"--mapping", "train.csv", "--val-mapping", "valid.csv"};
  EXPECT_EQ(warnings(0, mapped), "");
  std::filesystem::copy(folder / "targets.h5", folder / "b.h5");
  const std::string said = warnings(2, mapped + Words{"--targets", "targets.h5,b.h5"});
  EXPECT_TRUE(contains(said, {"no window of b.h5 is used", "--individual"}));
  EXPECT_EQ(occurrences(said, "\n"), 1);
}

TEST_F(DoubtfulData, WindowsInBothSetsAreCounted) {
  EXPECT_TRUE(contains(warnings(0, cnn + Words{"--mapping", "train.csv", "--val-mapping", "train.csv"}),
                       {"training windows overlap 6 windows for validation (chr1:0-2048"}));
}

TEST_F(DoubtfulData, ANegativeTargetIsNamedOnceWhicheverRankReadsIt) {
  for (const int window : {0, 7}) {
    const Tensor targets = Tensor::full({16, 2, 8}, 1);
    targets.data()[8 + window] = -0.5;
    data::write_hdf5(folder / "targets.h5", {{"targets", targets}, {"regions", array("reference.h5", "regions")}});
    const std::string said =
        warnings(2, cnn + Words{"--target-tracks", "all", "--no-shuffle", "--global-batch-size", "8"});
    EXPECT_TRUE(contains(said, {"negative", fmt::format("-0.5 in track 1 of chr1:{}-", 2048 * window), "Poisson"}));
    EXPECT_EQ(occurrences(said, "\n"), 1);
  }
  EXPECT_EQ(warnings(0, cnn), "");
}

TEST_F(DoubtfulData, ChromosomesMayBeText) {
  warnings(0, cnn + Words{"--out", "numbers"});
  std::filesystem::copy(folder / "targets.h5", folder / "numbered.h5");
  name_chromosomes("reference.h5", "chr1", "chrX", true);
  name_chromosomes("targets.h5", "1", "X", false);
  EXPECT_EQ(warnings(0, cnn + Words{"--out", "names"}), "");
  EXPECT_TRUE(close(weights("names"), weights("numbers"), 0));
  succeed(0, cnn + Words{"--init", "names/model.safetensors", "--predict", "p.h5"});
  EXPECT_EQ(data::read_hdf5_texts(folder / "p.h5", "chromosomes"),
            (Words{"chr1", "chr1", "chr1", "chr1", "chrX", "chrX", "chrX", "chrX"}));
  std::filesystem::rename(folder / "numbered.h5", folder / "targets.h5");
  name_chromosomes("targets.h5", "1", "23", false);
  EXPECT_TRUE(contains(warnings(0, cnn), {"reference.h5 has chrX", "targets.h5 has chr23"}));
}

TEST_F(DoubtfulData, TracksAloneAreEnoughToPredict) {
  warnings(0, cnn + Words{"--out", "run"});
  const Words predict = app("aracena_cnn") + Words{"--init", "run/model.safetensors"};
  succeed(0, predict + Words{"--reference", "reference.h5", "--predict", "usual.h5"});
  data::write_hdf5(folder / "new.h5", {{"signal", array("reference.h5", "ref_epigenome")}});
  EXPECT_TRUE(contains(succeed(0, predict + Words{"--reference", "new.h5", "--predict", "p.h5"}),
                       {"dataset signal of new.h5, taken as 8 windows of 16 bins and 2 tracks"}));
  EXPECT_EQ(predictions("p.h5"), predictions("usual.h5"));
  EXPECT_EQ(array("p.h5", "indices").to_vector().back(), 7);
}

TEST_F(DoubtfulData, VoxelsInBothSetsAreCountedAndAloneAreEnoughToPredict) {
  StateDict arrays = data::voxels::make_example(2, 8);
  const Words lidar = app("lidar_cnn") + Words{"--data", "v.h5", "--folds", "0"};
  data::write_hdf5(folder / "v.h5", arrays);
  EXPECT_EQ(warnings(0, lidar + Words{"--out", "run"}), "");
  slice(arrays["X_test0"], 0, 5, 7).copy_from(slice(arrays["X_train0"], 0, 1, 3));
  data::write_hdf5(folder / "v.h5", arrays);
  EXPECT_TRUE(contains(warnings(0, lidar), {"also has 2 of the 8", "row 5 of dataset X_test0 of v.h5 is row 1 of"}));

  const Words init = {"--init", "run/fold0/model.safetensors"};
  succeed(0, lidar + init + Words{"--predict", "usual.h5"});
  data::write_hdf5(folder / "new.h5", {{"voxels", arrays["X_test0"]}, {"heights", Tensor::zeros({8})}});
  succeed(0, app("lidar_cnn") + init + Words{"--data", "new.h5", "--predict", "p.h5"});
  EXPECT_EQ(predictions("p.h5"), predictions("usual.h5"));
}

TEST_F(DoubtfulData, ImagesMayBeInLinkedGroupsAndInBothSets) {
  data::write_hdf5(folder / "all.h5",
                   {{"images", random_normal({4, 28, 28})}, {"labels", Tensor::from<int32_t>({0, 1, 2, 3}, {4})}});
  for (const char* part : {"train", "test"}) add_link(folder / "linked.h5", part, "all.h5", "/");
  EXPECT_TRUE(contains(warnings(0, app("mnist_cnn") + Words{"--data", "linked.h5"}), {"also has 4 of the 4 samples"}));
  add_link(folder / "linked.h5", "val", "lost.h5", "/");
  expect_one_error(launch(folder, 0, app("mnist_cnn") + Words{"--data", "linked.h5"}), {"val of linked.h5", "lost.h5"});
}

TEST_F(DoubtfulData, SourcesAreFoundByAnyFormOfPrefix) {
  std::filesystem::create_directories(folder / "data/parts");
  write_numbered(folder / "data/parts/source.h5", 4, 3, 2, {});
  add_virtual(folder / "data/v.h5", 3, Words{"source.h5"}, 3);
  const Words inspect = app("lockstep") + Words{"inspect", "data/v.h5", "--json"};
  for (const std::string prefix : {"${ORIGIN}/parts", "elsewhere:data/parts"}) {
    EXPECT_EQ(json::parse(succeed(0, Words{"env", "HDF5_VDS_PREFIX=" + prefix} + inspect))["datasets"][0]["mean"], 5);
  }
  expect_one_error(launch(folder, 0, inspect), {"source.h5 is missing"});
}

}  // namespace
}  // namespace lockstep::test
