#include "lockstep/train/cli/slurm.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>

#include "lockstep/comm/launch/launch.hpp"
#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/format.hpp"

namespace lockstep::slurm {
namespace {

bool run(std::array<std::string, 3> words) {
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

std::string first_line_of(const std::string& command) {
  std::array<char, 256> line{};
  FILE* output = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor): it holds no text of users.
  if (output == nullptr) return "";
  const bool answered = std::fgets(line.data(), line.size(), output) != nullptr;
  pclose(output);
  return answered ? line.data() : "";
}

/// Empty outside a job. The number of an array's last task also stands for the whole array.
std::string job_name() {
  const auto job = environment_number("SLURM_JOB_ID");
  if (!job) return "";
  const auto array = environment_number("SLURM_ARRAY_JOB_ID"), task = environment_number("SLURM_ARRAY_TASK_ID");
  // A job that an array's task submits inherits these, so they are used only where its own number will not do.
  return task && array == job ? fmt::format("{}_{}", *job, *task) : std::to_string(*job);
}

}  // namespace

JobStatus job_status() {
  const std::string job = job_name();
  if (job.empty()) return {};
  std::istringstream words(
      first_line_of(fmt::format("SLURM_TIME_FORMAT=%s squeue -h -j {} -O State,EndTime,PreemptTime 2>/dev/null", job)));
  std::string state, end, preempted;  // A time that is not set is a word, such as N/A.
  words >> state >> end >> preempted;
  const int64_t end_time = std::strtoll(end.c_str(), nullptr, 10);
  return {end_time > 0 ? std::optional(end_time) : std::nullopt,
          state == "RUNNING" && std::strtoll(preempted.c_str(), nullptr, 10) > 0};
}

std::string requeue() {
  const std::string job = job_name();
  if (job.empty()) return "this is not a Slurm job, so --requeue does nothing";
  if (run({"scontrol", "requeue", job})) return fmt::format("job {} is back in the queue", job);
  return fmt::format("scontrol requeue {} failed; submit the job again to continue", job);
}

void kill_step() {
  // Under another launcher, the step may be the user's own shell.
  const Launch launch = Launch::discover({});
  if (launch.launcher != Launch::Launcher::kSrun || launch.size == 1) return;
  const std::string job = job_name();
  const auto step = environment_number("SLURM_STEP_ID");
  if (!job.empty() && step) run({"scancel", "--signal=KILL", fmt::format("{}.{}", job, *step)});
}

}  // namespace lockstep::slurm
