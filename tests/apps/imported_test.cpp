// PyTorch models from the command line: lockstep train, predict and inspect, and --model in the apps.

#include "apps/imported.hpp"

#include <cmath>

#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"

#include "support/npy_files.hpp"
#include "support/samples.hpp"

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

const Words kTrain = app("lockstep") + Words{"train", "--device=cpu"};
const Words kPredict = app("lockstep") + Words{"predict", "--device=cpu"};
const Words kCrossEntropy = {"--loss=cross-entropy"};

Tensor golden(const std::string& dataset, const std::string& file = "classifier.h5") {
  return read_array(golden_archive(file), dataset);
}

TEST_F(Imported, MatchesPyTorchOnOneRankAndOnThree) {
  for (const std::string name : {"classifier", "transformer", "unet", "two_heads"}) {
    for (const int ranks : {0, 3}) {
      const std::string out = name + std::to_string(ranks);
      succeed(ranks, kTrain + model(name) + data(name) + one_epoch() + Words{"--out", out});
      expect_pytorchs_results(out, name);
    }
    const json one = summary(name + "0")["metrics"], three = summary(name + "3")["metrics"];
    EXPECT_GT(one.size(), 1) << name;
    for (const auto& [score, value] : one.items()) EXPECT_NEAR(three.at(score), value, 1e-5) << name << " " << score;
  }
  EXPECT_TRUE(contains(text("stderr"), {"warning: ", "unused"}));
  EXPECT_TRUE(contains(text("classifier3/validation.svg"), {"Confusion"}));
  EXPECT_TRUE(summary("unet3")["metrics"].contains("val_dice"));
}

TEST_F(Imported, TakesLossesByNameAndSharesOutTheMetrics) {
  const Words flags = {"--loss=cross-entropy,mse:0.5", "--target=kind,amount", "--metrics=auroc,r2", "--recompute",
                       "--out=a"};
  succeed(3, kTrain + model("two_heads") + data("two_heads") + one_epoch() + flags);
  expect_pytorchs_results("a", "two_heads");
  EXPECT_TRUE(contains(summary("a")["metrics"].dump(), {"val_output0_auroc", "val_output1_r2"}));
  EXPECT_EQ(summary("a")["metrics"].size(), 5);
}

TEST_F(Imported, ReadsNpyFilesAsUsersSaveThem) {
  write_npy<double>(folder / "x.npy", golden("train/x"), ">f8", /*fortran=*/true);
  write_npy<float>(folder / "y.npy", reshape(golden("train/label"), {11, 1}), "<f4");
  write_npy<float>(folder / "vx.npy", golden("val/x"), "<f4");
  write_npy<uint8_t>(folder / "vy.npy", one_hot(cast(golden("val/label"), DType::kInt64), 3), "|b1");
  const Words files = {"--input=x.npy", "--target=y.npy", "--val-data=vx.npy,vy.npy", "--out=a"};
  expect_one_error(launch(folder, 0, kTrain + model("plain") + kCrossEntropy + files),
                   {"vy.npy have shape (3)", "has shape ()"});
  write_npy<int8_t>(folder / "vy.npy", golden("val/label"), "|i1");
  succeed(2, kTrain + model("plain") + kCrossEntropy + one_epoch() + files);
  expect_pytorchs_results("a", "classifier");

  write_npy<uint8_t>(folder / "y.npy", one_hot(cast(golden("train/label"), DType::kInt64), 3), "|b1");
  succeed(0, kTrain + model("plain") + kCrossEntropy + one_epoch() + Words{"--data=x.npy,y.npy", "--out=one_hot"});
  EXPECT_TRUE(close(weights("one_hot"), weights("a"), 1e-5));
}

TEST_F(Imported, NamesWhatDoesNotFitBeforeTheFirstStep) {
  const Tensor x = golden("train/x"), label = golden("train/label");
  data::write_hdf5(folder / "a.h5", {{"x", x},
                                     {"last", contiguous(permute(x, {0, 2, 3, 1}))},
                                     {"label", label},
                                     {"from_one", label + 1},
                                     {"halves", label / 2},
                                     {"few", slice(label, 0, 0, 9)}});
  const std::pair<Words, Words> cases[] = {
      {model("classifier") + Words{"--input=last"},
       {"dataset last of a.h5 have shape (6, 6, 2)", "(2, 6, 6)", "another order"}},
      {model("classifier") + Words{"--target=few"}, {"9 samples", "has 11"}},
      {model("classifier") + Words{"--target=halves"}, {"of dataset halves", "0.5"}},
      {model("classifier") + Words{"--target=from_one"}, {"of dataset from_one", "classes are 0 to 2"}},
      {model("classifier") + Words{"--input=image=x"}, {"one of the model's names: x"}},
      {model("classifier") + Words{"--metrics=pearson"}, {"--metrics pearson suits none"}},
      {model("plain"), {"give --loss"}},
      {model("plain") + kCrossEntropy, {"no dataset output", "--target output=DATASET"}},
      {model("plain") + kCrossEntropy + Words{"--target=from_one"}, {"the value 3", "classes are 0 to 2"}},
      {model("plain") + Words{"--loss=mse", "--target=label"}, {"have shape ()", "has shape (3)"}},
      {model("plain") + Words{"--loss=mse,l1"}, {"it has 2", "1 output"}},
      {model("unsupported") + kCrossEntropy, {"spectrum", "ripple"}}};
  for (const auto& [flags, pieces] : cases) {
    expect_one_error(launch(folder, 0, kTrain + flags + Words{"--data=a.h5", "--out=a"}), pieces);
    EXPECT_FALSE(fs::exists(folder / "a/metrics.jsonl"));
  }
}

