#include "lockstep/kernels/row_job.hpp"

#include <algorithm>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/packs.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"

namespace lockstep::kernels::cpu {
namespace {

template <class A, class Job>
void run_in_packs(const Job& job, int64_t rows, int64_t channels) {
  constexpr int64_t kUsualRowsRead = 8;
  const int64_t rows_in_task = ceil_div(kTaskSize / kUsualRowsRead, channels);
  parallel_simd(ceil_div(rows, rows_in_task), [=](int64_t task) {
    for (int64_t row = task * rows_in_task; row < std::min(rows, (task + 1) * rows_in_task); ++row) {
      for (int64_t column = 0; column < channels; column += A::kWidth) job(A{}, Spot{row, column, channels});
    }
  });
}

}  // namespace

void CpuBackend::for_each_row(const RowJob& problem) {
  const int64_t rows = problem.rows, channels = problem.channels;
  std::visit(
      [=](const auto& job) {
        if (job.arrays()[0].dtype == DType::kBFloat16) {
          return channels % 32 == 0 ? run_in_packs<Bf16Access<32>>(job, rows, channels)
                                    : run_in_packs<Bf16Access<1>>(job, rows, channels);
        }
        if (channels % 64 == 0) return run_in_packs<Access<64>>(job, rows, channels);
        if (channels % 16 == 0) return run_in_packs<Access<16>>(job, rows, channels);
        run_in_packs<Access<1>>(job, rows, channels);
      },
      problem.job);
}

}  // namespace lockstep::kernels::cpu
