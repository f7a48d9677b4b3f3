#include "cudasim/streams.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cudasim/cudasim.hpp"
#include "cudasim/memory.hpp"

namespace cudasim {

struct Capture {
  std::vector<cudaStream_t> streams;  ///< The first began it.
  cudaStreamCaptureMode mode;
  Tasks tasks;
  bool ended = false;
  bool invalid = false;
  std::vector<std::shared_ptr<void>> kept;
  cudaGraph_t resumed = nullptr;  ///< The graph that it adds to, if any.
};

namespace {

Tasks pending;
bool replaying = false;
bool called = false;
thread_local std::shared_ptr<Capture> own_capture;
thread_local cudaStreamCaptureMode own_mode = cudaStreamCaptureModeGlobal;

bool all_done(const Tasks& tasks) {
  return std::all_of(tasks.begin(), tasks.end(), [](const auto& task) { return task->done; });
}

cudaError_t spoil(Capture& capture, cudaError_t error) {
  capture.invalid = true;
  return error;
}

/// Mostly stays with one stream, so that each gets far ahead of the others at times.
Tasks::iterator choose_next(const void* last_stream) {
  std::vector<Tasks::iterator> ready;
  for (auto task = pending.begin(); task != pending.end(); ++task) {
    if (!all_done((*task)->after)) continue;
    if ((*task)->stream == last_stream && random()() % 8 != 0) return task;
    ready.push_back(task);
  }
  return ready[random()() % ready.size()];
}

cudaError_t synchronise(const Frontier& frontier, cudaError_t if_captured) {
  if (frontier.capture) return spoil(*frontier.capture, if_captured);
  const cudaError_t status = refuse_during_capture();
  if (status == cudaSuccess) run_until_done(frontier.tasks);
  return status;
}

/// Whether the stream that began the capture has waited for all of its work.
bool is_joined(const Capture& capture) {
  std::set<const Task*> reached;
  for (const auto& task : capture.streams[0]->frontier.tasks) reached.insert(task.get());
  for (const auto& task : Tasks(capture.tasks.rbegin(), capture.tasks.rend())) {
    if (!reached.contains(task.get())) return false;
    for (const auto& earlier : task->after) reached.insert(earlier.get());
  }
  return true;
}

void enter(cudaStream_t stream, const std::shared_ptr<Capture>& capture) {
  capture->streams.push_back(stream);
  stream->before_capture = std::exchange(stream->frontier, {{}, capture}).tasks;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

cudaError_t queue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr) crash("work was queued on the default stream, which orders nothing against ours");
  const auto guard = lock();
  called = true;
  Frontier& frontier = stream->frontier;
  if (frontier.capture && frontier.capture->invalid) return cudaErrorStreamCaptureInvalidated;
  frontier.tasks = {std::make_shared<Task>(Task{std::move(work), frontier.tasks, stream})};
  (frontier.capture ? frontier.capture->tasks : pending).push_back(frontier.tasks[0]);
  return cudaSuccess;
}

cudaError_t launch_work(cudaStream_t stream, std::function<void()> work) {
  const auto guard = lock();
  if (stream != nullptr && stream->device != current_device()) return cudaErrorInvalidResourceHandle;
  ++counters().launches;
  return queue(stream, std::move(work));
}

void clear_counter(cudaStream_t stream, void* counter) {
  const auto guard = lock();
  const std::span bytes(static_cast<std::byte*>(counter), sizeof(int));
  const auto clear = [=] {
    counters().memsets_replayed += replaying ? 1 : 0;
    std::ranges::fill(bytes, std::byte{0});
  };
  if (queue(stream, clear) == cudaSuccess) stream->frontier.tasks[0]->cleared = bytes;
}

void use_counter(void* counter) {
  if (std::exchange(*static_cast<int*>(counter), -1) != 0)
    crash("a library's kernel ran before its counter was cleared");
}

void run_until_done(const Tasks& tasks) {
  if (all_done(tasks)) return;
  const DeviceAccess access;
  for (const void* last_stream = nullptr; !all_done(tasks);) {
    const auto next = choose_next(last_stream);
    const std::shared_ptr<Task> task = *next;  // NOLINT(performance-unnecessary-copy-initialization): it is erased.
    pending.erase(next);
    last_stream = task->stream;
    replaying = task->replayed;
    task->work();
    *task = {.done = true};
  }
}

void run_everything() { run_until_done(Tasks(pending)); }

void run_if_idle() {
  const auto guard = lock();
  if (!std::exchange(called, false)) run_everything();
}

cudaError_t refuse_during_capture() {
  if (!own_capture || own_capture->mode == cudaStreamCaptureModeRelaxed || own_mode == cudaStreamCaptureModeRelaxed) {
    return cudaSuccess;
  }
  return spoil(*own_capture, cudaErrorStreamCaptureUnsupported);
}

bool is_capturing(cudaStream_t stream) { return stream != nullptr && stream->frontier.capture; }

void keep_in_graph(cudaStream_t stream, std::shared_ptr<void> object) {
  stream->frontier.capture->kept.push_back(std::move(object));
}

bool has_replay_under_way() {
  return std::ranges::any_of(pending, [](const auto& task) { return task->replayed; });
}

bool is_replaying() { return replaying; }

int& current_device() {
  thread_local int device = 0;
  return device;
}

}  // namespace cudasim

