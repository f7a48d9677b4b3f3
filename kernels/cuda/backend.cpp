#include "lockstep/kernels/cuda/backend.hpp"

#include <map>
#include <utility>

#include "lockstep/kernels/backends.hpp"
#include "lockstep/kernels/breakdown.hpp"
#include "lockstep/kernels/cuda/card.hpp"
#include "lockstep/kernels/cuda/graph_edits.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/waiting.hpp"

namespace lockstep::kernels::cuda {
namespace {

// CUDA keeps a current device for each thread, and would start a context on GPU 0 for a thread that never chose.
void activate(int index) { check(cudaSetDevice(index), "select the GPU"); }

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(int index, unsigned flags = cudaEventDisableTiming) : index_(index) {
    activate(index_);
    check(cudaEventCreateWithFlags(&handle_, flags), "create an event");
  }
  ~CudaEvent() override { cudaEventDestroy(handle_); }

  void synchronize() override {
    activate(index_);
    const Waiting waiting(kWaitingForGpu);
    check(cudaEventSynchronize(handle_), "wait for an event");
    Breakdown::check();
  }
  static cudaEvent_t handle(Event& event) { return dynamic_cast<CudaEvent&>(event).handle_; }

 private:
  int index_;
  cudaEvent_t handle_ = nullptr;
};

class CudaStream final : public Stream {
 public:
  /// Lower numbers run sooner. Copies and collectives should not queue behind the compute stream's blocks, nor those
  /// behind work that nothing waits for yet.
  enum Priority { kAside = 0, kCompute = -1, kTransfer = -2 };

  CudaStream(int index, Priority priority) : index_(index) {
    activate(index_);
    check(cudaStreamCreateWithPriority(&handle_, cudaStreamNonBlocking, priority), "create a stream");
  }
  ~CudaStream() override { cudaStreamDestroy(handle_); }

  void copy(void* destination, const void* source, int64_t bytes) override {
    const Waiting waiting(kWaitingForGpu);  // As it does, if the host's memory is not pinned.
    if (bytes > 0) check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, active()), "copy memory");
  }
  void record(Event& event) override { check(cudaEventRecord(CudaEvent::handle(event), active()), "record an event"); }
  void wait(Event& event) override {
    check(cudaStreamWaitEvent(active(), CudaEvent::handle(event), cudaEventWaitDefault), "order two streams");
  }
  void synchronize() override {
    const Waiting waiting(kWaitingForGpu);
    check(cudaStreamSynchronize(active()), "finish queued work");
    Breakdown::check();
  }
  void* native_handle() override { return active(); }

  Timestamp stamp() override {
    if (!origin_) {  // The GPU only tells the time between two events, so the first is read off the host's clock.
      (origin_ = timed_event())->synchronize();
      origin_seconds_ = host_seconds();
    }
    return [origin = origin_, origin_seconds = origin_seconds_, event = timed_event()] {
      event->synchronize();
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, CudaEvent::handle(*origin), CudaEvent::handle(*event)),
            "time an event");
      return origin_seconds + milliseconds / 1e3;
    };
  }

 private:
  std::shared_ptr<Event> timed_event() {
    auto event = std::make_shared<CudaEvent>(index_, cudaEventDefault);
    record(*event);
    return event;
  }

  cudaStream_t active() const {
    activate(index_);
    return handle_;
  }

  int index_;
  cudaStream_t handle_ = nullptr;
  std::shared_ptr<Event> origin_;
  double origin_seconds_ = 0;
};

struct DestroyGraph {
  void operator()(cudaGraph_t graph) const { cudaGraphDestroy(graph); }
};
using GraphHandle = std::unique_ptr<CUgraph_st, DestroyGraph>;

class CudaGraph final : public Graph {
 public:
  CudaGraph(CudaBackend& backend, const GraphHandle& graph, std::vector<Buffer> memory)
      : backend_(backend), memory_(std::move(memory)) {
    check(cudaGraphInstantiate(&executable_, graph.get(), cudaGraphInstantiateFlagUseNodePriority), "build a graph");
  }
  ~CudaGraph() override { cudaGraphExecDestroy(executable_); }

  void launch() override {
    Breakdown::check();
    check(cudaGraphLaunch(executable_, backend_.stream()), "launch a graph");
  }

 private:
  CudaBackend& backend_;
  std::vector<Buffer> memory_;
  cudaGraphExec_t executable_ = nullptr;
};

/// Calls an allocation function, which CUDA bars during capture unless the thread relaxes its mode.
template <class Call>
cudaError_t relaxed(int index, const Call& call) {
  activate(index);
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "relax stream capture");
  const cudaError_t status = call();
  check(cudaThreadExchangeStreamCaptureMode(&mode), "restore stream capture");
  return status;
}

