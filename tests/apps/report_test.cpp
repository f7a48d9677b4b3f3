// tests/browser/reports opens the pages.

#include <set>

#include "apps/app_fixture.hpp"

namespace lockstep::test {
namespace {

using Report = AppTest;

TEST_F(Report, HasTheSamePictureOnAnyNumberOfRanks) {
  const Words words = app("mnist_cnn") + Words{"--epochs", "0", "--global-batch-size", "1001"};
  succeed(0, words + Words{"--out", "one"});
  succeed(3, words + Words{"--out", "three"});
  EXPECT_TRUE(contains(text("one/validation.svg"), {"true class"}));
  EXPECT_EQ(text("one/validation.svg"), text("three/validation.svg"));
}

TEST_F(Report, ComparesRunsWithTheSettingsThatDifferFirst) {
  const Words words = app("aracena_cnn") + Words{"--epochs", "2"};
  succeed(2, words + Words{"--out", "a", "--lr", "0.01"});
  succeed(2, words + Words{"--out", "b", "--lr", "0.02"});
  EXPECT_TRUE(
      contains(text("a/report.html"), {"aracena_cnn: 2 ranks", "val_pearson", "Learning rate", "slowest rank"}));
  succeed(0, app("lockstep") + Words{"report", "a", "b"});
  const std::string page = text("comparison.html");
  EXPECT_TRUE(contains(page, {R"(<tbody><tr class="differs"><th>--lr</th><td>0.01</td><td>0.02</td>)"}));
  EXPECT_EQ(occurrences(page, "<img "), 2);
  expect_one_error(launch(folder, 0, app("lockstep") + Words{"report", "a", "c"}), {"c is not a run's folder"});
}

TEST_F(Report, WithdrawsTheEventsOfAnEpochThatIsResumed) {
  const Words words =
      app("aracena_cnn") + Words{"--out", "run", "--resume", "--global-batch-size", "50", "--max-steps"};
  succeed(0, words + Words{"1"});
  succeed(0, words + Words{"2"});
  std::set<std::string> files;
  for (const auto& file : std::filesystem::directory_iterator(folder / "run")) {
    if (file.path().filename().string().starts_with("events.out.tfevents.")) files.insert(file.path());
  }
  ASSERT_EQ(files.size(), 2);
  // Step 1 ended no epoch, so metrics.jsonl has dropped it. These bytes are `step: 1, session_log {status: START}`.
  EXPECT_EQ(occurrences(text("run/metrics.jsonl"), "\n"), 1);
  EXPECT_TRUE(contains(read_file(*files.rbegin()), {"\x10\x01\x3a\x02\x08\x01", "val_pearson"}));
  EXPECT_TRUE(contains(read_file(*files.rbegin()), {"_hparams_/session_start_info", "global-batch-size"}));
}

}  // namespace
}  // namespace lockstep::test
