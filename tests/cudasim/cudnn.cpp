// cuDNN's backend API, for graphs of one convolution.

#include <cudnn.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "cudasim/convolution.hpp"
#include "cudasim/cudasim.hpp"
#include "cudasim/memory.hpp"
#include "cudasim/streams.hpp"
#include "cudasim/traffic.hpp"

using namespace cudasim;

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  int device;
  cudaStream_t stream = nullptr;
};

namespace {

using Name = cudnnBackendAttributeName_t;
using Type = cudnnBackendAttributeType_t;

/// The heuristic offers them in this order, as the real one puts fast before exact. Each is as bad as its notes say.
enum Engine { kNondeterministic, kUnsupported, kTensorCore, kPlain };
constexpr int64_t kWorkspaceBytes = 131;

/// Thrown inside the library's functions, and returned from them.
struct Refusal {
  cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM;
};

void require(bool condition) {
  if (!condition) throw Refusal{};
}

template <class Body>
cudnnStatus_t status_of(const Body& body) {
  try {
    body();
    return CUDNN_STATUS_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  std::map<Name, std::pair<Type, std::string>> attributes;
  bool finalized = false;
  Convolution problem{};  ///< Handed on from the operation to the plan.
  Engine engine = kPlain;

  template <class T>
  std::vector<T> all(Name name, Type type) const {
    const auto found = attributes.find(name);
    require(found != attributes.end() && found->second.first == type);
    const std::string& bytes = found->second.second;
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  template <class T>
  T one(Name name, Type type) const {
    const std::vector<T> values = all<T>(name, type);
    require(values.size() == 1);
    return values[0];
  }
  Convolution::Sizes sizes(Name name) const { return all<int64_t>(name, CUDNN_TYPE_INT64); }
  const Descriptor& part(Name name) const {
    const auto* other = static_cast<const Descriptor*>(one<void*>(name, CUDNN_TYPE_BACKEND_DESCRIPTOR));
    require(other->finalized);
    return *other;
  }
};

Descriptor& as_descriptor(void* handle) { return *static_cast<Descriptor*>(handle); }

Convolution::Operand operand_of(const Descriptor& tensor) {
  const auto type = tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE);
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16);
  using enum Array::Type;
  return {tensor.one<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64),
          tensor.one<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64),
          type == CUDNN_DATA_FLOAT  ? kFloat
          : type == CUDNN_DATA_HALF ? kHalf
                                    : kBFloat16,
          tensor.sizes(CUDNN_ATTR_TENSOR_DIMENSIONS), tensor.sizes(CUDNN_ATTR_TENSOR_STRIDES)};
}

