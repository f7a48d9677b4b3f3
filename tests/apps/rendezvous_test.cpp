// Ranks that have only environment variables, and a folder, to find each other by.

#include <future>

#include "apps/launchers.hpp"

namespace lockstep::test {
namespace {

class Rendezvous : public AppTest {
 protected:
  /// In the background, with its own output.
  std::future<Launched> start(const Words& variables, const Words& flags = {}) const {
    const Words words = Words{"env", "LOCKSTEP_RENDEZVOUS=" + folder.path().string()} + variables + app("lockstep") +
                        Words{"doctor", "--device", "cpu"} + flags;
    return std::async(std::launch::async, [words] { return launch({}, 0, words); });
  }

  static Words task(int job, int rank, int size) {
    return {fmt::format("SLURM_JOB_ID={}", job),
            "SLURM_STEP_ID=0",
            "SLURM_STEP_NUM_NODES=1",
            fmt::format("SLURM_PROCID={}", rank),
            fmt::format("SLURM_STEP_NUM_TASKS={}", size),
            fmt::format("PMI_RANK={}", rank)};
  }
};

TEST_F(Rendezvous, KeepsJobsThatStartTogetherApart) {
  std::vector<std::future<Launched>> ranks;
  for (const Words& each : {task(7, 0, 2), task(8, 0, 3), task(8, 2, 3), task(7, 1, 2), task(8, 1, 3)}) {
    ranks.push_back(start(each));
  }
  EXPECT_TRUE(contains(ranks[0].get().out, {"srun: 2 ranks", "through " + other_transport(), "allreduce: ok"}));
  EXPECT_TRUE(contains(ranks[1].get().out, {"srun: 3 ranks", "allreduce: ok"}));
  for (auto& rank : std::span(ranks).subspan(2)) EXPECT_EQ(rank.get().status, 0);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Rendezvous, LeavesARankItsCoresThoughOpenMpWouldBindIt) {
  const auto cores = [&](const Words& variables) {
    const std::string out = start(variables).get().out;
    const size_t first = out.find("rank 0 on");
    return out.substr(first, out.find(',', first) - first);
  };
  const std::string all = cores({});
  for (const char* binding : {"OMP_PROC_BIND=true", "OMP_PLACES=threads"}) EXPECT_EQ(cores({binding}), all);
}

TEST_F(Rendezvous, IsNotMisledByTheFileOfAKilledJob) {
  const Words killed = {"sh", "-c", R"("$@" & until ls -A "$LOCKSTEP_RENDEZVOUS" | grep -qx '.lockstep-[0-9a-f]*'
                                       do sleep 0.05; done; kill -KILL $!)",
                        "sh"};
  start(task(7, 0, 2) + killed).get();
  ASSERT_FALSE(std::filesystem::is_empty(folder.path()));
  auto early = start(task(7, 1, 2));
  std::this_thread::sleep_for(std::chrono::seconds(1));
  EXPECT_TRUE(contains(start(task(7, 0, 2)).get().out, {"2 ranks", "allreduce: ok"}));
  EXPECT_EQ(early.get().status, 0);
}

TEST_F(Rendezvous, NamesTheRanksThatNeverCome) {
  const Words brief = {"--timeout", "1"};
  auto first = start(task(7, 0, 3), brief), second = start(task(7, 1, 3), brief), orphan = start(task(8, 1, 2), brief);
  expect_one_error(first.get(), {"rank 2 did not reach rank 0"});
  const Launched quiet = second.get();
  EXPECT_EQ(quiet.status, 1);
  EXPECT_EQ(quiet.err, "");
  expect_one_error(orphan.get(), {"rank 1 on ", "did not find rank 0", "LOCKSTEP_RENDEZVOUS"});
}

TEST_F(Rendezvous, RefusesTwoProcessesOfOneRank) {
  const Words brief = {"--timeout", "5"};
  [[maybe_unused]] const auto one = start(task(7, 1, 3), brief), another = start(task(7, 1, 3), brief);
  expect_one_error(start(task(7, 0, 3), brief).get(), {"two processes are rank 1"});
}

}  // namespace
}  // namespace lockstep::test