TEST_F(Imported, LeavesOutOrMasksWhatIsNotANumber) {
  const Tensor x = golden("train/x"), counts = floor(random_uniform({11, 3}, 0, 5));
  x.data()[72 * 2] = counts.data()[3 * 4] = counts.data()[3 * 9 + 1] = NAN;
  data::write_hdf5(folder / "a.h5", {{"x", x}, {"counts", counts}});
  const Words flags = kTrain + model("rates") + one_epoch() + Words{"--data=a.h5", "--loss=poisson"};
  EXPECT_TRUE(contains(succeed(0, flags + Words{"--out=a"}), {"poisson of rates"}));
  EXPECT_EQ(summary("a")["skipped_samples"], 3);
  for (const int ranks : {0, 3}) succeed(ranks, flags + Words{"--mask-nan-targets", "--out", std::to_string(ranks)});
  EXPECT_EQ(text("3/left_out.txt"), "row 2 of dataset x of a.h5\n");
  EXPECT_EQ(summary("3")["skipped_steps"], 0);
  EXPECT_TRUE(close(weights("3"), weights("0"), 1e-5));
}

TEST_F(Imported, AugmentsAndDropsOutAlikeOnAnyRanks) {
  const Tensor x = random_normal({12, 1, 8, 9});
  data::write_hdf5(folder / "a.h5", {{"x", x}, {"bright", cast(gt(reshape(x, {12, 8, 9}), 0), DType::kUInt8)}});
  const Words common =
      kTrain + Words{"--epochs=2", "--global-batch-size=5", "--optimizer=sgd", "--lr=0.1", "--sync-bn"};
  const Words pixels =
      model("pixels") + Words{"--data=a.h5", "--loss=bce", "--val-fraction=0.25", "--augment=flip,rot90,crop=6"};
  for (const Words& flags : {model("stochastic") + data(), pixels}) {
    for (const char* out : {"0", "3"}) fs::remove_all(folder / out);
    for (const int ranks : {0, 3}) succeed(ranks, common + flags + Words{"--out", std::to_string(ranks)});
    EXPECT_TRUE(close(weights("3"), weights("0"), 1e-5));
  }
  EXPECT_TRUE(contains(text("stdout"), {"bce of probabilities", "samples of shape (1, 6, 6)", "val_auroc"}));
}

TEST_F(Imported, ResumesByItselfAndRefusesAnotherModelOrOtherData) {
  fs::copy_file(golden_archive("stochastic.pt2"), folder / "m.pt2");
  const Words command =
      kTrain + data() + Words{"--model=m.pt2", "--global-batch-size=4", "--epochs=3", "--augment=flip"};
  succeed(0, command + Words{"--out=whole"});
  succeed(0, command + Words{"--out=a", "--max-steps=4"});
  const Words resume = {"--out=a", "--resume"};
  expect_one_error(launch(folder, 0, command + resume + model("classifier")), {"another run", "the model was"});
  data::write_hdf5(folder / "b.h5", {{"train/x", golden("train/x") * 2},
                                     {"train/label", cast(golden("train/label"), DType::kInt64)},
                                     {"val/x", golden("val/x")},
                                     {"val/label", cast(golden("val/label"), DType::kInt64)}});
  expect_one_error(launch(folder, 0, command + resume + Words{"--data=b.h5"}), {"the data has changed"});

  fs::remove(folder / "m.pt2");
  succeed(0, command + resume + Words{"--max-steps=7"});
  EXPECT_TRUE(contains(succeed(0, kTrain + resume + Words{"--max-steps=9"}), {"resuming after step 7"}));
  EXPECT_EQ(text("a/model.safetensors"), text("whole/model.safetensors"));

  succeed(0, kTrain + data() + Words{"--init=a/model.safetensors", "--epochs=0", "--out=again"});
  EXPECT_NEAR(summary("again")["metrics"]["val_loss"], summary("a")["metrics"]["val_loss"], 1e-6);
}