/// The header numbers each operation's attributes in a row: alpha, beta, the convolution, w, x and y.
Convolution problem_of(const Descriptor& operation, Name alpha, Convolution::Role output) {
  const auto name = [&](int offset) { return static_cast<Name>(alpha + offset); };
  const Descriptor& window = operation.part(name(2));
  require(window.one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE) == CUDNN_DATA_FLOAT);
  Convolution problem{
      {operand_of(operation.part(name(4))), operand_of(operation.part(name(3))), operand_of(operation.part(name(5)))},
      output,
      window.sizes(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
      window.sizes(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
      window.sizes(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
      window.sizes(CUDNN_ATTR_CONVOLUTION_DILATIONS),
      window.one<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE) != CUDNN_CROSS_CORRELATION,
      operation.one<float>(alpha, CUDNN_TYPE_FLOAT),
      operation.one<float>(name(1), CUDNN_TYPE_FLOAT)};
  require(problem.is_valid() && window.sizes(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS)[0] == std::ssize(problem.stride));
  return problem;
}

void finalize(Descriptor& self) {
  const auto inherit = [&](Name name) {
    self.problem = self.part(name).problem;
    self.engine = self.part(name).engine;
  };
  switch (self.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      self.problem = problem_of(self, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, Convolution::kY);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      self.problem = problem_of(self, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, Convolution::kX);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      self.problem = problem_of(self, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, Convolution::kW);
      break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      inherit(CUDNN_ATTR_OPERATIONGRAPH_OPS);
      break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      inherit(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
      break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      inherit(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
      if (self.engine == kUnsupported) throw Refusal{CUDNN_STATUS_NOT_SUPPORTED};
      break;
    default:
      break;
  }
  self.finalized = true;
}

/// Mode A has all the engines but the plain one, which only the fallback offers.
int64_t list_engines(const Descriptor& heuristic, int64_t room, void** configurations) {
  const bool fallback =
      heuristic.one<int>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
  const int64_t count = fallback ? 1 : kPlain;
  for (int64_t i = 0; i < std::min(count, room); ++i) {
    Descriptor& configuration = as_descriptor(configurations[i]);
    require(configuration.kind == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    configuration = {configuration.kind, {}, true, heuristic.problem, fallback ? kPlain : static_cast<Engine>(i)};
  }
  return count;
}

int64_t read(const Descriptor& self, Name name, Type type, int64_t room, void* out) {
  require(self.finalized);
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) return list_engines(self, room, static_cast<void**>(out));
  require(room >= 1);
  if (name == CUDNN_ATTR_ENGINECFG_ENGINE && type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
    as_descriptor(*static_cast<void**>(out)) = {CUDNN_BACKEND_ENGINE_DESCRIPTOR, {}, true, self.problem, self.engine};
    return 1;
  }
  if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE && type == CUDNN_TYPE_NUMERICAL_NOTE) {
    *static_cast<cudnnBackendNumericalNote_t*>(out) =
        self.engine == kTensorCore ? CUDNN_NUMERICAL_NOTE_TENSOR_CORE : CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    return self.engine == kTensorCore || self.engine == kNondeterministic ? 1 : 0;
  }
  require(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && type == CUDNN_TYPE_INT64);
  *static_cast<int64_t*>(out) = kWorkspaceBytes;
  return 1;
}

void execute(const cudnnContext& context, const Descriptor& plan, const Descriptor& pack) {
  require(plan.finalized && pack.finalized && context.device == current_device());
  const auto uids = pack.sizes(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  void* workspace = pack.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR);
  require_device_memory(workspace, kWorkspaceBytes, 16, "cuDNN's workspace");
  std::array<Array, 3> arrays{};
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Convolution::Operand& operand = plan.problem.operands[i];
    const size_t which = std::find(uids.begin(), uids.end(), operand.uid) - uids.begin();
    require(which < uids.size() && uids.size() == pointers.size());
    arrays[i] = {pointers[which], operand.type, plan.engine == kTensorCore};
    require_device_memory(arrays[i].data, operand.extent() * arrays[i].element_bytes(), operand.alignment, "a tensor");
  }
  clear_counter(context.stream, workspace);
  const auto work = [=, problem = plan.problem, engine = plan.engine]() mutable {
    use_counter(workspace);
    std::memset(workspace, 0xff, kWorkspaceBytes);
    if (engine == kNondeterministic) problem.alpha *= std::uniform_real_distribution(0.99F, 1.01F)(cudasim::random());
    if (!Traffic::is_counted()) return problem.compute(arrays);
    const Array& result = arrays[problem.output];
    std::memset(result.data, 0, problem.operands[problem.output].extent() * result.element_bytes());
  };
  if (launch_work(context.stream, work) != cudaSuccess) throw Refusal{CUDNN_STATUS_EXECUTION_FAILED};
}

size_t bytes_of(Type type) {
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR ||
                    type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return wide ? 8 : 4;
}

}  // namespace

// NOLINTBEGIN(readability-*): the library's header names these and their parameters.
size_t cudnnGetVersion() { return CUDNN_VERSION; }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_BAD_PARAM ? "bad parameter" : "not supported, or failed";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const auto guard = lock();
  if (refuse_during_capture() != cudaSuccess) return CUDNN_STATUS_NOT_INITIALIZED;
  *handle = new cudnnContext{current_device()};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return status_of([&] { delete handle; });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return status_of([&] { handle->stream = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t* handle) {
  return status_of([&] { *handle = new Descriptor{kind}; });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return status_of([&] { delete &as_descriptor(handle); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, Name name, Type type, int64_t count,
                                       const void* values) {
  return status_of([&] {
    require(!as_descriptor(handle).finalized && count > 0);
    as_descriptor(handle).attributes[name] = {type,
                                              std::string(static_cast<const char*>(values), count * bytes_of(type))};
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  return status_of([&] { finalize(as_descriptor(handle)); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle, Name name, Type type, int64_t room,
                                       int64_t* count, void* values) {
  return status_of([&] { *count = read(as_descriptor(handle), name, type, room, values); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  const auto guard = lock();
  return status_of([&] { execute(*handle, as_descriptor(plan), as_descriptor(pack)); });
}
// NOLINTEND(readability-*)
