// A run that its caller drives, its observers, and what chooses its best weights.

#include "lockstep/engine/files.hpp"
#include "lockstep/layers/nn.hpp"

#include "support/training.hpp"

namespace lockstep::test {
namespace {

/// The CNN on eight windows, in three steps an epoch.
struct Job {
  explicit Job(int64_t count = 8) : windows(count) {}
  Task task(const Metric* metric = nullptr) { return {*model, poisson_nll_loss, samples, &samples, metric}; }

  Windows windows;
  data::TensorDataset samples{windows.inputs, windows.targets};
  std::unique_ptr<nn::Module> model = (manual_seed(1), std::make_unique<models::AracenaCnn>(2, 1, 0.2));
};

struct Seen {
  std::vector<int64_t> steps() const {
    std::vector<int64_t> all;
    all.reserve(rounds.size());
    for (const EpochRecord& record : rounds) all.push_back(record.step);
    return all;
  }

  std::vector<double> losses;
  std::vector<EpochRecord> rounds;
  StateDict best;
  int64_t best_step = 0, last_step = 0;
};

struct Recorder : Observer, Seen {
  void after_step(Trainer& trainer) override { losses.push_back(trainer.loss()); }
  void after_round(Trainer& trainer, const EpochRecord& record, bool is_best) override {
    rounds.push_back(record);
    if (is_best) best = trainer.weights();
    if (is_best) best_step = record.step;
  }
  void at_end(Trainer& /*trainer*/, const Summary& summary) override { last_step = summary.steps; }
};

Seen recorded(const Task& task, const TrainOptions& options) {
  Recorder recorder;
  Trainer trainer(task, solo({}), options);
  trainer.add(recorder);
  trainer.advance();
  trainer.finish();
  return static_cast<const Seen&>(recorder);
}

/// Scores 1, 3, 2, 0, 0 and so on, in turn.
struct Scripted : Metric {
  size_t size() const override { return 1; }
  void add(const Tensor& /*output*/, const Tensor& /*target*/, std::span<double> sums) const override { ++sums[0]; }
  Scores scores(std::span<const double> sums) const override {
    return {{"luck", sums[0] == 0 || round >= 3 ? 0 : std::array{1, 3, 2}[round++]}};
  }
  mutable size_t round = 0;
};

LOCKSTEP_ON_EACH_DEVICE(Driving);

TEST_P(Driving, InPiecesWithEvaluationsAndRestartsEndsWithTheSameBits) {
  const TemporaryFolder folder;
  TrainOptions options = short_run(3);
  options.epochs = 3;
  options.eval_every = 2;
  options.step.ema = 0.7;
  options.step.lr_scale = {{"head", 2}};
  options.resume = true;
  options.out = folder / "whole";
  const Summary whole = train(Job().task(), solo(device()), options);

  options.out = folder / "pieces";
  for (const int64_t steps : {1, 3, 3}) {
    Job job;
    Trainer trainer(job.task(), solo(device()), options);
    const int64_t before = trainer.progress().steps;
    for (int64_t i = 0; i < steps; ++i) {
      EXPECT_TRUE(trainer.advance(1));
      EXPECT_GT(score_of(trainer.evaluate(), "val_loss"), 0);
    }
    EXPECT_EQ(trainer.progress().steps, before + steps);
    trainer.save();
  }
  Job job;
  Trainer trainer(job.task(), solo(device()), options);
  EXPECT_FALSE(trainer.advance(100));
  EXPECT_EQ(trainer.finish().metrics, whole.metrics);
  for (const std::string file : {"/model.safetensors", "/best.safetensors"}) {
    EXPECT_TRUE(read_file(folder / "pieces" + file) == read_file(folder / "whole" + file)) << file;
  }
  EXPECT_TRUE(fails_with([&] { trainer.advance(); }, {"has finished"}));
}

TEST(Observers, SeeEachStepAndEachRound) {
  TrainOptions options = short_run(3);
  EXPECT_EQ(recorded(Job().task(), options).steps(), (std::vector<int64_t>{3, 6}));
  options.eval_every = 4;
  const Seen seen = recorded(Job().task(), options);
  EXPECT_EQ(seen.steps(), (std::vector<int64_t>{4, 6}));
  EXPECT_EQ(seen.last_step, 6);
  ASSERT_EQ(seen.losses.size(), 6);
  EXPECT_NEAR(seen.rounds[1].train_loss, (3 * seen.losses[4] + 2 * seen.losses[5]) / 5, 1e-6);
}

TEST(Observers, CanEndTheRun) {
  struct Impatient : Recorder {
    void after_step(Trainer& trainer) override {
      if (trainer.progress().steps == 2) trainer.stop();
    }
  } observer;
  Job job;
  Trainer trainer(job.task(), solo({}), short_run(3));
  trainer.add(observer);
  EXPECT_FALSE(trainer.advance());
  EXPECT_FALSE(trainer.finish().interrupted);
  EXPECT_EQ(observer.steps(), std::vector<int64_t>{2});
}

TEST(Observers, CanSaveAfterEveryRound) {
  struct Careful : Observer {
    void after_round(Trainer& trainer, const EpochRecord& /*record*/, bool /*is_best*/) override { trainer.save(); }
  } observer;
  const TemporaryFolder folder;
  TrainOptions options = short_run(3);
  options.eval_every = 4;
  options.out = folder / "run";
  Job job;
  Trainer trainer(job.task(), solo({}), options);
  trainer.add(observer);
  trainer.advance();
  EXPECT_EQ(trainer.finish().steps, 6);
  EXPECT_TRUE(std::filesystem::exists(folder / "run/checkpoints/step-000000004.ckpt"));
}

TEST(Rounds, AreWhatThePlateauAndEarlyStoppingCount) {
  TrainOptions options = short_run(3);
  options.step = {.optimizer = OptimizerKind::kSgd, .lr = 1, .freeze = {"model"}, .lr_scale = {{"head", 0}}};
  options.schedule = {.kind = optim::ScheduleKind::kPlateau, .gamma = 0.5, .patience = 0};
  options.eval_every = 1;
  options.early_stop = 3;
  const Seen seen = recorded(Job().task(), options);  // Nothing moves, so only the first loss is a best one.
  EXPECT_EQ(seen.steps(), (std::vector<int64_t>{1, 2, 3, 4}));
  EXPECT_EQ(seen.rounds.back().lr, 0.25);
}

TEST(Monitoring, ChoosesTheBestWeightsByAnyScore) {
  const TemporaryFolder folder;
  TrainOptions options = short_run(3);
  options.epochs = 9;
  options.early_stop = 2;
  options.out = folder / "run";
  options.monitor = "luck:max";
  const Scripted luck;
  const Seen seen = recorded(Job().task(&luck), options);
  EXPECT_EQ(seen.best_step, 6);
  EXPECT_EQ(seen.last_step, 12);
  EXPECT_TRUE(close(load_safetensors(folder / "run/best.safetensors"), seen.best, 0));

  options.resume = true;
  options.monitor = "";
  EXPECT_TRUE(fails_with([&] { recorded(Job().task(&luck), options); }, {"`monitor` was luck:max, and is the loss"}));
  options.monitor = "luck";
  EXPECT_TRUE(fails_with([&] { recorded(Job().task(&luck), options); }, {"luck:max or luck:min"}));
}

TEST(Averaging, IsWhatIsValidatedAndLeavesTrainingAlone) {
  TrainOptions options = short_run(3);
  Job plain, averaged, scored;
  train(plain.task(), solo({}), options);
  options.step.ema = 0.9;
  const Seen seen = recorded(averaged.task(), options);
  EXPECT_TRUE(close(averaged.model->state_dict(), plain.model->state_dict(), 0));
  EXPECT_FALSE(close(seen.best, plain.model->state_dict(), 1e-3));

  scored.model->load_state_dict(seen.best);
  EXPECT_EQ(Trainer(scored.task(), solo({}), short_run(3)).evaluate(), seen.rounds[seen.best_step / 3 - 1].validation);
}

TEST(Averaging, OfAnEarlierRunIsNotUsed) {
  Job job;
  TrainOptions options = short_run(3);
  options.step.ema = 0.9;
  train(job.task(), solo({}), options);
  EXPECT_TRUE(close(Trainer(job.task(), solo({}), short_run(3)).weights(), job.model->state_dict(), 0));
}

TEST(Averaging, CanBeTurnedOnOrOffOnResuming) {
  const TemporaryFolder folder;
  TrainOptions options = short_run(3);
  options.out = folder / "run";
  options.resume = true;
  for (const std::optional<double> decay : {std::optional<double>(), std::optional(0.9), std::optional<double>()}) {
    Job job;
    options.step.ema = decay;
    Trainer trainer(job.task(), solo({}), options);
    EXPECT_TRUE(close(trainer.weights(), job.model->state_dict(), 0));
    trainer.advance(2);
    trainer.save();
  }
}

TEST(Restarting, NoticesOtherValuesAnywhereInTheData) {
  const TemporaryFolder folder;
  TrainOptions options = short_run(3);
  options.max_steps = 1;
  options.out = folder / "run";
  options.resume = true;
  train(Job(320).task(), solo({}), options);
  Job changed(320);
  slice(changed.windows.targets, 0, 300, 320).fill(0);
  EXPECT_TRUE(fails_with([&] { train(changed.task(), solo({}), options); }, {"training targets have other values"}));
}

TEST(LeavingOut, MostOfTheDataIsAnError) {
  Job job;
  slice(job.windows.inputs, 0, 0, 5).fill(kernels::kNaN);
  EXPECT_TRUE(fails_with([&] { train(job.task(), solo({}), short_run(3)); }, {"5 of the 8 training samples"}));
}

TEST(LeavingOut, ListsEachSampleOnOneLine) {
  struct OddNames : data::TensorDataset {
    using TensorDataset::TensorDataset;
    std::string describe(int64_t /*index*/) const override { return "two\nlines"; }
  };
  const TemporaryFolder folder;
  Job job;
  job.windows.inputs.data()[0] = kernels::kNaN;
  OddNames samples(job.windows.inputs, job.windows.targets);
  TrainOptions options = short_run(3);
  options.out = folder / "run";
  train({*job.model, poisson_nll_loss, samples}, solo({}), options);
  EXPECT_EQ(read_file(folder / "run/left_out.txt"), "two\\nlines\n");
}

}  // namespace
}  // namespace lockstep::test
