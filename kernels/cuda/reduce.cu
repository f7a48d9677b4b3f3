#include "lockstep/kernels/cuda/batch_norm.cuh"
#include "lockstep/kernels/cuda/columns.cuh"

namespace lockstep::kernels::cuda {
namespace {

template <class ReduceOp>
struct ValueMerger {
  using State = float;
  static __device__ float identity() { return ReduceOp::kIdentity; }
  static __device__ float merge(float a, float b) { return ReduceOp::merge(a, b); }
};

template <class A, class ReduceOp>
struct ReadValues {
  using Merger = ValueMerger<ReduceOp>;
  static constexpr int kWidth = A::kWidth;
  Elements input;

  __device__ void accumulate(float (&totals)[kWidth], const Walk& walk) const {
    const auto use = [&](int64_t /*row*/, typename A::Raw raw) {
      const auto x = raw.widen();
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) totals[lane] = ReduceOp::merge(totals[lane], ReduceOp::term(x[lane]));
    };
    walk.each<2 * A::kDepth>([&](int64_t row) { return A::fetch(input, walk.at(row)); }, use);
  }
};

struct WriteScaled {
  float* output;
  float scale;
  __device__ void operator()(int64_t index, float total) const { output[index] = total * scale; }
};

/// A thread's first value is its pivot.
template <class A>
struct ReadMoments {
  using Merger = MomentsMerger;
  static constexpr int kWidth = A::kWidth;
  Elements input;

  __device__ void accumulate(Moments (&moments)[kWidth], const Walk& walk) const {
    Spread<kWidth> spread;
    const auto use = [&](int64_t row, typename A::Raw raw) {
      if (row == walk.first_row) spread.pivot = raw.widen();
      spread.add(raw.widen());
    };
    walk.each<2 * A::kDepth>([&](int64_t row) { return A::fetch(input, walk.at(row)); }, use);
    spread.write(moments);
  }
};

struct WriteMoments {
  Moments* out;
  PrepareNorm next;  ///< Of no channels, if there is nothing to do next.

  __device__ void operator()(int64_t channel, Moments moments) const {
    out[channel] = moments;
    if (channel < next.count()) next(channel);
  }
};

/// A thread for each pack of results. With many slabs of a few rows, a block for each slab would be mostly idle.
template <class ReduceOp, int Width>
struct ReduceFewRows {
  Reduction problem;

  __device__ void operator()(int64_t pack) const {
    const auto [slab, column] = divide(pack * Width, problem.columns);
    auto totals = Pack<Width>::filled(ReduceOp::kIdentity);
    for (int64_t row = slab * problem.rows; row < (slab + 1) * problem.rows; ++row) {
      const auto x = load_any<Width>(problem.input, row * problem.columns + column);
      LOCKSTEP_LANES
      for (int lane = 0; lane < Width; ++lane) totals[lane] = ReduceOp::merge(totals[lane], ReduceOp::term(x[lane]));
    }
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) totals[lane] *= problem.scale;
    Access<float, Width>::store(problem.output, pack * Width, totals);
  }
};

template <class ReduceOp>
void reduce_with(CudaBackend& backend, const Reduction& problem) {
  constexpr int64_t kFewRows = 32, kManySlabs = 1024;
  if (problem.rows <= kFewRows && problem.outer >= kManySlabs) {
    const int64_t results = problem.outer * problem.columns;
    return fits_wide(problem.columns, {problem.input, {problem.output}})
               ? for_each(backend, results / kWide, ReduceFewRows<ReduceOp, kWide>{problem})
               : for_each(backend, results, ReduceFewRows<ReduceOp, 1>{problem});
  }
  // A long array that is narrower than a pack is read as one that is a pack wide, at the price of a second pass.
  constexpr int64_t kLongRows = 4096;
  const bool folded = kWide % problem.columns == 0 && problem.rows >= kLongRows &&
                      fits_wide(problem.rows * problem.columns, {problem.input});
  const int64_t folds = folded ? kWide / problem.columns : 1;
  const Extent extent{problem.outer, problem.rows / folds, problem.columns * folds};
  // Each rank works out the gradient's norm for itself, so the order of a sum to one value must not depend on the card.
  constexpr int64_t kBlocksOnAnyCard = 1024;
  const auto blocks = problem.outer * problem.columns == 1 ? std::optional(kBlocksOnAnyCard) : std::nullopt;
  with_access(problem.input.dtype, fits_wide(extent.columns, {problem.input}), [&](auto access) {
    reduce_columns(backend, extent, ReadValues<decltype(access), ReduceOp>{problem.input},
                   WriteScaled{problem.output, problem.scale}, folds, blocks);
  });
}

}  // namespace

void CudaBackend::reduce(const Reduction& problem) {
  if (problem.factors) {
    const int64_t count = problem.outer * problem.rows * problem.columns;
    const Buffer buffer = allocator().allocate(count * size_of(problem.input.dtype));
    const Elements products{buffer.get(), problem.input.dtype};
    const std::array operands{Strided{products, {1}}, Strided{problem.input, {1}}, Strided{problem.factors, {1}}};
    map(fn::CappedProduct{problem.ceiling}, Iteration({count}, operands));
    return reduce({fn::Sum{}, problem.outer, problem.rows, problem.columns, products, problem.output, problem.scale});
  }
  std::visit([&](auto reducer) { reduce_with<decltype(reducer)>(*this, problem); }, problem.reducer);
}

void CudaBackend::moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) {
  moments_of_each(1, rows, channels, x, out, next);
}

void CudaBackend::moments_of_each(int64_t arrays, int64_t rows, int64_t channels, Elements x, Moments* out,
                                  const PrepareNorm* next) {
  const WriteMoments sink{out, next != nullptr ? *next : PrepareNorm{}};
  with_access(x.dtype, fits_wide(channels, {x}), [&](auto access) {
    reduce_columns(*this, {arrays, rows, channels}, ReadMoments<decltype(access)>{x}, sink);
  });
}

}  // namespace lockstep::kernels::cuda
