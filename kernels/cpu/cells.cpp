#include "lockstep/kernels/cells.hpp"

#include <algorithm>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"

namespace lockstep::kernels::cpu {

void CpuBackend::for_each_cell(const CellJob& problem) {
  constexpr int64_t kUsualArrays = 16;
  const int64_t rows = problem.rows, rows_in_task = ceil_div(kTaskSize / kUsualArrays, problem.columns);
  const auto columns = static_cast<int>(problem.columns);
  const auto run_job = [=](const auto& job) {
    parallel_simd(ceil_div(rows, rows_in_task), [=](int64_t task) {
      for (int64_t row = task * rows_in_task; row < std::min(rows, (task + 1) * rows_in_task); ++row) {
        const auto each = job.in_row(row);
#pragma omp simd
        for (int column = 0; column < columns; ++column) each(column);
      }
    });
  };
  std::visit(run_job, problem.job);
}

}  // namespace lockstep::kernels::cpu
