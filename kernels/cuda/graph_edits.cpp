#include "lockstep/kernels/cuda/graph_edits.hpp"

#include <span>
#include <vector>

namespace lockstep::kernels::cuda {

#if CUDART_VERSION >= 13000

namespace {

using Nodes = std::vector<cudaGraphNode_t>;

/// From `ask(nodes, count)`, which gives only their number if it has no array.
template <class Ask>
Nodes list_nodes(const Ask& ask) {
  size_t count = 0;
  check(ask(nullptr, &count), "list a graph's nodes");
  Nodes nodes(count);
  if (count > 0) check(ask(nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

/// The bytes that a node sets to zero, if it does and they are few.
std::span<std::byte> cleared_by(cudaGraphNode_t node) {
  constexpr size_t kFewBytes = 1 << 16;
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(node, &type), "describe a graph's node");
  if (type != cudaGraphNodeTypeMemset) return {};
  cudaMemsetParams fill{};
  check(cudaGraphMemsetNodeGetParams(node, &fill), "describe a graph's node");
  const size_t bytes = fill.width * fill.elementSize;
  return {static_cast<std::byte*>(fill.dst), fill.value == 0 && fill.height == 1 && bytes <= kFewBytes ? bytes : 0};
}

/// Captures the kernel into the graph, so that it may start early as any other.
cudaGraphNode_t add_clearing(CudaBackend& backend, cudaGraph_t graph, const Nodes& before, std::span<std::byte> bytes) {
  check(cudaStreamBeginCaptureToGraph(backend.stream(), graph, before.data(), nullptr, before.size(),
                                      cudaStreamCaptureModeThreadLocal),
        "resume a capture");
  backend.map(fn::FillInteger{0},
              Iteration({std::ssize(bytes)}, std::array{Strided{{bytes.data(), DType::kUInt8}, {1}}}));
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t* latest = nullptr;
  size_t count = 0;
  check(cudaStreamGetCaptureInfo(backend.stream(), &status, nullptr, nullptr, &latest, nullptr, &count),
        "find a captured kernel");
  cudaGraphNode_t kernel = *latest;
  check(cudaStreamEndCapture(backend.stream(), &graph), "end a capture");
  return kernel;
}

}  // namespace

void clear_with_kernels(CudaBackend& backend, cudaGraph_t graph) {
  for (cudaGraphNode_t node :
       list_nodes([&](auto nodes, size_t*count) { return cudaGraphGetNodes(graph, nodes, count); })) {
    const std::span<std::byte> bytes = cleared_by(node);
    if (bytes.empty()) continue;
    const Nodes before = list_nodes(
        [&](auto nodes, size_t* count) { return cudaGraphNodeGetDependencies(node, nodes, nullptr, count); });
    const Nodes after = list_nodes(
        [&](auto nodes, size_t* count) { return cudaGraphNodeGetDependentNodes(node, nodes, nullptr, count); });
    cudaGraphNode_t kernel = add_clearing(backend, graph, before, bytes);
    for (cudaGraphNode_t next : after)
      check(cudaGraphAddDependencies(graph, &kernel, &next, nullptr, 1), "join two nodes");
    check(cudaGraphDestroyNode(node), "remove a memset");
  }
}

#else

void clear_with_kernels(CudaBackend& /*backend*/, cudaGraph_t /*graph*/) {}

#endif

}  // namespace lockstep::kernels::cuda
