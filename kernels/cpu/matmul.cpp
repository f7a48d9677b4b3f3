#include <algorithm>
#include <atomic>
#include <map>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/onednn.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/cpu/signal_shield.hpp"
#include "lockstep/kernels/device.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::kernels::cpu {
namespace {

using dnnl::memory;

struct Operands {
  Elements a, b, bias, out;
};

void multiply_fp32(const Matmul& problem, const Operands& all) {
  const int64_t m = problem.m, n = problem.n, k = problem.k, count = problem.groups * problem.batch;
  std::atomic<dnnl_status_t> status = dnnl_success;
  const auto multiply = [&](int64_t index) {
    const Division at = divide(index, problem.batch);
    const auto matrix = [&](Elements array, const MatrixLayout& layout) {
      return array.as<float>() + at.quotient * layout.group_stride + at.remainder * layout.batch_stride;
    };
    float* product = matrix(all.out, problem.out);
    if (all.bias) {
      for (int64_t row = 0; row < m; ++row) std::copy_n(all.bias.as<float>(), n, product + row * n);
    }
    const dnnl_status_t own =
        dnnl_sgemm(problem.a.transposed ? 'T' : 'N', problem.b.transposed ? 'T' : 'N', m, n, k, problem.scale,
                   matrix(all.a, problem.a), problem.a.row_stride, matrix(all.b, problem.b), problem.b.row_stride,
                   all.bias || problem.accumulates ? 1.F : 0.F, product, problem.out.row_stride);
    if (own != dnnl_success) status = own;
  };

  constexpr int64_t kMostForOneThread = 1 << 27;
  if (m * n * k <= kMostForOneThread) {
    parallel_for(count, multiply);  // Among our threads, oneDNN starts none of its own.
  } else {
    for (int64_t index = 0; index < count; ++index) multiply(index);
  }
  dnnl::error::wrap_c_api(status, "it could not multiply");
}

/// One of a batch's products. oneDNN has bf16 only in its primitives.
class Bf16Product {
 public:
  Bf16Product(const Matmul& problem, const Operands& all) {
    const auto matrix = [](int64_t rows, int64_t columns, Elements array, const MatrixLayout& layout) {
      const memory::dims strides =
          layout.transposed ? memory::dims{1, layout.row_stride} : memory::dims{layout.row_stride, 1};
      return memory::desc({rows, columns}, to_dnnl(array.dtype), strides);
    };
    a_ = matrix(problem.m, problem.k, all.a, problem.a);
    b_ = matrix(problem.k, problem.n, all.b, problem.b);
    out_ = matrix(problem.m, problem.n, all.out, problem.out);
    if (all.bias) bias_ = matrix(1, problem.n, all.bias, {false, problem.n});
    dnnl::primitive_attr attributes;
    dnnl::post_ops after;
#if DNNL_VERSION_MAJOR >= 3
    if (problem.scale != 1) after.append_eltwise(dnnl::algorithm::eltwise_linear, problem.scale, 0);
#else
    if (problem.scale != 1) attributes.set_output_scales(0, {problem.scale});
#endif
    if (problem.accumulates) after.append_sum();
    attributes.set_post_ops(after);
    const auto description = describe<dnnl::matmul>(std::tuple(a_, b_, bias_, out_), attributes,
                                                    [](std::string_view /*name*/) { return true; });
    primitive_ = dnnl::matmul(description);
    scratch_ = description.scratchpad_desc();
  }

  void multiply_all(const Matmul& problem, const Operands& all, Allocator& allocator) const {
    const Buffer scratch = allocator.allocate(static_cast<int64_t>(scratch_.get_size()));
    dnnl::stream stream(engine());
    const memory a(a_, engine(), nullptr), b(b_, engine(), nullptr), out(out_, engine(), nullptr);
    std::unordered_map<int, memory> arguments = {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, out}};
    arguments[DNNL_ARG_SCRATCHPAD] = {scratch_, engine(), scratch.get()};
    if (all.bias) arguments[DNNL_ARG_BIAS] = {bias_, engine(), all.bias.data};
    for (int64_t index = 0; index < problem.groups * problem.batch; ++index) {
      const auto point = [at = divide(index, problem.batch)](const memory& matrix, Elements array,
                                                             const MatrixLayout& layout) {
        matrix.set_data_handle((array + (at.quotient * layout.group_stride + at.remainder * layout.batch_stride)).data);
      };
      point(a, all.a, problem.a);
      point(b, all.b, problem.b);
      point(out, all.out, problem.out);
      primitive_.execute(stream, arguments);
    }
    stream.wait();
  }

 private:
  memory::desc a_, b_, bias_, out_, scratch_;
  dnnl::matmul primitive_;
};

}  // namespace

void CpuBackend::matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) {
  constexpr int64_t kLeastToShare = 1 << 16;  // oneDNN would not share a smaller one either.
  constexpr size_t kMostKept = 1024;          // Sizes may vary from step to step.
  const bool is_fp32 = problem.precision == Precision::kFp32;
  const bool shares = !is_fp32 || problem.groups * problem.batch * problem.m * problem.n * problem.k >= kLeastToShare;
  const SignalShield shield(shares ? SignalShield::Threads::kAll : SignalShield::Threads::kOnlyThis);
  const Operands all{a, b, bias, out};
  try {
    if (is_fp32) return multiply_fp32(problem, all);
    thread_local std::map<std::tuple<Matmul, bool, DType, int>, Bf16Product> products;
    if (products.size() > kMostKept) products.clear();
    const auto [entry, is_new] = products.try_emplace({problem, bool{bias}, out.dtype, cpu_threads()}, problem, all);
    entry->second.multiply_all(problem, all, allocator_);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    fail("oneDNN failed on a product of ({0}, {1}) and ({1}, {2}): {3}", problem.m, problem.k, problem.n, error.what());
  }
}

}  // namespace lockstep::kernels::cpu
