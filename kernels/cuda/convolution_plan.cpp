#include "lockstep/kernels/cuda/convolution_plan.hpp"

#include <algorithm>

// cuDNN 9 marks the attributes that take a handle as deprecated, but its early versions have nothing else.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace lockstep::kernels::cuda {
namespace {

// Only from 9.8 on can cuDNN plan for a GPU that is not there. Earlier versions refuse a description of one.
#if CUDNN_VERSION >= 90800
constexpr auto kHeuristicsCard = CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, kPlansCard = CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP;
#else
constexpr auto kHeuristicsCard = CudnnDescriptor::Name{}, kPlansCard = CudnnDescriptor::Name{};
#endif

constexpr std::array<int64_t, 3> kUids = {'x', 'w', 'y'};

/// Each pass has its own names for the same attributes.
struct PassNames {
  const char* text;
  cudnnBackendDescriptorType_t operation;
  CudnnDescriptor::Name x, w, y, convolution, alpha, beta;
};

constexpr PassNames kPasses[] = {
    {"forward pass", CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {"input gradient", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {"weight gradient", CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

const PassNames& names_of(const Convolution& problem) { return kPasses[static_cast<int>(problem.pass)]; }

/// One field of each spatial axis. A 1-D convolution is done as 2-D, with a height of one.
Dims along(const Convolution& problem, int64_t WindowAxis::*field) {
  return problem.window.last(std::max(problem.window.rank, 2), field);
}

/// Leaves room for padded copies of the activations, which the tensor cores need if the channels are odd.
int64_t workspace_limit(const Convolution& problem) {
  const int64_t values = problem.in_channels * along(problem, &WindowAxis::input).product() +
                         problem.out_channels * along(problem, &WindowAxis::output).product();
  return (int64_t{1} << 30) + 2 * problem.batch * values * size_of(storage_type(problem.precision));
}

cudnnDataType_t data_type(Precision precision) {
  if (precision == Precision::kBf16) return CUDNN_DATA_BFLOAT16;
  return precision == Precision::kFp16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

/// Dimensions are always given as N, C, spatial; the strides say that channels come last.
CudnnDescriptor describe_tensor(int64_t uid, int64_t outer, int64_t channels, const Dims& spatial, Precision precision,
                                int alignment) {
  const Dims shape = Dims{outer, channels}.joined(spatial);
  Dims strides = Dims::filled(shape.size(), 1);
  strides[0] = channels;
  for (int axis = shape.size() - 1; axis >= 2; --axis) {
    strides[axis] = strides[0];
    strides[0] *= shape[axis];
  }
  return CudnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, uid)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(precision))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
      .finalize("describe a tensor");
}

/// The operation comes last, after the descriptors that it refers to.
std::vector<CudnnDescriptor> describe_operation(const Convolution& problem, int alignment) {
  const auto tensor = [&](int64_t uid, int64_t outer, int64_t channels, int64_t WindowAxis::*extent) {
    return describe_tensor(uid, outer, channels, along(problem, extent), problem.precision, alignment);
  };
  const CudnnDescriptor x = tensor(kUids[0], problem.batch, problem.in_channels, &WindowAxis::input);
  const CudnnDescriptor w =
      tensor(kUids[1], problem.out_channels, problem.in_channels / problem.groups, &WindowAxis::kernel);
  const CudnnDescriptor y = tensor(kUids[2], problem.batch, problem.out_channels, &WindowAxis::output);
  const Dims padding = along(problem, &WindowAxis::padding);
  const CudnnDescriptor convolution =
      CudnnDescriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, padding.size())
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding)
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding)
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, along(problem, &WindowAxis::stride))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, along(problem, &WindowAxis::dilation))
          .finalize("describe a convolution");
  const PassNames& names = names_of(problem);
  const CudnnDescriptor operation = CudnnDescriptor(names.operation)
                                        .set(names.x, x)
                                        .set(names.w, w)
                                        .set(names.y, y)
                                        .set(names.convolution, convolution)
                                        .set(names.alpha, CUDNN_TYPE_FLOAT, 1.F)
                                        .set(names.beta, CUDNN_TYPE_FLOAT, 0.F)
                                        .finalize("describe an operation");
  return {x, w, y, convolution, operation};
}