TEST_F(Imported, PredictsEachOutputFromTheFolderAlone) {
  succeed(0, kTrain + model("two_heads") + data("two_heads") + one_epoch() + Words{"--out=first"});
  fs::rename(folder / "first", folder / "moved");
  succeed(3, kPredict + Words{"moved", "--out=p.h5"} + data("two_heads"));
  for (const int output : {0, 1}) {
    const Tensor rows = read_array(folder / "p.h5", fmt::format("predictions/output{}", output));
    EXPECT_TRUE(close(rows.to_vector(), facts("two_heads")["val_outputs"][output], 1e-4));
  }
  expect_one_error(launch(folder, 2, kPredict + Words{"absent", "--out=q.h5"} + data()),
                   {"absent is not the folder of a run"});
  expect_one_error(launch(folder, 0, kPredict + Words{"moved"}), {"give a run's folder, --data and --out"});
  fs::copy_file(golden_archive("classifier.pt2"), folder / "moved/archive.pt2", fs::copy_options::overwrite_existing);
  expect_one_error(launch(folder, 0, kPredict + Words{"moved", "--out=q.h5"} + data()), {"is not the model"});
}

TEST_F(Imported, PredictsWithABuiltInModelWhoseWeightsRememberNothing) {
  succeed(0, app("aracena_mlp") + Words{"--device=cpu", "--hidden=5", "--max-steps=2", "--out=a"});
  const std::string reference = "a/example/reference.h5";
  succeed(0, app("aracena_mlp") +
                 Words{"--init=a/best.safetensors", "--reference", reference, "--predict=direct.h5", "--device=cpu"});
  save_safetensors(folder / "a/best.safetensors", load_safetensors(folder / "a/best.safetensors"));
  succeed(0, kPredict + Words{"a", "--data", reference, "--out", "p.h5", "--nproc=2"});
  EXPECT_TRUE(close({{"", read_array(folder / "p.h5", "predictions")}},
                    {{"", read_array(folder / "direct.h5", "predictions")}}, 1e-5));
}

TEST_F(Imported, IsInspected) {
  const Words inspect = app("lockstep") + Words{"inspect"};
  EXPECT_TRUE(contains(succeed(0, inspect + Words{golden_archive("transformer.pt2")}), {"tokens", "padding"}));
  const Launched refused = launch(folder, 0, inspect + Words{golden_archive("unsupported.pt2"), "--json"});
  expect_one_error(refused, {"cannot be trained"});
  EXPECT_TRUE(contains(json::parse(refused.out).dump(), {"spectrum", "ripple"}));
}

TEST_F(Imported, TrainsInEveryAppAndPredictsFromItsRun) {
  data::write_hdf5(folder / "grey.h5", {{"x_train", random_uniform({11, 1, 6, 6}, 0, 1)},
                                        {"y_train", golden("train/label")},
                                        {"x_test", random_uniform({5, 1, 6, 6}, 0, 1)},
                                        {"y_test", golden("val/label")}});
  struct Case {
    std::string name, archive;
    Words flags;
    std::string samples;
    Shape row;
  };
  const Case cases[] = {{"resnet", "digits", {"--data=grey.h5"}, "grey.h5", {3}},
                        {"mnist_cnn", "digits", {"--data=grey.h5"}, "grey.h5", {3}},
                        {"autoencoder", "pixels", {"--data=grey.h5"}, "grey.h5", {1, 6, 6}},
                        {"aracena_cnn", "tracks", {}, "aracena_cnn/example/reference.h5", {1}},
                        {"lidar_cnn", "voxels", {"--folds=1"}, "lidar_cnn/example/voxels.h5", {3}},
                        {"biomass", "points", {"--points=16"}, "biomass/example/plots", {4}}};
  for (const auto& [name, archive, flags, samples, row] : cases) {
    succeed(0, app(name) + model(archive) + flags + Words{"--device=cpu", "--max-steps=2", "--out", name});
    EXPECT_EQ(text(name + "/archive.pt2"), read_file(golden_archive(archive + ".pt2")));
    succeed(0, kPredict + Words{name, "--data", samples, "--out", name + ".h5"});
    EXPECT_EQ(read_array(folder / (name + ".h5"), "predictions").shape().slice(1, 1 + row.size()), row) << name;
  }
  expect_one_error(launch(folder, 0, app("resnet") + model("plain") + Words{"--data=grey.h5", "--predict=p.h5"}),
                   {"(1, 6, 6)", "x (2, 6, 6)"});
  expect_one_error(launch(folder, 0, app("aracena_mlp") + model("tracks") + Words{"--hidden=3"}),
                   {"--hidden is for the built-in model"});
}

TEST_F(Imported, IsBenchmarked) {
  const Words program = {program_folder() / "../bench/allreduce_scaling", "--no-cuda", "--batch-size=3",
                         "--num-iters=1", "--json=b.json"};
  for (const Words& flags :
       {model("two_heads"), model("unet") + Words{"--recompute"}, model("plain") + kCrossEntropy}) {
    EXPECT_TRUE(contains(succeed(2, program + flags), {"Total img/sec on 2 CPU(s): ", "Loading: ", "Peak memory: "}));
    EXPECT_EQ(json::parse(text("b.json"))["skipped_steps"], 0);
  }
}

}  // namespace
}  // namespace lockstep::test
