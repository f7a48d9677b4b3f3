// Runs a kernel: its blocks in random order, and each block's threads as fibers, in random order too.

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <thread>

#include "cudasim/cards.hpp"
#include "cudasim/cudasim.hpp"
#include "cudasim/device_code.hpp"
#include "cudasim/fiber.hpp"
#include "cudasim/streams.hpp"
#include "cudasim/traffic.hpp"

thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;  // NOLINT(readability-identifier-naming)

namespace lockstep::kernels::cuda {
// What the kernels declare as `extern __shared__`.
thread_local float4 shared_memory[(48 << 10) / sizeof(float4)];
}  // namespace lockstep::kernels::cuda

namespace cudasim {
namespace {

using lockstep::kernels::cuda::shared_memory;

constexpr unsigned kWarpSize = 32;
#ifdef __SANITIZE_THREAD__
constexpr size_t kHostThreads = 3;  // Blocks on different threads are what lets TSan see a race between blocks.
#else
constexpr size_t kHostThreads = 1;
#endif

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

uint3 position(uint64_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

class Multiprocessor {
 public:
  static inline thread_local Multiprocessor* current = nullptr;

  void run_block(const cudaLaunchConfig_t& config, uint64_t block, const std::function<void()>& kernel, uint64_t seed) {
    current = this;
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    blockIdx = position(block, config.gridDim);
    std::memset(shared_memory, 0xff, config.dynamicSmemBytes);  // NaN.

    threads_.assign(volume(config.blockDim), {});
    runnable_.resize(threads_.size());
    std::iota(runnable_.begin(), runnable_.end(), 0);
    std::minstd_rand order(seed);
    while (!runnable_.empty() || pass_barrier()) {
      std::swap(runnable_[order() % runnable_.size()], runnable_.back());
      running_ = runnable_.back();
      runnable_.pop_back();
      threadIdx = position(running_, config.blockDim);
      advance(threads_[running_], kernel);
    }
  }

  void barrier(int line) {
    threads_[running_].barrier_line = line;
    wait(State::kAtBarrier);
  }

  float shuffle(unsigned mask, float value, unsigned lane_xor) {
    const size_t first = running_ / kWarpSize * kWarpSize;
    const auto in_mask = [&](size_t thread) {
      return thread - first < kWarpSize && (mask >> (thread - first) & 1) != 0;
    };
    Thread& self = threads_[running_];
    self.offered = value;
    self.source = running_ ^ lane_xor;
    if (!in_mask(running_) || !in_mask(self.source)) crash("a shuffle uses a lane that is not in its mask");

    self.state = State::kAtShuffle;
    bool all_here = true;
    for (size_t t = first; t < first + kWarpSize; ++t) {
      all_here = all_here && (!in_mask(t) || (t < threads_.size() && threads_[t].state == State::kAtShuffle));
    }
    for (size_t t = first; all_here && t < first + kWarpSize; ++t) {
      if (!in_mask(t)) continue;
      threads_[t].received = threads_[threads_[t].source].offered;
      wake(t);
    }
    wait(self.state);
    return self.received;
  }

 private:
  enum class State { kRunnable, kAtBarrier, kAtShuffle, kExited };

  struct Thread {
    State state = State::kRunnable;
    Fiber* fiber = nullptr;
    int barrier_line = 0;
    size_t source = 0;
    float offered = 0, received = 0;
  };

  void advance(Thread& thread, const std::function<void()>& kernel) {
    if (thread.fiber == nullptr) {
      if (idle_.empty()) idle_.push_back(new Fiber);
      thread.fiber = idle_.back();
      idle_.pop_back();
      thread.fiber->start(kernel);
    }
    thread.fiber->resume();
    if (!thread.fiber->finished()) return;
    thread.state = State::kExited;
    idle_.push_back(thread.fiber);
  }

  void wait(State state) {
    threads_[running_].state = state;
    threads_[running_].fiber->pause();
  }

  void wake(size_t thread) {
    threads_[thread].state = State::kRunnable;
    runnable_.push_back(thread);
  }

  /// No thread can run, so either all have exited or all must be at one barrier.
  bool pass_barrier() {
    const Thread first = threads_[0];
    for (const Thread& thread : threads_) {
      if (thread.state == State::kAtShuffle) crash("a shuffle waits for a lane that has exited or gone elsewhere");
      if (thread.state != first.state || thread.barrier_line != first.barrier_line) {
        crash("the threads of a block do not all come to the same barrier");
      }
    }
    if (first.state == State::kExited) return false;
    for (size_t thread = 0; thread < threads_.size(); ++thread) wake(thread);
    return true;
  }

  std::vector<Thread> threads_;
  std::vector<size_t> runnable_;
  std::vector<Fiber*> idle_;
  size_t running_ = 0;
};

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
  static auto* const multiprocessors = new Multiprocessor[kHostThreads];
  std::vector<uint64_t> blocks(volume(config.gridDim));
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), random());
  const auto run_share = [&, seed = random()()](size_t which) {
    char* unused = reinterpret_cast<char*>(shared_memory) + config.dynamicSmemBytes;
    ASAN_POISON_MEMORY_REGION(unused, sizeof shared_memory - config.dynamicSmemBytes);
    for (size_t i = which; i < blocks.size(); i += kHostThreads) {
      multiprocessors[which].run_block(config, blocks[i], kernel, seed + i);
    }
    ASAN_UNPOISON_MEMORY_REGION(unused, sizeof shared_memory - config.dynamicSmemBytes);
  };
  std::vector<std::jthread> helpers;
  for (size_t which = 1; which < kHostThreads; ++which) helpers.emplace_back(run_share, which);
  run_share(0);
}

}  // namespace

cudaError_t queue_kernel(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (volume(grid) == 0 || grid.x > 0x7fffffff || grid.y > 65535 || grid.z > 65535 || volume(block) == 0 ||
      volume(block) > 1024 || block.z > 64 || config.dynamicSmemBytes > sizeof shared_memory) {
    return cudaErrorInvalidConfiguration;
  }
  if (config.numAttrs > 0 && is_capturing(config.stream) && driver_version() < 12030) {
    return cudaErrorStreamCaptureUnsupported;  // A programmatic launch needs a kind of edge that its graphs lack.
  }
  return launch_work(config.stream,
                     [config, kernel = std::move(thread)] { Traffic::watch([&] { run_grid(config, kernel); }); });
}

void barrier(int line) { Multiprocessor::current->barrier(line); }

float shuffle(unsigned mask, float value, unsigned lane_xor) {
  return Multiprocessor::current->shuffle(mask, value, lane_xor);
}

}  // namespace cudasim
