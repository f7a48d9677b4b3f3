#include <cublasLt.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "lockstep/kernels/cuda/tuning.hpp"
#include "lockstep/kernels/error.hpp"

// cuBLASLt is used column-major, since its bias epilogue fails in row order. A row-major matrix read column-major
// is its transpose, so out = a b is computed as out' = b' a': the library's A is our b, and its B is our a.
namespace lockstep::kernels::cuda {
namespace {

constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;  // What NVIDIA advises for Hopper.
/// Many kernels lay the batch along a grid's z, which ends at 65,535. A round number keeps each part aligned.
constexpr int64_t kMostBatch = 65'280;

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLASLt failed to {}: {}", action, cublasLtGetStatusString(status));
}

/// Owns a cuBLASLt object, and sets its attributes.
template <class Handle, auto Create, auto Destroy, auto Set = nullptr>
class Owned {
 public:
  template <class... Arguments>
  explicit Owned(Arguments... arguments) {
    check(Create(&handle_, arguments...), "start");
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Destroy(handle_); }

  Handle get() const { return handle_; }
  template <class Attribute, class Value>
  void set(Attribute attribute, const Value& value) {
    check(Set(handle_, attribute, &value, sizeof value), "describe a product");
  }

 private:
  Handle handle_ = nullptr;
};

using Library = Owned<cublasLtHandle_t, cublasLtCreate, cublasLtDestroy>;
using Operation =
    Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy, cublasLtMatmulDescSetAttribute>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy,
                         cublasLtMatmulPreferenceSetAttribute>;

cudaDataType_t data_type(DType dtype) {
  if (dtype == DType::kBFloat16) return CUDA_R_16BF;
  return dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_32F;
}

struct Arrays {
  Elements a, b, bias, out;
};

/// Our (rows, columns) operand, as the column-major matrix that lies in the same memory.
class Layout : public Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy,
                            cublasLtMatrixLayoutSetAttribute> {
 public:
  Layout(const Matmul& problem, DType dtype, const MatrixLayout& ours, int64_t rows, int64_t columns)
      : Owned(data_type(dtype), ours.transposed ? rows : columns, ours.transposed ? columns : rows, ours.row_stride) {
    if (problem.batch == 1) return;
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(problem.batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, ours.batch_stride);
  }
};

class Plan {
 public:
  Plan(CudaBackend& backend, const Library& library, const Matmul& problem, const Arrays& arrays, int alignment)
      : backend_(backend),
        library_(library),
        operation_(problem.precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                   CUDA_R_32F),
        a_(problem, arrays.a.dtype, problem.a, problem.m, problem.k),
        b_(problem, arrays.b.dtype, problem.b, problem.k, problem.n),
        out_(problem, arrays.out.dtype, problem.out, problem.m, problem.n),
        alpha_(problem.scale),
        beta_(problem.accumulates ? 1 : 0) {
    operation_.set(CUBLASLT_MATMUL_DESC_TRANSA, problem.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    operation_.set(CUBLASLT_MATMUL_DESC_TRANSB, problem.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (arrays.bias) {
      operation_.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      operation_.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, arrays.bias.data);
    }
    const bool tunes = backend.autotunes() && !problem.accumulates;  // Each trial would add to the output.
    const std::vector<Algorithm> algorithms = suggest(arrays.out.dtype, alignment, tunes ? kMostAlgorithms : 1);
    if (algorithms.empty()) {
      fail("cuBLASLt has no algorithm for a {} product of ({}, {}) and ({}, {})", name_of(problem.precision), problem.m,
           problem.k, problem.k, problem.n);
    }
    choice_ = algorithms[fastest(backend, algorithms.size(), [&](size_t i) { execute(algorithms[i], arrays); })];
  }

  void execute(const Arrays& arrays) { execute(choice_, arrays); }

 private:
  using Algorithm = cublasLtMatmulHeuristicResult_t;
  static constexpr int kMostAlgorithms = 8;

  std::vector<Algorithm> suggest(DType output, int alignment, int most) const {
    Preference preference;
    preference.set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    if (output != DType::kFloat32) {  // The parts of a split product are to be summed in fp32.
      preference.set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      preference.set(operand, static_cast<uint32_t>(alignment));
    }
    std::vector<Algorithm> algorithms(most);
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(library_.get(), operation_.get(), b_.get(), a_.get(), out_.get(), out_.get(),
                                         preference.get(), most, algorithms.data(), &found),
          "choose an algorithm");
    algorithms.resize(found);
    return algorithms;
  }

  void execute(const Algorithm& algorithm, const Arrays& arrays) {
    if (arrays.bias) operation_.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, arrays.bias.data);
    const Buffer workspace = backend_.allocator().allocate(static_cast<int64_t>(algorithm.workspaceSize));
    check(cublasLtMatmul(library_.get(), operation_.get(), &alpha_, arrays.b.data, b_.get(), arrays.a.data, a_.get(),
                         &beta_, arrays.out.data, out_.get(), arrays.out.data, out_.get(), &algorithm.algo,
                         workspace.get(), algorithm.workspaceSize, backend_.stream()),
          "multiply");
  }

  CudaBackend& backend_;
  const Library& library_;
  Operation operation_;
  Layout a_, b_, out_;
  float alpha_, beta_;
  Algorithm choice_{};
};

}  // namespace

class Products {
 public:
  void run(CudaBackend& backend, const Matmul& problem, const Arrays& arrays) {
    const int alignment = common_alignment({arrays.a, arrays.b, arrays.bias, arrays.out}, kAlignment);
    const Key key{problem, arrays.out.dtype, static_cast<bool>(arrays.bias), alignment, backend.autotunes()};
    if (plans_.size() >= kMostPlans) plans_.clear();
    plans_.try_emplace(key, backend, library_, problem, arrays, alignment).first->second.execute(arrays);
  }

 private:
  using Key = std::tuple<Matmul, DType, bool, int, bool>;
  static constexpr size_t kMostPlans = 4096;  // Batches that vary in size would add plans for ever.
  Library library_;
  std::map<Key, Plan> plans_;
};

void CudaBackend::matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) {
  stream();  // The library binds to the current GPU.
  if (!products_) products_ = std::make_shared<Products>();
  // Some versions refuse the bias epilogue for a vector, or fault if the bias is not aligned.
  const bool in_epilogue = std::min({problem.m, problem.n, problem.k}) > 1 && common_alignment({bias}, 16) == 16;
  for (int64_t group = 0; group < problem.groups; ++group) {
    for (int64_t first = 0; first < problem.batch; first += kMostBatch) {
      Matmul part = problem;
      part.batch = std::min(kMostBatch, problem.batch - first);
      const auto start = [&](const MatrixLayout& of) { return group * of.group_stride + first * of.batch_stride; };
      products_->run(*this, part,
                     {a + start(part.a), b + start(part.b), in_epilogue ? bias : Elements{}, out + start(part.out)});
    }
  }
  if (bias && !in_epilogue) add_bias(out, problem.groups * problem.batch * problem.m, problem.n, bias);
}

}  // namespace lockstep::kernels::cuda