/// Engine configurations, best first. There are none if the heuristic declines the graph.
std::vector<CudnnDescriptor> suggest(const ConvolutionPlan::Target& target, const CudnnDescriptor& graph,
                                     cudnnBackendHeurMode_t mode) {
  CudnnDescriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (const auto* absent = std::get_if<CudnnDescriptor>(&target)) heuristic.set(kHeuristicsCard, *absent);
  int64_t count = 0;
  if (!heuristic.try_finalize() ||
      cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
                               nullptr) != CUDNN_STATUS_SUCCESS ||
      count == 0) {
    return {};
  }
  std::vector<CudnnDescriptor> configurations;
  std::vector<cudnnBackendDescriptor_t> handles(count);
  for (auto& handle : handles) handle = configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  const auto filled = heuristic.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::span(handles));
  configurations.erase(configurations.begin() + std::ssize(filled), configurations.end());
  return configurations;
}

bool keeps_promises(const CudnnDescriptor& configuration, Precision precision, bool only_deterministic) {
  const CudnnDescriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.get();
  configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::span(&handle, 1));
  std::vector<cudnnBackendNumericalNote_t> room(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto notes = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::span(room));
  return std::none_of(notes.begin(), notes.end(), [&](cudnnBackendNumericalNote_t note) {
    return (note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && only_deterministic) ||
           note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && precision == Precision::kFp32);  // That would be TF32.
  });
}

}  // namespace

ConvolutionPlan ConvolutionPlan::deterministic(const Target& target, const Convolution& problem, int alignment) {
  return search(target, problem, alignment, true, 1)[0];
}

std::vector<ConvolutionPlan> ConvolutionPlan::candidates(const Target& target, const Convolution& problem,
                                                         int alignment) {
  constexpr size_t kMost = 10;
  return search(target, problem, alignment, false, kMost);
}

std::vector<ConvolutionPlan> ConvolutionPlan::search(const Target& target, const Convolution& problem, int alignment,
                                                     bool only_deterministic, size_t most) {
  std::vector<CudnnDescriptor> parts = describe_operation(problem, alignment);
  CudnnDescriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target)) {
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle);
  }
  parts.push_back(graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, parts.back()).finalize("build an operation graph"));

  std::vector<ConvolutionPlan> plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const CudnnDescriptor& configuration : suggest(target, graph, mode)) {
      if (!keeps_promises(configuration, problem.precision, only_deterministic)) continue;
      ConvolutionPlan plan;
      plan.parts_ = parts;
      if (plan.adopt(target, configuration) && plan.workspace_bytes_ <= workspace_limit(problem)) plans.push_back(plan);
      if (plans.size() == most) return plans;
    }
  }
  if (!plans.empty()) return plans;
  fail("cuDNN has no {}{} plan for the {} of a convolution of {} with kernel {} to {} channels{}",
       only_deterministic ? "deterministic " : "", name_of(problem.precision), names_of(problem).text,
       Dims{problem.batch, problem.in_channels}.joined(along(problem, &WindowAxis::input)).str(),
       along(problem, &WindowAxis::kernel).str(), problem.out_channels,
       problem.groups > 1 ? fmt::format(" in {} groups", problem.groups) : "");
}

bool ConvolutionPlan::adopt(const Target& target, const CudnnDescriptor& configuration) {
  parts_.push_back(configuration);
  plan_.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target)) {
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, *handle);
  } else {
    plan_.set(kPlansCard, std::get<CudnnDescriptor>(target));
  }
  if (!plan_.try_finalize()) return false;
  plan_.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::span(&workspace_bytes_, 1));
  return true;
}

void ConvolutionPlan::execute(cudnnHandle_t handle, void* x, void* w, void* y, void* workspace) const {
  const std::array<void*, kUids.size()> pointers = {x, w, y};
  const CudnnDescriptor arguments =
      CudnnDescriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set_array(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kUids.size(), kUids.data())
          .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(), pointers.data())
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .finalize("bind a convolution's arrays");
  check(cudnnBackendExecute(handle, plan_.get(), arguments.get()), "run a convolution");
}

}  // namespace lockstep::kernels::cuda
