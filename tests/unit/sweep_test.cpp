#include "lockstep/train/report/output_picture.hpp"
#include "lockstep/train/sweep/ledger.hpp"

#include "support/training.hpp"

namespace lockstep::test {
namespace {

using sweep::Axis;
using sweep::Choice;
using Trials = std::vector<size_t>;

TEST(SweepSpace, IsAGridOfListsWhoseValuesMayHaveCommas) {
  const Axis hidden = Axis::parse("--hidden_units = [8,4], layer[12]");
  EXPECT_EQ(hidden.name, "hidden-units");
  EXPECT_EQ(sweep::grid({hidden, Axis::parse("seed=1,2")}),
            (std::vector<Choice>{{"8,4", "1"}, {"8,4", "2"}, {"layer[12]", "1"}, {"layer[12]", "2"}}));
  for (const char* bad : {"lr", "=1", "lr=", "lr=1,,2", "lr=[1,2", "lr=log(0,1)", "lr=log(2,1)", "lr=uniform(1)",
                          "lr=uniform(0,inf)", "lr=1,log(1,2)"}) {
    EXPECT_TRUE(fails_with([&] { Axis::parse(bad); }, {"`sweep`", bad}));
  }
  EXPECT_TRUE(fails_with([&] { sweep::grid(std::vector(60, hidden)); }, {"10000 trials"}));
}

TEST(SweepSpace, IsDrawnFromEvenlyAndWithoutRepeats) {
  const Axis rate = Axis::parse("lr=log(1e-5,1e-1)");
  const std::vector<Choice> drawn = sweep::draw({rate}, 1000, 7);
  const auto below = [&](double limit) {
    return std::ranges::count_if(drawn, [=](const Choice& each) { return std::stod(each[0]) < limit; });
  };
  EXPECT_EQ((Dims{below(1e-5), below(0.10001)}), (Dims{0, 1000}));
  EXPECT_NEAR(below(1e-3), 500, 60);
  EXPECT_EQ(sweep::draw({rate}, 3, 7), std::vector(drawn.begin(), drawn.begin() + 3));
  EXPECT_NE(sweep::draw({rate}, 1, 8)[0], drawn[0]);

  Axis whole = Axis::parse("k=uniform(2,4)");
  whole.is_whole = true;
  EXPECT_TRUE(std::ranges::is_permutation(sweep::draw({whole}, 20, 0), std::vector<Choice>{{"2"}, {"3"}, {"4"}}));
}

sweep::Outcome after(int64_t stages, double accuracy) {
  return {stages,
          {.best = {1, 1, {{"accuracy", accuracy}}}, .monitor = "accuracy", .goal = Goal::kHigh, .paused = true}};
}

TEST(Ledger, GivesTheFieldOfAFailedTrialToTheNextBestAndIsRestored) {
  const sweep::Plan plan{{"x"}, {{"a"}, {"b"}, {"c"}, {"d"}, {"caf\xe9"}}, 2};
  sweep::Ledger first(plan, 3);
  EXPECT_EQ((Dims{first.stages(), first.divisor(1), first.divisor(3)}), (Dims{3, 4, 1}));
  for (size_t trial = 0; const double accuracy : {0.5, 1. * kernels::kNaN, 0.9, 0.5, 0.7})
    first.record(trial++, after(1, accuracy));
  EXPECT_EQ(first.field(2), (Trials{2, 4}));
  first.record(4, after(2, 0.8));
  first.record(2, {.stages = 1, .failure = "diverged"});

  sweep::Ledger second(plan, 1);
  second.restore(first.text(), "file");
  EXPECT_EQ(second.group_size(), 3);
  EXPECT_EQ(second.field(2), (Trials{0, 4}));
  EXPECT_EQ(second.ranking(), (Trials{4, 0, 3, 1, 2}));
  EXPECT_TRUE(fails_with([&] { second.restore("{}", "file"); }, {"file is damaged"}));
}

TEST(Standings, KeepTextAsTextInASpreadsheet) {
  const report::Standings table{"run", {"a", "b", "c"}, "", {{"=1+1", {"-1e-3", " @x", "-\"y\",z"}, "failed"}}};
  EXPECT_EQ(as_csv(table),
            "run,a,b,c,state,best_epoch,last_epoch,error\n'=1+1,-1e-3,' @x,\"'-\"\"y\"\",z\",failed,,,\n");
}

LOCKSTEP_ON_EACH_DEVICE(Results);

TEST_P(Results, HaveTheTrainingAccuracyAndTheBestRoundAlsoAfterResuming) {
  const TemporaryFolder folder;
  const Tensor logits = Tensor::from<float>({1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 1, 0}, {8, 2});
  data::TensorDataset samples(logits, Tensor::from<int32_t>({0, 1, 0, 0, 1, 1, 0, 1}, {8}));
  const auto run = [&](int64_t steps) {
    nn::Linear model(2, 2);
    model.load_state_dict({{"weight", Tensor::from<float>({1, 0, 0, 1}, {2, 2})}, {"bias", Tensor::zeros({2})}});
    TrainOptions options{.max_steps = steps, .batch_size = 2, .shuffle = false, .step = {.lr = 0}};
    options.out = folder / "run";
    options.resume = options.quiet = true;
    const auto loss = [](const Tensor& x, const Tensor& labels) { return cross_entropy(x, labels); };
    return train({.model = model, .loss = loss, .train = samples, .validation = &samples, .hits = class_hits},
                 solo(device()), options);
  };
  EXPECT_EQ(score_of(run(1).best.scores, "train_accuracy"), 1);
  const BestRound best = run(9).best;  // Nothing is learnt, so no later epoch is better.
  EXPECT_EQ((Dims{best.epoch, best.step}), (Dims{1, 4}));
  EXPECT_EQ(score_of(best.scores, "train_accuracy"), 5. / 8);
  EXPECT_EQ(run(16).best.scores, best.scores);
}

TEST_P(Results, CountNoAnswerWhoseTargetIsMissing) {
  HitMeter meter(yes_or_no_hits(0), device());
  meter.add(tensor({2, -2, 2, -2}), tensor({1, 0, 0, kernels::kNaN}));
  device().backend().rejoin();
  LossMeter::Sums sums;
  meter.collect(sums, solo(device())->transport());
  EXPECT_EQ(std::pair(sums.total, sums.weight), std::pair(2., 3.));
}

TEST_P(Results, AreDrawnAsSuitsTheOutput) {
  using enum OutputKind;
  const auto drawn = [&](OutputKind kind, const Shape& output, const Shape& target) {
    const auto batch = [&](const Shape& sample) { return Tensor::full(Shape{2}.joined(sample), 1, device()); };
    const Picture picture = report::output_picture(kind, output);
    data::TensorDataset samples(Tensor::zeros({1}), Tensor::zeros({1}));
    const data::Batch two{batch({3, 200, 6}), batch(target), {unplanned_random_words(2, device())}};
    PictureCollector collector(picture, samples);
    collector.add(two, batch(output), 0);
    return collector.draw().source;
  };
  EXPECT_TRUE(contains(drawn(kClassLogits, {3}, {3}), {"true class"}));
  EXPECT_TRUE(contains(drawn(kLogits, {5}, {5}), {">yes<", ">5<"}));
  EXPECT_TRUE(contains(drawn(kValues, {}, {}), {"Predicted against observed"}));
  EXPECT_TRUE(contains(drawn(kLogRates, {9}, {9}), {"Column 3"}));
  EXPECT_TRUE(contains(drawn(kProfileLogits, {4, 3000}, {4, 3000}), {"Track 2", ">2600<"}));
  EXPECT_TRUE(contains(drawn(kClassLogits, {4, 7}, {7}), {"Track 0"}));
  EXPECT_TRUE(contains(drawn(kClassLogits, {4, 200, 6}, {200, 6}), {"masks", "<image"}));
  EXPECT_TRUE(contains(drawn(kValues, {1, 5, 6, 7}, {1, 5, 6, 7}), {"targets", "<image"}));
}

}  // namespace
}  // namespace lockstep::test
