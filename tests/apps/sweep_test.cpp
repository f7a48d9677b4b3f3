// Sweeps and folds, from the command line.

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/text/table.hpp"

#include "apps/imported.hpp"

namespace lockstep::test {
namespace {

namespace fs = std::filesystem;

const Words kData = {"--reference=reference.h5", "--targets=targets.h5", "--mapping=train.csv",
                     "--val-mapping=valid.csv",  "--device=cpu",         "--batch-size=8"};
const Words kOneThread = {"env", "OMP_NUM_THREADS=1"};
const Words kCnn = kOneThread + app("aracena_cnn") + kData;
const Words kSearch = {"--sweep=lr=log(1e-4,1e-1)", "--sweep=dropout=0,0.2", "--trials=9", "--halving=3", "--epochs=9"};
const Words kTrain = kOneThread + app("lockstep") + Words{"train", "--device=cpu", "--epochs=2", "--batch-size=4"};

class Sweep : public Imported {
 protected:
  Sweep() { data::aracena::write_example(folder.path(), {.bins = 32, .train_windows = 23, .validation_windows = 5}); }

  Words column(const std::string& file, const std::string& name) const {
    const data::Table table = data::read_table(folder / file);
    const size_t index = std::ranges::find(table[0], name, &data::Cell::text) - table[0].begin();
    Words cells;
    for (size_t row = 1; row < table.size(); ++row) cells.push_back(table[row].at(index).text);
    return cells;
  }
};

TEST_F(Sweep, TrainsAGridWhoseTrialsAreOrdinaryRuns) {
  const Words grid = {"--sweep", "lr=1e-4,1e-2", "--sweep", "seed=1,2", "--ranks-per-trial=2", "--out=grid"};
  EXPECT_TRUE(
      contains(succeed(5, kCnn + grid + Words{"--epochs=3"}), {"4 trials, 2 at a time", "1 rank idle", "has won"}));
  succeed(2, kCnn + Words{"--epochs=3", "--lr=1e-2", "--seed=2", "--out=alone"});
  for (const std::string file : {"/model.safetensors", "/best.safetensors", "/config.toml"})
    EXPECT_TRUE(text("grid/trial3" + file) == text("alone" + file)) << file;

  EXPECT_TRUE(text("grid/trials.csv").starts_with("trial,lr,seed,state,best_epoch,train_loss,val_loss,val_pearson,"));
  const Words losses = column("grid/trials.csv", "val_loss");
  EXPECT_TRUE(std::ranges::is_sorted(losses, {}, [](const std::string& each) { return std::stod(each); }));
  const std::string winner = "grid/trial" + column("grid/trials.csv", "trial")[0];
  EXPECT_EQ(std::stod(losses[0]), summary(winner)["best_metrics"]["val_loss"]);
  EXPECT_TRUE(text("grid/best.safetensors") == text(winner + "/best.safetensors"));

  EXPECT_TRUE(contains(succeed(0, app("lockstep") + Words{"report", "grid"}), {"the best run is " + winner}));
  EXPECT_EQ(column("comparison.csv", "val_loss"), losses);
  succeed(0, app("lockstep") + Words{"predict", "grid", "--data=reference.h5", "--out=p.h5"});
}

TEST_F(Sweep, HalvesAlikeOnAnyNumberOfGroups) {
  succeed(0, kCnn + kSearch + Words{"--out=one"});
  succeed(3, kCnn + kSearch + Words{"--out=three"});
  EXPECT_EQ(text("three/trials.csv"), text("one/trials.csv"));
  EXPECT_EQ(column("one/trials.csv", "last_epoch"), (Words{"9", "3", "3", "1", "1", "1", "1", "1", "1"}));
  EXPECT_EQ(std::ranges::count(column("one/trials.csv", "state"), "halved"), 8);
  const std::string winner = "three/trial" + column("three/trials.csv", "trial")[0];
  succeed(0, kOneThread + app("aracena_cnn") + Words{"--config", winner + "/config.toml", "--out=alone"});
  EXPECT_TRUE(text(winner + "/model.safetensors") == text("alone/model.safetensors"));

  const auto resume = [&](const Words& more) {
    return launch(folder, 0, kCnn + more + Words{"--resume", "--out=one"});
  };
  expect_one_error(resume(kSearch + Words{"--seed=1"}), {"another sweep", "trial 0 had"});
  expect_one_error(resume({}), {"one holds a sweep"});
  expect_one_error(launch(folder, 0, kCnn + kSearch + Words{"--resume", "--out=alone"}), {"not a sweep"});
  EXPECT_EQ(text("three/trials.csv"), text("one/trials.csv"));
}

TEST_F(Sweep, StopsAtASignalAndResumesOnOtherRanks) {
  const Words search = kCnn + kSearch + Words{"--epochs=90", "--resume"};
  const Words stopped = {
      "sh", "-c", R"("$0" "$@" & until [ -e a/trial2/best.safetensors ]; do sleep 0.01; done; kill $!; wait $!)"};
  EXPECT_EQ(launch(folder, 0, stopped + search + Words{"--out=a"}).status, 75);
  EXPECT_EQ(std::ranges::count(column("a/trials.csv", "state"), "finished"), 0);
  succeed(2, kOneThread + app("aracena_cnn") + Words{"--config=a/config.toml", "--resume", "--out=a"});
  succeed(2, search + Words{"--out=calm"});
  EXPECT_EQ(text("a/trials.csv"), text("calm/trials.csv"));
  EXPECT_TRUE(text("a/best.safetensors") == text("calm/best.safetensors"));
}

TEST_F(Sweep, GoesOnAfterTrialsThatDivergeOrRunOutOfMemory) {
  const Words limited = {"sh", "-c", R"(ulimit -v 8388608; exec "$0" "$@")"};
  const Words mlp = limited + kOneThread + app("aracena_mlp") + kData + Words{"--epochs=2", "--optimizer=sgd"};
  succeed(
      2, mlp + Words{"--sweep=hidden=[100000,100000],[8,4]", "--sweep=lr=1e30,0.01", "--ranks-per-trial=2", "--out=a"});
  EXPECT_EQ(column("a/trials.csv", "state"), (Words{"finished", "out of memory", "out of memory", "diverged"}));
  EXPECT_EQ(column("a/trials.csv", "hidden")[0], "8,4");
  EXPECT_TRUE(contains(text("a/trial2/failure.txt"), {"diverged\n", "--lr"}));
  succeed(2, mlp + Words{"--hidden=8,4", "--lr=0.01", "--out=alone"});
  EXPECT_TRUE(text("a/best.safetensors") == text("alone/best.safetensors"));
}

TEST_F(Sweep, RefusesBadFlagsAndLeavesTheFolderFree) {
  const std::pair<Words, Words> cases[] = {
      {{"--sweep=lr=0.1,fast"}, {"--lr must be a number", "'fast'"}},
      {{"--sweep=rate=1,2"}, {"no setting rate"}},
      {{"--sweep=dropout=uniform(0,2)", "--trials=2"}, {"from 0 to 1, not '2'"}},
      {{"--sweep=lr=log(1e-3,1)"}, {"give --trials"}},
      {{"--sweep=global-batch-size=4,8"}, {"excludes --batch-size"}},
      {{"--sweep=out=b,c"}, {"cannot be swept"}},
      {{"--halving=3"}, {"--halving needs --sweep"}},
      {{"--sweep=seed=1,2", "--ranks-per-trial=2"}, {"--ranks-per-trial is 2, but the job has 1 rank"}},
      {{"--sweep=seed=1,2", "--targets=absent.h5"}, {"absent.h5"}}};
  for (const auto& [flags, pieces] : cases)
    expect_one_error(launch(folder, 0, kCnn + flags + Words{"--out=a"}), pieces);

  const Words some = {"--sweep=targets=absent.h5,targets.h5", "--epochs=1", "--out=a"};
  expect_one_error(launch(folder, 2, kCnn + some), {"trial 0 (targets=absent.h5) could not start"});
  EXPECT_EQ(column("a/trials.csv", "state"), (Words{"finished", "failed"}));
}

TEST_F(Sweep, TakesPyTorchModelsFromASectionOfTheConfig) {
  for (const std::string name : {"plain", "stochastic"})
    fs::copy_file(golden_archive(name + ".pt2"), folder / ("=" + name + ".pt2"));
  replace_file(folder / "s.toml", "[sweep]\nmodel = ['=plain.pt2', '=stochastic.pt2']\nsync_bn = [true, false]\n");
  const Words words = kTrain + data() + Words{"--loss=cross-entropy", "--target=label"};
  succeed(2, words + Words{"--config=s.toml", "--out=a"});
  EXPECT_TRUE(contains(text("a/trials.csv"), {"trial,model,sync-bn,", "\n1,'=plain.pt2,false,finished,"}));
  succeed(0, words + Words{"--model", "=stochastic.pt2", "--out=alone"});
  EXPECT_TRUE(text("a/trial3/model.safetensors") == text("alone/model.safetensors"));
  succeed(0, words + Words{"--init=a/best.safetensors", "--predict=p.h5"});
}

TEST_F(Sweep, CrossValidatesEachSampleOnceWithoutAugmentingIt) {
  const Words words = kTrain + model("classifier") + data() + Words{"--cross-validate=3"};
  succeed(2, words + Words{"--out=a", "--class-names=<ash>,birch,cedar"});
  double mean = 0;
  for (const char* fold : {"a/fold0", "a/fold1", "a/fold2"})
    mean += summary(fold)["best_metrics"]["val_loss"].get<double>() / 3;
  EXPECT_NEAR(summary("a")["best_metrics"]["val_loss"], mean, 1e-12);
  EXPECT_EQ(summary("a")["val_samples"], 11);
  EXPECT_EQ(summary("a")["train_samples"], 22);
  EXPECT_TRUE(contains(text("a/metrics.txt"), {"val_loss_mean", "val_accuracy_std"}));
  EXPECT_TRUE(contains(text("a/fold0/validation.svg"), {">&#60;ash&#62;<", ">cedar<"}));

  succeed(0, words + Words{"--epochs=0", "--out=plain"});
  succeed(0, words + Words{"--epochs=0", "--augment=flip", "--out=flipped"});
  EXPECT_EQ(summary("flipped")["metrics"], summary("plain")["metrics"]);

  succeed(2, words + Words{"--sweep=lr=5,0.001", "--halving=2", "--out=b"});
  EXPECT_EQ(column("b/trials.csv", "state"), (Words{"finished", "halved"}));
  EXPECT_EQ(column("b/trials.csv", "last_epoch"), (Words{"2", "1"}));
  EXPECT_EQ(summary("b/trial1")["best_metrics"], summary("a")["best_metrics"]);
}

}  // namespace
}  // namespace lockstep::test
