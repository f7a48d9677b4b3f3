#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/reduce_task.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kShortRun = 256;

/// For short runs of neighbouring values. Many are laid side by side, so that the loops are long.
template <class ReduceOp, class Term>
void reduce_short_runs(const Reduction& problem, const Term& term) {
  constexpr int64_t kTerms = 16 * kShortRun;
  const int64_t rows = problem.rows, at_once = kTerms / rows / 16 * 16, runs_in_task = kTaskSize / kTerms * at_once;
  parallel_simd(ceil_div(problem.outer, runs_in_task), [=](int64_t task) {
    alignas(64) float in_runs[kTerms], terms[kTerms];
    const int64_t end = std::min(problem.outer, (task + 1) * runs_in_task);
    for (int64_t first = task * runs_in_task; first < end; first += at_once) {
      const int64_t runs = std::min(at_once, end - first);
#pragma omp simd
      for (int64_t i = 0; i < runs * rows; ++i)
        in_runs[i] = ReduceOp::merge(ReduceOp::kIdentity, term(first * rows + i));
      copy_block({{in_runs}, 1, rows}, {{terms}, runs, 1}, {rows, runs});
      Tiling::fold_rows<ReduceOp>(terms, rows, runs);
      for (int64_t i = 0; i < runs; ++i) problem.output[first + i] = terms[i] * problem.scale;
    }
  });
}

/// Reduces `term(index)`. A slab, which is one step along the outer axis, is cut into pieces if it is large.
template <class ReduceOp, class Term>
void reduce_with(const Reduction& problem, const Term& term) {
  const int64_t columns = problem.columns, slab = problem.rows * columns;
  if (columns == 1 && problem.rows <= kShortRun) return reduce_short_runs<ReduceOp>(problem, term);
  const Tiling tiling(problem.rows, columns);
  const int64_t cuts = tiling.tasks(), pieces = problem.outer * cuts, pieces_in_task = ceil_div(kTaskSize, slab);
  std::vector<float> partials(cuts > 1 ? pieces * columns : 0);
  float* results = cuts > 1 ? partials.data() : problem.output;
  const float scale = cuts > 1 ? 1 : problem.scale;
  parallel_simd(ceil_div(pieces, pieces_in_task), [=](int64_t task) {
    const Lanes totals(tiling.width(), 0);
    for (int64_t piece = task * pieces_in_task; piece < std::min(pieces, (task + 1) * pieces_in_task); ++piece) {
      const int64_t start = piece / cuts * slab;
      reduce_tiles<ReduceOp>(tiling, piece % cuts, totals.data(), [=](int64_t i, int64_t) { return term(start + i); });
      for (int64_t c = 0; c < columns; ++c) results[piece * columns + c] = totals.data()[c] * scale;
    }
  });
  for (int64_t outer = 0; cuts > 1 && outer < problem.outer; ++outer) {
    float* totals = &partials[outer * cuts * columns];
    Tiling::fold_rows<ReduceOp>(totals, cuts, columns);
    for (int64_t c = 0; c < columns; ++c) problem.output[outer * columns + c] = totals[c] * problem.scale;
  }
}

}  // namespace

void CpuBackend::reduce(const Reduction& problem) {
  const float *x = problem.input.as<float>(), *factors = problem.factors.as<float>();
  if (factors != nullptr) {
    const fn::CappedProduct product{problem.ceiling};
    return reduce_with<fn::Sum>(problem, [=](int64_t i) { return product(x[i], factors[i]); });
  }
  std::visit([&]<class R>(R) { reduce_with<R>(problem, [=](int64_t i) { return R::term(x[i]); }); }, problem.reducer);
}

}  // namespace lockstep::kernels::cpu
