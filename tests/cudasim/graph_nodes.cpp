// Looking into a captured graph, and changing it.

#include <algorithm>

#include "cudasim/streams.hpp"

using namespace cudasim;

std::shared_ptr<Task> cudasim::task_of(cudaGraphNode_t node) {
  const auto* task = reinterpret_cast<Task*>(node);
  return *std::ranges::find_if(task->graph->tasks, [&](const auto& each) { return each.get() == task; });
}

#if CUDART_VERSION >= 13000

namespace {

cudaError_t list(const Tasks& tasks, cudaGraphNode_t* nodes, size_t* count) {
  if (nodes != nullptr && *count != tasks.size()) return cudaErrorInvalidValue;
  *count = tasks.size();
  for (size_t i = 0; nodes != nullptr && i < tasks.size(); ++i)
    nodes[i] = reinterpret_cast<cudaGraphNode_t>(tasks[i].get());
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-*): CUDA's headers name these and their parameters.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return list(graph->tasks, nodes, count);
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* /*edges*/,
                                         size_t* count) {
  return list(task_of(node)->after, nodes, count);
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes, cudaGraphEdgeData* /*edges*/,
                                           size_t* count) {
  const auto task = task_of(node);
  Tasks later = task->graph->tasks;
  std::erase_if(later, [&](const auto& each) { return std::ranges::count(each->after, task) == 0; });
  return list(later, nodes, count);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  *type = task_of(node)->cleared.empty() ? cudaGraphNodeTypeKernel : cudaGraphNodeTypeMemset;
  return cudaSuccess;
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* parameters) {
  const std::span<std::byte> bytes = task_of(node)->cleared;
  *parameters = {.dst = bytes.data(), .elementSize = 4, .width = bytes.size() / 4, .height = 1};
  return bytes.empty() ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* /*id*/,
                                     cudaGraph_t* /*graph*/, const cudaGraphNode_t** latest,
                                     const cudaGraphEdgeData** /*edges*/, size_t* count) {
  thread_local std::vector<cudaGraphNode_t> nodes;
  nodes.resize(*count = stream->frontier.tasks.size());
  *status = is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  *latest = nodes.data();
  return list(stream->frontier.tasks, nodes.data(), count);
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t /*graph*/, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* /*edges*/, size_t count) {
  for (size_t i = 0; i < count; ++i) task_of(to[i])->after.push_back(task_of(from[i]));
  return cudaSuccess;
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  const auto task = task_of(node);
  std::erase(task->graph->tasks, task);
  for (const auto& each : task->graph->tasks) std::erase(each->after, task);
  return cudaSuccess;
}
// NOLINTEND(readability-*)

#endif
