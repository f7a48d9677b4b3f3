#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

// Work is only noted when it is queued. It runs when the host waits for something, in a random order that nothing
// constrains but streams and events, and only as far as the host's wait requires.
namespace cudasim {

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  std::function<void()> work;
  Tasks after;
  const void* stream;
  bool replayed = false;
  bool done = false;
  cudaGraph_t graph = nullptr;
  std::span<std::byte> cleared;  ///< If it is a memset.
};

/// A graph's node is its task.
std::shared_ptr<Task> task_of(cudaGraphNode_t node);

struct Capture;

/// What later work has to follow: tasks that will run, or those of a graph being captured.
struct Frontier {
  Tasks tasks;
  std::shared_ptr<Capture> capture;
};

/// Every call into the simulator holds it.
std::unique_lock<std::recursive_mutex> lock();

/// Queues a copy, or the like.
cudaError_t queue(cudaStream_t stream, std::function<void()> work);
/// Queues a kernel or a library's work, which needs the stream's device to be current.
cudaError_t launch_work(cudaStream_t stream, std::function<void()> work);
/// Queues a memset of a counter, as the libraries do before their kernels. `use_counter` crashes unless that has run.
void clear_counter(cudaStream_t stream, void* counter);
void use_counter(void* counter);
void run_until_done(const Tasks& tasks);
void run_everything();
/// Runs everything if the host has made no call since the last time that this was called.
void run_if_idle();

/// For calls that a thread may not make while it captures. If it does, its capture is lost.
cudaError_t refuse_during_capture();
bool is_capturing(cudaStream_t stream);
/// The graph that `stream` is capturing, and whatever is made from it, will keep `object`.
void keep_in_graph(cudaStream_t stream, std::shared_ptr<void> object);
/// Whether a graph has been launched and has not ended.
bool has_replay_under_way();
/// Whether the running task came from a graph.
bool is_replaying();
int& current_device();

}  // namespace cudasim

// NOLINTBEGIN(readability-identifier-naming): CUDA's headers name these.
struct CUstream_st {
  int device;
  cudasim::Frontier frontier;
  cudasim::Tasks before_capture;
};

struct CUgraph_st {
  cudasim::Tasks tasks;
  std::vector<std::shared_ptr<void>> kept;
};

struct CUevent_st {
  int device;
  bool timed;
  cudasim::Frontier frontier;
};
// NOLINTEND(readability-identifier-naming)