Allocator::Source memory_source(std::string name, int index, cudaError_t (*allocate)(void**, size_t),
                                cudaError_t (*release)(void*)) {
  const auto acquire = [=](int64_t bytes) -> void* {
    void* block = nullptr;
    const cudaError_t status = relaxed(index, [&] { return allocate(&block, bytes); });
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // Clears it, or a library that checks after its next launch would take it for its own.
      return nullptr;
    }
    check(status, "allocate memory");
    return block;
  };
  return {std::move(name), acquire,
          [=](void* block) { check(relaxed(index, [&] { return release(block); }), "free memory"); }};
}

/// What `body` threw, if anything.
std::exception_ptr attempt(const std::function<void()>& body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) fail("CUDA failed to {}: {}", action, cudaGetErrorString(status));
}

CudaBackend::CudaBackend(int index)
    : index_(index),
      allocator_(memory_source("GPU", index, cudaMalloc, cudaFree)),
      pinned_allocator_(memory_source("pinned host", index, cudaMallocHost, cudaFreeHost)),
      compute_(std::make_unique<CudaStream>(index, CudaStream::kCompute)),
      current_(compute_.get()) {
  for (Lane& lane : lanes_)
    lane = {std::make_unique<CudaStream>(index, CudaStream::kAside), std::make_unique<CudaEvent>(index)};
  check(cudaGetDeviceProperties(&properties_, index), "describe the GPU");
  require_code_for(properties_);
}

std::string CudaBackend::hardware_id() const {
  std::string text;
  for (const char byte : properties_.uuid.bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

bool CudaBackend::supports(Precision precision) const {
  return properties_.major >= 8 || precision == Precision::kFp32 || precision == Precision::kFp16;
}

int64_t CudaBackend::spare_bytes() const {
  activate(index_);
  size_t unused = 0, total = 0;
  check(cudaMemGetInfo(&unused, &total), "measure its memory");
  return static_cast<int64_t>(unused / 16);
}

std::unique_ptr<Stream> CudaBackend::make_stream() {
  return std::make_unique<CudaStream>(index_, CudaStream::kTransfer);
}

std::unique_ptr<Event> CudaBackend::make_event() { return std::make_unique<CudaEvent>(index_); }

const KernelTraits& CudaBackend::traits_of(const void* kernel, int block_size, size_t shared_bytes) {
  if (const auto found = traits_.find(kernel); found != traits_.end()) return found->second;
  activate(index_);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block_size, shared_bytes), "size a grid");
  return traits_[kernel] = {int64_t{blocks} * multiprocessors(), may_start_early(attributes),
                            attributes.ptxVersion >= 80};
}

void CudaBackend::aside(std::function<void()> work) {
  if (current_ != compute_.get()) return work();
  Lane& lane = lanes_[next_lane_++ % lanes_.size()];
  rejoin(lane);
  compute_->record(*lane.event);
  lane.stream->wait(*lane.event);
  lane.work = std::move(work);
  current_ = lane.stream.get();
  allocator_.begin_hold(Allocator::Reason::kOtherStream);
  const std::exception_ptr failure = attempt(lane.work);
  lane.memory = allocator_.end_hold();
  current_ = compute_.get();
  if (failure) std::rethrow_exception(failure);
}

void CudaBackend::rejoin() {
  for (Lane& lane : lanes_) rejoin(lane);
}

void CudaBackend::rejoin_to(Stream& stream) {
  for (const Lane& lane : lanes_) {
    if (!lane.work) continue;
    lane.stream->record(*lane.event);
    stream.wait(*lane.event);
  }
}

void CudaBackend::rejoin(Lane& lane) {
  if (!std::exchange(lane.work, nullptr)) return;
  lane.memory.clear();
  lane.stream->record(*lane.event);
  compute_->wait(*lane.event);
}

void CudaBackend::add_bias(Elements matrix, int64_t rows, int64_t columns, Elements bias) {
  const Strided in_place{matrix, {columns, 1}};
  map(fn::Add{}, Iteration({rows, columns}, std::array{in_place, in_place, Strided{bias, {0, 1}}}));
}

std::unique_ptr<Graph> CudaBackend::capture(const std::function<void()>& body) {
  // Thread-local mode leaves other threads free to use CUDA meanwhile.
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "begin a capture");
  allocator_.begin_hold(Allocator::Reason::kCapture);
  capturing_ = true;
  const std::exception_ptr failure = attempt(body);
  capturing_ = false;
  std::vector<Buffer> memory = allocator_.end_hold();
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream(), &captured);
  const GraphHandle graph(captured);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check(status, "end a capture");
  clear_with_kernels(*this, graph.get());
  return std::make_unique<CudaGraph>(*this, graph, std::move(memory));
}

}  // namespace lockstep::kernels::cuda

namespace lockstep::kernels {

Backend& cuda_backend(int index) {
  static std::mutex mutex;
  static auto* const backends = new std::map<int, cuda::CudaBackend>;
  const std::lock_guard lock(mutex);
  return backends->try_emplace(index, index).first->second;
}

}  // namespace lockstep::kernels
