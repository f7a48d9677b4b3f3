#include "lockstep/kernels/cells.hpp"
#include "lockstep/kernels/cuda/launch.cuh"

namespace lockstep::kernels::cuda {
namespace {

template <class Job>
struct EachCell {
  Job job;
  int64_t columns;

  __device__ void operator()(int64_t index) const {
    const auto [row, column] = divide(index, columns);
    job.in_row(row)(static_cast<int>(column));
  }
};

template <class Job>
void run_cells(CudaBackend& backend, const Job& job, int64_t rows, int64_t columns) {
  for_each(backend, rows * columns, EachCell<Job>{job, columns});
}

}  // namespace

void CudaBackend::for_each_cell(const CellJob& problem) {
  std::visit([&](const auto& job) { run_cells(*this, job, problem.rows, problem.columns); }, problem.job);
}

}  // namespace lockstep::kernels::cuda
