#include <cmath>

#include "lockstep/data/points/example.hpp"
#include "lockstep/data/points/inventory.hpp"

#include "apps/app_fixture.hpp"
#include "support/samples.hpp"

namespace lockstep::test {
namespace {

using Biomass = AppTest;

const Words kBiomass = app("biomass"), kSmall = {"--plots", "plots", "--points", "32", "--k", "4"};
const Words kLabels = {"--labels", "biomass.csv"};

TEST_F(Biomass, LearnsItsExample) {
  EXPECT_TRUE(contains(succeed(2, kBiomass + Words{"--out", "run"}), {"generated data"}));
  EXPECT_GT(summary("run")["metrics"]["r2"], 0.5);
  EXPECT_GT(summary("run")["metrics"]["test_wood_r2"], 0.5);
  EXPECT_EQ(weights("run").at("conv4.0.weight").shape(), (Shape{256, 256, 1, 1}));
}

TEST_F(Biomass, PredictsTheTestPlotsInMgPerHectareWithoutLabels) {
  data::points::write_example(folder.path(), 15);
  const auto plots =
      data::points::take_inventory({folder / "plots", folder / "biomass.csv"}).plots[data::points::kTest];
  for (const std::string model : {"dgcnn", "ocnn"}) {
    const Words common = kBiomass + kSmall + Words{"--model", model};
    succeed(2, common + kLabels + Words{"--epochs", "2", "--out", model});
    succeed(4, common + Words{"--init", model + "/best.safetensors", "--predict", model + ".h5"});
    const std::vector<float> predictions = read_array(folder / (model + ".h5"), "predictions").to_vector();
    ASSERT_EQ(predictions.size(), 3 * 4);
    double squares = 0;
    for (size_t i = 0; i < 3; ++i) squares += std::pow(predictions[4 * i + 3] - plots[i].biomass[3], 2);
    EXPECT_NEAR(std::sqrt(squares / 3), summary(model)["metrics"]["test_wood_rmse"], 1e-3);
    EXPECT_TRUE(contains(text(model + ".h5"), {"PlotID", "P004", "P009", "P014"}));
  }
}

TEST_F(Biomass, RegressesOtherColumnsAndRemembersThem) {
  data::points::write_example(folder.path(), 10);
  std::string table = "PlotID,stems,wood_Mg_ha\n";
  for (int plot = 0; plot < 10; ++plot) table += fmt::format("P{:03},{},{}\n", plot, 1000 + plot, plot);
  replace_file(folder / "own.csv", table);
  const Words words = kBiomass + kSmall + Words{"--labels=own.csv", "--epochs=1", "--target-columns=stems,wood_Mg_ha"};
  succeed(0, words + Words{"--out=a"});
  EXPECT_EQ(weights("a").at("target_mean").to_vector(), (std::vector<float>{1004.5, 4.5}));
  EXPECT_TRUE(contains(summary("a")["metrics"].dump(), {"test_stems_r2", "wood_rmse"}));
  EXPECT_FALSE(summary("a")["metrics"].contains("r2")) << "these have no total";
  succeed(0, app("lockstep") + Words{"predict", "a", "--data=plots", "--out=p.h5"});
  EXPECT_EQ(read_array(folder / "p.h5", "predictions").shape(), (Shape{2, 2}));

  succeed(0, words + Words{"--no-augment", "--out=off"});
  succeed(0, words + Words{"--jitter=0", "--shift=0", "--no-rotation", "--out=zero"});
  EXPECT_TRUE(text("off/model.safetensors") == text("zero/model.safetensors"));
  EXPECT_FALSE(text("off/model.safetensors") == text("a/model.safetensors"));
}

TEST_F(Biomass, PredictsAFolderOfPlotsWithAnyNames) {
  data::points::write_example(folder.path(), 5);
  succeed(0, kBiomass + kSmall + kLabels + Words{"--epochs", "1", "--out", "run"});
  const Words predict = kBiomass + kSmall + Words{"--init", "run/model.safetensors", "--predict"};
  EXPECT_TRUE(contains(succeed(0, predict + Words{"old.h5"}), {"not predicted without --split train: 3 plots"}));
  std::filesystem::create_directory(folder / "new");
  std::filesystem::copy_file(folder / "plots/P004_test.las", folder / "new/ridge.las");
  succeed(0, predict + Words{"new.h5", "--plots", "new"});
  EXPECT_EQ(data::read_hdf5_texts(folder / "new.h5", "PlotID"), Words{"ridge"});
  EXPECT_EQ(read_array(folder / "new.h5", "predictions").to_vector(),
            read_array(folder / "old.h5", "predictions").to_vector());
}

TEST_F(Biomass, ResumesToTheSameWeights) {
  data::points::write_example(folder.path(), 15);
  const Words common = kBiomass + kSmall + kLabels + Words{"--model", "ocnn", "--epochs", "2", "--resume"};
  succeed(2, common + Words{"--out", "whole"});
  succeed(2, common + Words{"--out", "parts", "--max-steps", "3"});
  succeed(2, common + Words{"--out", "parts"});
  EXPECT_TRUE(close(weights("parts"), weights("whole"), 0));
  EXPECT_EQ(summary("parts")["metrics"], summary("whole")["metrics"]);
}

TEST_F(Biomass, SharesBatchNormsStatisticsUnlessToldNotTo) {
  data::points::write_example(folder.path(), 5);
  succeed(2, kBiomass + kSmall + kLabels + Words{"--epochs", "1", "--out", "shared"});
  succeed(2, kBiomass + Words{"--config", "shared/config.toml", "--no-sync-bn", "--out", "own"});
  succeed(2, kBiomass + Words{"--config", "own/config.toml", "--out", "again"});
  EXPECT_FALSE(close(weights("own"), weights("shared"), 0));
  EXPECT_TRUE(close(weights("again"), weights("own"), 0));
}

TEST_F(Biomass, NamesThePlotsThatItLeavesOutAndRefusesWhatCannotTrain) {
  data::points::write_example(folder.path(), 5);
  std::filesystem::rename(folder / "plots/P001_train.las", folder / "plots/Q_train.las");
  const Words common = kBiomass + kSmall + kLabels;
  const std::string log = succeed(2, common + Words{"--epochs", "1", "--out", "run"});
  EXPECT_EQ(occurrences(log, "no file in plots: 1 plot (P001)"), 1) << log;
  EXPECT_EQ(occurrences(log, "no label in biomass.csv: 1 plot (Q)"), 1) << log;
  EXPECT_EQ(summary("run")["train_samples"], 2);

  expect_one_error(launch(folder, 0, kBiomass + kSmall), {"both --plots and --labels"});
  expect_one_error(launch(folder, 0, common + Words{"--allowable-height-dif", "5"}), {"both --height-dif and"});
  expect_one_error(launch(folder, 0, kBiomass + kLabels + Words{"--plots", "plots", "--points", "8"}), {"--k 30"});
  replace_file(folder / "plots/P002_train.las", "LASF");
  expect_one_error(launch(folder, 2, common), {"P002_train.las is damaged"});
}

}  // namespace
}  // namespace lockstep::test