using namespace cudasim;

// NOLINTBEGIN(readability-*): CUDA's headers name these and their parameters.
struct CUgraphExec_st : CUgraph_st {};

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
  *stream = new CUstream_st{current_device()};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto guard = lock();
  ++counters().stream_synchronisations;
  return synchronise(stream->frontier, cudaErrorStreamCaptureUnsupported);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{current_device(), (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto guard = lock();
  if (event->device != stream->device) return cudaErrorInvalidResourceHandle;
  event->frontier = stream->frontier;
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const auto guard = lock();
  return synchronise(event->frontier, cudaErrorCapturedEvent);
}

// The simulated device has no speed.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const auto guard = lock();
  *milliseconds = 0;
  if (!start->timed || !end->timed) return cudaErrorInvalidResourceHandle;
  return all_done(start->frontier.tasks) && all_done(end->frontier.tasks) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const auto guard = lock();
  const Frontier& awaited = event->frontier;
  Frontier& own = stream->frontier;
  if (awaited.capture && awaited.capture->ended) return cudaErrorCapturedEvent;
  if (awaited.capture && !own.capture) enter(stream, awaited.capture);
  if (own.capture != awaited.capture && !awaited.tasks.empty()) {
    return spoil(*own.capture, awaited.capture ? cudaErrorStreamCaptureMerge : cudaErrorStreamCaptureIsolation);
  }
  own.tasks.insert(own.tasks.end(), awaited.tasks.begin(), awaited.tasks.end());
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, own_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto guard = lock();
  if (mode == cudaStreamCaptureModeGlobal) crash("a capture in global mode would bar other threads' calls");
  if (stream->frontier.capture) return cudaErrorIllegalState;
  own_capture = std::make_shared<Capture>(Capture{{}, mode});
  enter(stream, own_capture);
  return cudaSuccess;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* before,
                                          const cudaGraphEdgeData* /*edges*/, size_t count,
                                          cudaStreamCaptureMode mode) {
  const auto guard = lock();
  if (const cudaError_t status = cudaStreamBeginCapture(stream, mode); status != cudaSuccess) return status;
  own_capture->resumed = graph;
  for (cudaGraphNode_t node : std::span(before, count)) stream->frontier.tasks.push_back(task_of(node));
  return cudaSuccess;
}
#endif

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto guard = lock();
  *graph = nullptr;
  const std::shared_ptr<Capture> capture = stream->frontier.capture;
  if (!capture) return cudaErrorIllegalState;
  if (capture->streams[0] != stream) return cudaErrorStreamCaptureUnmatched;
  if (capture != own_capture) return cudaErrorStreamCaptureWrongThread;
  const bool joined = is_joined(*capture);
  auto kept = std::move(capture->kept);
  for (cudaStream_t member : capture->streams) member->frontier = {std::move(member->before_capture)};
  capture->ended = true;
  own_capture = nullptr;
  if (capture->invalid) return cudaErrorStreamCaptureInvalidated;
  if (!joined) return cudaErrorStreamCaptureUnjoined;
  *graph = capture->resumed != nullptr ? capture->resumed : new CUgraph_st{{}, std::move(kept)};
  for (const auto& task : capture->tasks) (*graph)->tasks.emplace_back(task)->graph = *graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const auto guard = lock();
  if (stream->frontier.capture) return spoil(*stream->frontier.capture, cudaErrorStreamCaptureUnsupported);
  ++counters().graph_launches;
  std::map<const Task*, std::shared_ptr<Task>> copy_of;
  Tasks copies = stream->frontier.tasks;
  for (const auto& task : executable->tasks) {
    const auto copy = std::make_shared<Task>(Task{task->work, stream->frontier.tasks, task->stream, true});
    copies.push_back(copy_of[task.get()] = copy);
    pending.push_back(copy);
  }
  for (const auto& task : executable->tasks) {
    for (const auto& earlier : task->after) copy_of.at(task.get())->after.push_back(copy_of.at(earlier.get()));
  }
  stream->frontier.tasks = std::move(copies);
  return queue(stream, [] {});
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-*)
