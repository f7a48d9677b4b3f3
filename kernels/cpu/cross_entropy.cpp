#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

void score_row(const CrossEntropy& problem, int64_t row, const float* logits) {
  const int64_t classes = problem.classes;
  float* gradient = problem.gradient + row * classes;

  float peak = -kInfinity;
#pragma omp simd reduction(max : peak)
  for (int64_t c = 0; c < classes; ++c) peak = logits[c] > peak ? logits[c] : peak;
  float total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t c = 0; c < classes; ++c) {
    gradient[c] = math::exp(logits[c] - peak);
    total += gradient[c];
  }

  const auto [label, weight] = problem.target(row);
  const float scale = weight / total;
#pragma omp simd
  for (int64_t c = 0; c < classes; ++c) gradient[c] *= scale;
  gradient[label] -= weight;
  problem.losses[row] = weight * (math::log(total) + (peak - logits[label]));
  problem.weights[row] = weight;
}

}  // namespace

void CpuBackend::cross_entropy(const CrossEntropy& problem) {
  const int64_t rows_in_task = ceil_div(kTaskSize, problem.classes);
  parallel_simd(ceil_div(problem.rows, rows_in_task), [&](int64_t task) {
    const int64_t end = std::min(problem.rows, (task + 1) * rows_in_task);
    const Window32 logits(problem.logits, problem.classes);
    for (int64_t row = task * rows_in_task; row < end; ++row)
      score_row(problem, row, logits.read(row * problem.classes, problem.classes));
  });
}

}  // namespace lockstep::kernels::cpu
