#include "lockstep/train/sweep/failure.hpp"

#include <future>

#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/memory_advice.hpp"
#include "lockstep/train/loop/health.hpp"

namespace lockstep::sweep {
namespace {

using namespace std::chrono_literals;

/// The allocators and the libraries have no type of error for it, but all say "out of memory" or "out of GPU memory".
bool tells_of_memory(std::string_view message) {
  return message.find("out of memory") != std::string_view::npos ||
         (message.starts_with("out of ") && message.find(" memory: ") != std::string_view::npos);
}

bool has_begun(const std::filesystem::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::recursive_directory_iterator(folder, ignored), [](const auto& entry) {
    return entry.path().filename() == "checkpoints" || entry.path().filename() == "best.safetensors";
  });
}

}  // namespace

bool Safeguard::all_have_failed() {
  std::packaged_task<void()> meet([line = line_] { line->gather("", "the other ranks of a trial that has failed"); });
  std::future<void> met = meet.get_future();
  std::thread thread(std::move(meet));
  if (met.wait_for(10s) != std::future_status::ready) {
    thread.detach();  // It ends with the job.
    return false;
  }
  thread.join();
  met.get();
  return true;
}

Outcome Safeguard::attempt(const std::filesystem::path& folder, const std::function<Summary()>& train) {
  Outcome outcome;
  try {
    outcome.summary = train();
    if (!outcome.summary.interrupted || outcome.summary.paused) {
      if (outcome.summary.steps > 0 && outcome.summary.best.scores.empty())
        outcome = {.failure = "diverged", .message = outcome.summary.monitor + " was never finite"};
    }
  } catch (const std::exception& error) {
    outcome.message = kernels::message_of(error);
    outcome.failure = dynamic_cast<const Diverged*>(&error) != nullptr ? "diverged"
                      : tells_of_memory(outcome.message)               ? "out of memory"
                                                                       : "failed";
    if ((outcome.failure == "failed" && has_begun(folder)) || !all_have_failed()) throw;
    team_.device().backend().rejoin();
    team_.group()->finish();  // Backward may have left sums on their way.
  }
  team_.device().backend().allocator().release_cache();  // For the other teams on this GPU.
  return outcome;
}

}  // namespace lockstep::sweep
