// What weights remember of their training, and starting from them.

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/images/example.hpp"
#include "lockstep/data/points/example.hpp"
#include "lockstep/engine/random.hpp"

#include "apps/app_fixture.hpp"
#include "support/samples.hpp"

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

class Weights : public AppTest {
 protected:
  /// Trains with `flags`, and predicts with and without them.
  void expect_remembered(const Words& program, const Words& data, const Words& flags) const {
    succeed(0, program + data + flags + Words{"--epochs=1", "--out=run"});
    const Words predict = program + Words{"--init=run/best.safetensors", "--predict"};
    const Launched repeated = launch(folder, 0, predict + Words{"repeated.h5"} + flags);
    EXPECT_EQ(occurrences(repeated.err, "warning"), 0) << repeated.err;
    EXPECT_TRUE(contains(succeed(0, predict + Words{"plain.h5"}), {"as run/best.safetensors was trained: --"}));
    EXPECT_EQ(predictions("plain.h5"), predictions("repeated.h5"));
  }

  std::vector<float> predictions(const std::string& file) const {
    return read_array(folder / file, "predictions").to_vector();
  }
  Words texts(const std::string& file, const std::string& name) const {
    return data::read_hdf5_texts(folder / file, name);
  }
};

TEST_F(Weights, OfTracksRememberTheirInputAndSayWhatContradictsIt) {
  data::aracena::write_example(folder.path(), {.bins = 16, .train_windows = 6, .validation_windows = 2});
  const Words mlp = app("aracena_mlp") + Words{"--reference=reference.h5"};
  expect_remembered(mlp, {"--targets=targets.h5"},
                    {"--input-tracks=1", "--target-tracks=1", "--summarization=sum", "--bin-size=2", "--hidden=4"});
  EXPECT_EQ(texts("plain.h5", "tracks"), Words{"1"});
  EXPECT_EQ(load_metadata(folder / "run/model.safetensors").at("format"), "pt");

  const Words predict = mlp + Words{"--init=run/best.safetensors", "--predict"};
  EXPECT_TRUE(contains(launch(folder, 0, predict + Words{"other.h5", "--input-tracks=0"}).err,
                       {"warning: --input-tracks is 0, but run/best.safetensors was trained with 1"}));
  EXPECT_NE(predictions("other.h5"), predictions("plain.h5"));
  expect_one_error(launch(folder, 0, predict + Words{"x.bedGraph"}), {"--predict writes HDF5"});
}

TEST_F(Weights, OfPlotsRememberTheirPointsAndNeighbours) {
  data::points::write_example(folder.path(), 10);
  expect_remembered(app("biomass") + Words{"--plots=plots"}, {"--labels=biomass.csv"}, {"--points=16", "--k=3"});
  EXPECT_EQ(texts("plain.h5", "parts"), (Words{"bark", "branch", "foliage", "wood"}));
}

TEST_F(Weights, OfImagesRememberTheirModelAndClassesUnlessTheHeadIsNew) {
  data::images::write_photo_example(folder / "photos");
  Words classes;
  for (const fs::path& each : fs::directory_iterator(folder / "photos/train")) classes.push_back(each.filename());
  std::ranges::sort(classes);
  const Words resnet = app("resnet") + Words{"--data=photos"};
  expect_remembered(resnet, {}, {"--model=resnet20"});
  EXPECT_EQ(texts("plain.h5", "classes"), classes);

  for (const char* part : {"photos/train/", "photos/val/"}) fs::remove_all(folder / (part + classes[0]));
  const Words start = resnet + Words{"--init=run/best.safetensors", "--epochs=0"};
  EXPECT_TRUE(contains(launch(folder, 0, start + Words{"--out=same"}).err, {"warning: the data has the classes"}));
  EXPECT_TRUE(contains(succeed(0, start + Words{"--new-head", "--out=new"}),
                       {"start afresh: fc.bias, fc.weight", "without training  val_loss "}));
  EXPECT_EQ(weights("new").at("fc.bias").numel(), classes.size() - 1);
  EXPECT_EQ(weights("new").at("conv1.weight").to_vector(), weights("run").at("conv1.weight").to_vector());
}

TEST_F(Weights, WithoutNotesLoadAndWarnOfAScaleThatMayHaveChanged) {
  data::write_hdf5(folder / "x.h5",
                   {{"x_train", random_uniform({4, 6, 6}, 0, 1)}, {"x_test", random_uniform({2, 6, 6}, 0, 1)}});
  const Words autoencoder = app("autoencoder") + Words{"--data=x.h5"};
  succeed(0, autoencoder + Words{"--epochs=1", "--out=run"});
  save_safetensors(folder / "bare.safetensors", weights("run"));
  const Launched bare = launch(folder, 0, autoencoder + Words{"--init=bare.safetensors", "--predict=bare.h5"});
  const Launched noted = launch(folder, 0, autoencoder + Words{"--init=run/model.safetensors", "--predict=noted.h5"});
  EXPECT_EQ(occurrences(bare.err, "--white-level 255"), 1);
  EXPECT_EQ(occurrences(noted.err, "--white-level 255"), 0);
  EXPECT_EQ(predictions("bare.h5"), predictions("noted.h5"));

  data::write_hdf5(folder / "bright.h5", {{"x_test", random_uniform({2, 6, 6}, 0, 200)}});
  EXPECT_TRUE(contains(
      launch(folder, 0,
             autoencoder + Words{"--data=bright.h5", "--init=run/model.safetensors", "--predict=bright_out.h5"})
          .err,
      {"divided by 255 here, but by 1 when"}));
}

TEST_F(Weights, OfEachFoldCanBeChosenByAMetric) {
  succeed(0, app("lidar_cnn") + Words{"--folds=0", "--epochs=2", "--val-fraction=0.3",
                                      "--monitor=val_balanced_accuracy", "--freeze=fc1", "--ema=0.5", "--out=run"});
  EXPECT_TRUE(summary("run/fold0")["metrics"].contains("val_balanced_accuracy"));
  EXPECT_EQ(summary("run")["accuracy"], summary("run/fold0")["metrics"]["test_accuracy"]);
}

}  // namespace
}  // namespace lockstep::test
