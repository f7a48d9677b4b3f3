#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kShortRun = 256;

/// Gives a function that has the term of each of a tile's lanes, from the element `start` on.
/// A term is `term(x, factors, i)`.
template <class Term>
struct TermSource {
  TermSource(const Reduction& problem, int64_t most, Term each)
      : x(problem.input, most), factors(problem.factors, most), term(each) {}
  auto operator()(int64_t offset, int64_t length) const {
    return [a = x.read(start + offset, length), b = factors.read(start + offset, length), each = term](int64_t i) {
      return each(a, b, i);
    };
  }

  Window32 x, factors;
  Term term;
  int64_t start = 0;
};

/// For short runs of neighbouring values. Many are laid side by side, so that the loops are long.
template <class ReduceOp, class Term>
void reduce_short_runs(const Reduction& problem, const Term& term) {
  constexpr int64_t kTerms = 16 * kShortRun;
  const int64_t rows = problem.rows, at_once = kTerms / rows / 16 * 16, runs_in_task = kTaskSize / kTerms * at_once;
  parallel_simd(ceil_div(problem.outer, runs_in_task), [=](int64_t task) {
    alignas(64) float in_runs[kTerms], terms[kTerms];
    const TermSource source(problem, kTerms, term);
    const int64_t end = std::min(problem.outer, (task + 1) * runs_in_task);
    for (int64_t first = task * runs_in_task; first < end; first += at_once) {
      const int64_t runs = std::min(at_once, end - first);
      const auto own = source(first * rows, runs * rows);
#pragma omp simd
      for (int64_t i = 0; i < runs * rows; ++i) in_runs[i] = ReduceOp::merge(ReduceOp::kIdentity, own(i));
      copy_block({{in_runs}, 1, rows}, {{terms}, runs, 1}, {rows, runs});
      Tiling::fold_rows<ReduceOp>(terms, rows, runs);
      for (int64_t i = 0; i < runs; ++i) problem.output[first + i] = terms[i] * problem.scale;
    }
  });
}

/// A slab, which is one step along the outer axis, is cut into pieces if it is large.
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
    const Lanes totals(tiling.width());
    TermSource source(problem, tiling.width(), term);
    for (int64_t piece = task * pieces_in_task; piece < std::min(pieces, (task + 1) * pieces_in_task); ++piece) {
      source.start = piece / cuts * slab;
      std::fill_n(totals.data(), tiling.width(), ReduceOp::kIdentity);
      tiling.for_each_tile(piece % cuts, [&source, lanes = totals.data()](int64_t offset, int64_t length) {
        const auto own = source(offset, length);
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) lanes[i] = ReduceOp::merge(lanes[i], own(i));
      });
      tiling.fold<ReduceOp>(totals.data());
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
  using Values = const float*;
  if (problem.factors) {
    const fn::CappedProduct product{problem.ceiling};
    return reduce_with<fn::Sum>(problem,
                                [=](Values x, Values factors, int64_t i) { return product(x[i], factors[i]); });
  }
  std::visit([&]<class R>(R) { reduce_with<R>(problem, [](Values x, Values, int64_t i) { return R::term(x[i]); }); },
             problem.reducer);
}

}  // namespace lockstep::kernels::cpu
