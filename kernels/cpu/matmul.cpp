#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <atomic>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/cpu/signal_shield.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::kernels::cpu {

void CpuBackend::matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) {
  const int64_t m = problem.m, n = problem.n, k = problem.k, count = problem.groups * problem.batch;
  std::atomic<dnnl_status_t> status = dnnl_success;
  const auto multiply = [&](int64_t index) {
    const Division at = divide(index, problem.batch);
    const auto matrix = [&](Elements array, const MatrixLayout& layout) {
      return array.as<float>() + at.quotient * layout.group_stride + at.remainder * layout.batch_stride;
    };
    float* product = matrix(out, problem.out);
    if (bias) {
      for (int64_t row = 0; row < m; ++row) std::copy_n(bias.as<float>(), n, product + row * n);
    }
    const dnnl_status_t own =
        dnnl_sgemm(problem.a.transposed ? 'T' : 'N', problem.b.transposed ? 'T' : 'N', m, n, k, problem.scale,
                   matrix(a, problem.a), problem.a.row_stride, matrix(b, problem.b), problem.b.row_stride,
                   bias || problem.accumulates ? 1.F : 0.F, product, problem.out.row_stride);
    if (own != dnnl_success) status = own;
  };

  constexpr int64_t kLeastToShare = 1 << 16;  // oneDNN would not share a smaller one either.
  constexpr int64_t kMostForOneThread = 1 << 27;
  const bool shares = count * m * n * k >= kLeastToShare;
  const SignalShield shield(shares ? SignalShield::Threads::kAll : SignalShield::Threads::kOnlyThis);
  if (m * n * k <= kMostForOneThread) {
    parallel_for(count, multiply);  // Among our threads, oneDNN starts none of its own.
  } else {
    for (int64_t index = 0; index < count; ++index) multiply(index);
  }
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success) {
    fail("oneDNN failed with status {} on a product of ({}, {}) and ({}, {})", static_cast<int>(status), m, k, k, n);
  }
}

}  // namespace lockstep::kernels::cpu
