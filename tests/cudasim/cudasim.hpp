#pragma once

#include <cstdint>
#include <random>
#include <string>

// A simulated NVIDIA GPU, which stands in for the CUDA runtime, cuBLASLt, cuDNN and NCCL at link time.
// See docs/testing.md. CUDASIM_SEED seeds its random orders, and CUDASIM_DEVICES says how many GPUs there are.
namespace cudasim {

/// Calls that the host has made so far.
struct Counters {
  std::int64_t allocations = 0;
  std::int64_t launches = 0;  ///< Kernels, and calls of the libraries, but not those inside a replayed graph.
  std::int64_t graph_launches = 0;
  std::int64_t memsets_replayed = 0;
  std::int64_t stream_synchronisations = 0;
  std::int64_t bytes_uploaded = 0;
  std::int64_t bytes_summed = 0;  ///< By NCCL, outside a replayed graph.
  std::int64_t bytes_moved = 0;   ///< By our own kernels, while a Traffic lives.
};
Counters& counters();

/// Ends the process, for a fault that on a real card would corrupt memory or hang.
[[noreturn]] void crash(const std::string& message);

/// Only for the thread that holds the simulator's lock.
std::mt19937_64& random();

int setting(const char* name, int usual);

}  // namespace cudasim
