// D = alpha op(A) op(B) + beta C + bias, on column-major matrices, with one bias for each row of D.

#include <cublasLt.h>

#include <array>
#include <cstring>

#include "cudasim/cudasim.hpp"
#include "cudasim/elements.hpp"
#include "cudasim/memory.hpp"
#include "cudasim/streams.hpp"
#include "cudasim/traffic.hpp"

using namespace cudasim;

namespace {

constexpr size_t kWorkspaceBytes = 1024;
constexpr int32_t kMostBatch = 65'535;  // The real library takes more for some shapes only.

struct Operation {
  bool tf32 = false;
  int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
};

struct Layout {
  Array::Type type;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  int64_t extent() const { return (batch - 1) * batch_stride + (columns - 1) * leading + rows; }
  int64_t rows_of(int32_t op) const { return op == CUBLAS_OP_N ? rows : columns; }
  int64_t columns_of(int32_t op) const { return op == CUBLAS_OP_N ? columns : rows; }
  int64_t index(int64_t matrix, int64_t row, int64_t column, int32_t op = CUBLAS_OP_N) const {
    return matrix * batch_stride + (op == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
};

/// An algorithm is as much as the preference that it was chosen under.
struct Preference {
  uint64_t workspace = 0;
  uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<uint32_t, 4> alignments = {256, 256, 256, 256};
};
static_assert(sizeof(Preference) <= sizeof(cublasLtMatmulAlgo_t));

template <class T, class Handle>
T& as(Handle handle) {
  return *reinterpret_cast<T*>(handle);
}

template <class Handle, class T>
cublasStatus_t create(Handle* handle, const T& value) {
  *handle = reinterpret_cast<Handle>(new T(value));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T, class Handle>
cublasStatus_t destroy(Handle handle) {
  delete &as<T>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t assign(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct Product {
  Operation op;
  Layout a, b, c, d;

  Product(cublasLtMatmulDesc_t operation, const std::array<cublasLtMatrixLayout_t, 4>& layouts)
      : op(as<Operation>(operation)),
        a(as<Layout>(layouts[0])),
        b(as<Layout>(layouts[1])),
        c(as<Layout>(layouts[2])),
        d(as<Layout>(layouts[3])) {}

  bool is_valid() const {
    for (const Layout& each : {a, b, c, d}) {
      if (each.rows < 1 || each.columns < 1 || each.leading < each.rows || each.batch != d.batch) return false;
    }
    const bool types_go_together =
        a.type == b.type && c.type == d.type && (d.type == a.type || d.type == Array::Type::kFloat);
    return types_go_together && (!op.tf32 || a.type == Array::Type::kFloat) && a.rows_of(op.transpose_a) == d.rows &&
           a.columns_of(op.transpose_a) == b.rows_of(op.transpose_b) && b.columns_of(op.transpose_b) == d.columns &&
           c.rows == d.rows && c.columns == d.columns &&
           (op.epilogue == CUBLASLT_EPILOGUE_DEFAULT || (op.epilogue == CUBLASLT_EPILOGUE_BIAS && d.rows > 1));
  }

  void compute(float alpha, float beta, const std::array<Array, 4>& arrays) const {
    for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
      for (int64_t column = 0; column < d.columns; ++column) {
        for (int64_t row = 0; row < d.rows; ++row) {
          double sum = 0;
          for (int64_t k = 0; k < a.columns_of(op.transpose_a); ++k) {
            sum += double{arrays[0].get(a.index(matrix, row, k, op.transpose_a))} *
                   arrays[1].get(b.index(matrix, k, column, op.transpose_b));
          }
          sum *= alpha;
          if (beta != 0) sum += beta * arrays[2].get(c.index(matrix, row, column));
          if (op.epilogue == CUBLASLT_EPILOGUE_BIAS) sum += Array{op.bias, d.type}.get(row);
          arrays[3].set(d.index(matrix, row, column), sum);
        }
      }
    }
  }
};

}  // namespace

// NOLINTBEGIN(readability-*): the library's header names these and their parameters.
size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "invalid value" : "not supported";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const auto guard = lock();
  return refuse_during_capture() == cudaSuccess ? create(handle, current_device()) : CUBLAS_STATUS_NOT_INITIALIZED;
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<int>(handle); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  if ((compute != CUBLAS_COMPUTE_32F && !tf32) || scale != CUDA_R_32F) return CUBLAS_STATUS_NOT_SUPPORTED;
  return create(handle, Operation{tf32});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy<Operation>(handle); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  Operation& op = as<Operation>(handle);
  if (name == CUBLASLT_MATMUL_DESC_TRANSA) return assign(op.transpose_a, value, bytes);
  if (name == CUBLASLT_MATMUL_DESC_TRANSB) return assign(op.transpose_b, value, bytes);
  if (name == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(op.epilogue, value, bytes);
  if (name == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return assign(op.bias, value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  if (type != CUDA_R_32F && type != CUDA_R_16F && type != CUDA_R_16BF) return CUBLAS_STATUS_NOT_SUPPORTED;
  using enum Array::Type;
  return create(handle, Layout{type == CUDA_R_32F   ? kFloat
                               : type == CUDA_R_16F ? kHalf
                                                    : kBFloat16,
                               static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) { return destroy<Layout>(handle); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle, cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  Layout& layout = as<Layout>(handle);
  if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(layout.batch, value, bytes);
  if (name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) return assign(layout.batch_stride, value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  return create(handle, Preference{});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preference>(handle);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t bytes) {
  Preference& preference = as<Preference>(handle);
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(preference.workspace, value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return assign(preference.reduction_schemes, value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES) return assign(preference.alignments[0], value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES) return assign(preference.alignments[1], value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES) return assign(preference.alignments[2], value, bytes);
  if (name == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES) return assign(preference.alignments[3], value, bytes);
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*library*/, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int /*most*/,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
  if (!Product(operation, {a, b, c, d}).is_valid()) return CUBLAS_STATUS_INVALID_VALUE;
  if (as<Layout>(d).batch > kMostBatch) return CUBLAS_STATUS_NOT_SUPPORTED;
  Preference algorithm = as<Preference>(preference);
  algorithm.workspace = algorithm.workspace >= kWorkspaceBytes ? kWorkspaceBytes : 0;
  results[0] = {.workspaceSize = algorithm.workspace};
  std::memcpy(&results[0].algo, &algorithm, sizeof algorithm);
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t library, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
                              cublasLtMatrixLayout_t b, const void* beta, const void* c_data, cublasLtMatrixLayout_t c,
                              void* d_data, cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t* algo, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const auto guard = lock();
  const Product product(operation, {a, b, c, d});
  const Preference algorithm = as<const Preference>(algo);
  if (!product.is_valid() || workspace_bytes < algorithm.workspace || as<int>(library) != current_device()) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const std::array<Array, 4> arrays = {Array{const_cast<void*>(a_data), product.a.type, product.op.tf32},
                                       Array{const_cast<void*>(b_data), product.b.type, product.op.tf32},
                                       Array{const_cast<void*>(c_data), product.c.type}, Array{d_data, product.d.type}};
  const std::array layouts = {product.a, product.b, product.c, product.d};
  for (size_t i = 0; i < arrays.size(); ++i) {
    require_device_memory(arrays[i].data, layouts[i].extent() * arrays[i].element_bytes(), algorithm.alignments[i],
                          "a matrix");
  }
  if (product.op.epilogue == CUBLASLT_EPILOGUE_BIAS) {
    require_device_memory(product.op.bias, product.d.rows * arrays[3].element_bytes(), algorithm.alignments[3],
                          "a bias");
  }
  if (algorithm.workspace > 0) require_device_memory(workspace, workspace_bytes, 256, "cuBLASLt's workspace");
  const auto work = [=, scale = as<const float>(alpha), keep = as<const float>(beta)] {
    if (algorithm.workspace > 0) std::memset(workspace, 0xff, algorithm.workspace);
    if (!Traffic::is_counted()) return product.compute(scale, keep, arrays);
    std::memset(arrays[3].data, 0, product.d.extent() * arrays[3].element_bytes());
  };
  return launch_work(stream, work) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
// NOLINTEND(readability-*)
