#include "lockstep/kernels/cuda/heads.cuh"
#include "lockstep/kernels/cuda/team.cuh"
#include "lockstep/kernels/rows.hpp"

// Attention in tiles, after Dao and others (FlashAttention, 2022). A warp owns 16 rows of a result, and passes over
// all that bears on them: the keys if the rows are queries, and otherwise the queries. Backward has a launch for each
// side, so no two warps add to one sum.
namespace lockstep::kernels::cuda {
namespace {

enum class Result { kOutput, kQueryGradient, kKeyGradient, kValueGradient, kKeyAndValueGradients };

constexpr int kNarrow = 64, kWidest = 128;
constexpr int kRowsInBlock = kAttendingThreads / kWarpSize * kTileSide;

/// A tile of one head's scores. Either its rows are queries and its columns keys, or the other way round.
template <bool RowsAreQueries, bool IsPlain>
struct Scores {
  const Attention& problem;
  unsigned matrix;
  int first_query, first_key;

  static __device__ int query_of(int i) { return RowsAreQueries ? row_of(i) : column_of(i); }
  static __device__ int key_of(int i) { return RowsAreQueries ? column_of(i) : row_of(i); }
  /// Beyond the last, it is the last.
  __device__ int query(int offset) const { return std::min(first_query + offset, problem.q.rows - 1); }

  __device__ void scale_and_mask(Tile& products) const {
    LOCKSTEP_LANES
    for (int i = 0; i < 8; ++i) products[i] *= problem.scale;
    if (!IsPlain && problem.mask && problem.mask.dtype == DType::kBool) {
      add_mask<std::uint8_t>(products, [](std::uint8_t seen) { return seen != 0 ? 0.F : -kInfinity; });
    } else if (!IsPlain && problem.mask) {
      add_mask<float>(products, [](float term) { return term; });
    }
    // What the thread's rows lack does not matter, as they are not stored.
    const int columns = RowsAreQueries ? problem.k.rows - first_key : problem.q.rows - first_query;
    if (columns >= kTileSide && !(problem.is_causal && first_key >= first_query)) return;
    LOCKSTEP_LANES
    for (int i = 0; i < 8; ++i) {
      const bool is_later = problem.is_causal && first_key + key_of(i) > first_query + query_of(i);
      if (column_of(i) >= columns || is_later) products[i] = -kInfinity;
    }
  }

  /// The tile has one group of draws for each thread, which hands round a bit for each weight that is kept.
  __device__ Tile dropout_factors() const {
    constexpr int kDraws = DropoutMask::kDraws;
    const DropoutMask& mask = problem.dropout;
    if (IsPlain || !mask) return Tile::filled(1);
    const int lane = lane_in_warp();
    const int64_t row = int64_t{matrix} * problem.q.rows + query(lane / 2);
    const auto [a, b, c, d] =
        draws_of_scores(mask, row, ceil_div(problem.k.rows, kDraws))(first_key / kDraws + lane % 2);
    const auto two = [&](uint32_t word) {
      return ((word & 0xffff) >= mask.threshold ? 1 : 0) + (word >> 16 >= mask.threshold ? 2 : 0);
    };
    const auto kept = static_cast<float>(two(a) + 4 * two(b) + 16 * two(c) + 64 * two(d));
    Tile factors;
    LOCKSTEP_LANES
    for (int i = 0; i < 8; ++i) {
      const int drawer = 2 * query_of(i) + key_of(i) / kDraws;
      const auto bits = static_cast<int>(__shfl_xor_sync(0xffffffff, kept, lane ^ drawer));
      factors[i] = (bits >> key_of(i) % kDraws & 1) != 0 ? mask.scale : 0.F;
    }
    return factors;
  }

 private:
  template <class Stored, class Term>
  __device__ void add_mask(Tile& scores, const Term& term) const {
    const auto& strides = problem.mask_strides;
    const auto [sample, head] = divide(matrix, problem.heads);
    const Stored* own = problem.mask.template as<Stored>() + sample * strides[0] + head * strides[1];
    LOCKSTEP_LANES
    for (int i = 0; i < 8; ++i) {
      const int key = std::min(first_key + key_of(i), problem.k.rows - 1);
      scores[i] += term(own[query(query_of(i)) * strides[2] + key * strides[3]]);
    }
  }
};

/// A thread's part in a result. Scores are products of queries and keys, and slopes are those of `dy` and values.
/// A plain problem has neither a mask nor dropout.
template <class T, int Width, bool IsPlain, Result R>
class Pass {
 public:
  using Rows = Head<T, Width>;
  using Staged = typename Rows::Staged;
  static constexpr bool kOwnsQueries = R == Result::kOutput || R == Result::kQueryGradient;
  /// The output and the values' gradient are sums by weight. The other gradients are sums by the scores' gradient.
  static constexpr bool kSumsByWeight = R != Result::kQueryGradient && R != Result::kKeyGradient;
  static constexpr bool kSumsByGradient = R != Result::kOutput && R != Result::kValueGradient;

  /// Some rows of the other side.
  struct Shared {
    Staged for_scores, for_slopes;
    QuerySummary summaries[kStagedRows];
  };

  __device__ Pass(const Attention& problem, unsigned matrix, int block_row)
      : problem_(problem),
        matrix_(matrix),
        block_row_(block_row),
        own_row_(block_row + static_cast<int>(threadIdx.x / kWarpSize) * kTileSide) {}

  /// One of `shared` is filled while the other is used.
  __device__ void run(Shared* shared) {
    const Rows for_scores = rows(kOwnsQueries ? problem_.k : problem_.q);
    const Rows for_slopes = rows(kOwnsQueries ? problem_.v : problem_.dy);
    const int begin = problem_.is_causal && !kOwnsQueries ? block_row_ : 0;
    int end = kOwnsQueries ? problem_.k.rows : problem_.q.rows;
    if (problem_.is_causal && kOwnsQueries) end = std::min(end, block_row_ + kRowsInBlock);

    const auto stage = [&](int row, Shared& to) {
      if (row >= end) return;
      for_scores.stage(row, to.for_scores);
      for_slopes.stage(row, to.for_slopes);
      const auto thread = static_cast<int>(threadIdx.x);
      if (!kOwnsQueries && thread < kStagedRows) cp_async(&to.summaries[thread], &summary(row + thread), 16);
    };
    stage(begin, shared[0]);
    rows(kOwnsQueries ? problem_.q : problem_.k).load(own_row_, for_scores_);
    if constexpr (kSumsByGradient) rows(kOwnsQueries ? problem_.dy : problem_.v).load(own_row_, for_slopes_);
    if constexpr (R == Result::kQueryGradient) complete_summaries();
    for (int row = begin, turn = 0; row < end; row += kStagedRows, turn ^= 1) {
      cp_async_wait_all();
      __syncthreads();
      stage(row + kStagedRows, shared[turn ^ 1]);
      if (own_row_ >= (kOwnsQueries ? problem_.q.rows : problem_.k.rows)) continue;
      LOCKSTEP_ROLLED
      for (int part = 0; part < kStagedRows && row + part < end; part += kAtOnce * kTileSide)
        take(row, part, shared[turn]);
    }
    finish();
  }

 private:
  /// Forward rescales its sums for each turn, and backward is short of registers.
  static constexpr int kAtOnce = R == Result::kOutput ? 2 : 1;
  using Tiles = Tile[kAtOnce];
  using Sums = Tile[Rows::kTiles];

  __device__ Rows rows(const Heads& heads) const {
    const auto count = static_cast<unsigned>(problem_.heads);
    return {heads, matrix_ / count, matrix_ % count};
  }
  __device__ Scores<kOwnsQueries, IsPlain> scores_at(int other_row) const {
    return {problem_, matrix_, kOwnsQueries ? own_row_ : other_row, kOwnsQueries ? other_row : own_row_};
  }
  /// Beyond the last, it is the last's.
  __device__ QuerySummary& summary(int query) const {
    return problem_.summaries[int64_t{matrix_} * problem_.q.rows + std::min(query, problem_.q.rows - 1)];
  }
  __device__ int own_query(int which) const { return own_row_ + row_of(2 * which); }
  __device__ bool writes_summary(int which) const { return column_of(0) == 0 && own_query(which) < problem_.q.rows; }

  /// The weighted mean of a query's slopes is its `dy` times its output.
  __device__ void complete_summaries() {
    Factor<T> outputs[Rows::kTiles] = {};
    rows(problem_.out).load(own_row_, outputs);
    float means[2] = {};
    LOCKSTEP_LANES
    for (int tile = 0; tile < Rows::kTiles; ++tile) {
      const Tile dy = for_slopes_[tile].widen(), out = outputs[tile].widen();
      LOCKSTEP_LANES
      for (int i = 0; i < 8; ++i) means[which_row(i)] += dy[i] * out[i];
    }
    LOCKSTEP_LANES
    for (int which = 0; which < 2; ++which) {
      const QuerySummary& saved = summary(own_query(which));
      own_[which] = {saved.peak, saved.inverse_total, across_team<fn::Sum>(means[which], kThreadsInRow)};
      if (writes_summary(which)) summary(own_query(which)).mean_slope = own_[which].mean_slope;
    }
  }

  /// Adds what some of the staged rows contribute, from `part` on.
  __device__ void take(int staged_row, int part, const Shared& shared) {
    const auto scores = [&](int tile) { return scores_at(staged_row + part + tile * kTileSide); };
    Tiles weights = {}, slopes = {};
    multiply(weights, for_scores_, shared.for_scores, part);
    if constexpr (kSumsByGradient) multiply(slopes, for_slopes_, shared.for_slopes, part);
    LOCKSTEP_LANES
    for (int tile = 0; tile < kAtOnce; ++tile) scores(tile).scale_and_mask(weights[tile]);
    if constexpr (R == Result::kOutput) exponentiate(weights);

    LOCKSTEP_LANES
    for (int tile = 0; tile < kAtOnce; ++tile) {
      const Tile factors = scores(tile).dropout_factors();
      LOCKSTEP_LANES
      for (int i = 0; i < 8; ++i) {
        const QuerySummary of =
            kOwnsQueries ? own_[which_row(i)] : shared.summaries[part + tile * kTileSide + column_of(i)];
        float& weight = weights[tile][i];
        if constexpr (R != Result::kOutput) weight = math::exp_to_one(weight - of.peak) * of.inverse_total;
        slopes[tile][i] = weight * (slopes[tile][i] * factors[i] - of.mean_slope);
        weight *= factors[i];
      }
    }
    if constexpr (kSumsByWeight) accumulate(by_weight_, weights, shared.for_slopes, part);
    if constexpr (kSumsByGradient) accumulate(by_gradient_, slopes, shared.for_scores, part);
  }

  /// products += own staged'.
  static __device__ void multiply(Tiles& products, const Factor<T> (&own)[Rows::kTiles], const Staged& staged,
                                  int part) {
    LOCKSTEP_LANES
    for (int i = 0; i < kAtOnce * Rows::kTiles; ++i) {
      const int down = i % kAtOnce, across = i / kAtOnce;
      add_product<T>(products[down], own[across], staged.template tile<false>(part + down * kTileSide, across));
    }
  }
  /// sums += weights staged.
  static __device__ void accumulate(Sums& sums, const Tiles& weights, const Staged& staged, int part) {
    LOCKSTEP_LANES
    for (int i = 0; i < kAtOnce * Rows::kTiles; ++i) {
      const int down = i / Rows::kTiles, across = i % Rows::kTiles;
      add_product<T>(sums[across], Access<T, 8>::narrow(weights[down]),
                     staged.template tile<true>(part + down * kTileSide, across));
    }
  }

  /// Relative to each row's peak so far. Where that rises, what has been summed shrinks to match.
  __device__ void exponentiate(Tiles& scores) {
    float peaks[2] = {peaks_[0], peaks_[1]}, shrinkage[2];
    each_value(scores, [&](float score, int which) { peaks[which] = fmaxf(score, peaks[which]); });
    LOCKSTEP_LANES
    for (int which = 0; which < 2; ++which) {
      const float peak = across_team<row::Peak>(peaks[which], kThreadsInRow);
      own_[which].peak = peak == -kInfinity ? 0.F : peak;
      shrinkage[which] = math::exp_to_one(peaks_[which] - own_[which].peak);
      totals_[which] *= shrinkage[which];
      peaks_[which] = peak;
    }
    each_value(scores,
               [&](float& score, int which) { totals_[which] += score = math::exp_to_one(score - own_[which].peak); });
    each_value(by_weight_, [&](float& sum, int which) { sum *= shrinkage[which]; });
  }

  __device__ void finish() {
    if constexpr (R == Result::kOutput) {
      LOCKSTEP_LANES
      for (int which = 0; which < 2; ++which) {
        const float total = across_team<fn::Sum>(totals_[which], kThreadsInRow);
        own_[which].inverse_total = total == 0 ? 0.F : 1 / total;  // A query that sees no key gives zeros.
        if (writes_summary(which)) summary(own_query(which)) = own_[which];
      }
      each_value(by_weight_, [&](float& sum, int which) { sum *= own_[which].inverse_total; });
    }
    each_value(by_gradient_, [&](float& sum, int /*which*/) { sum *= problem_.scale; });
    if constexpr (kSumsByWeight) rows(kOwnsQueries ? problem_.out : problem_.dv).store(own_row_, by_weight_);
    if constexpr (kSumsByGradient) rows(kOwnsQueries ? problem_.dq : problem_.dk).store(own_row_, by_gradient_);
  }

  const Attention& problem_;
  unsigned matrix_;  ///< It counts the heads of all samples.
  int block_row_, own_row_;
  Factor<T> for_scores_[Rows::kTiles] = {}, for_slopes_[Rows::kTiles] = {};
  Sums by_weight_ = {}, by_gradient_ = {};
  QuerySummary own_[2] = {};
  float peaks_[2] = {-kInfinity, -kInfinity}, totals_[2] = {};
};

/// More blocks at once hide more waiting, and Hopper's compiler has been seen to fit these into the registers.
constexpr int least_blocks(bool is_light, Result result) {
  if (kCompiledFor != 900 || !is_light) return kLeastBlocks;
  return result == Result::kOutput ? 4 : 3;
}

template <class T, int Width, bool IsPlain, Result R>
__global__ void __launch_bounds__(kAttendingThreads, least_blocks(Width == kNarrow && IsPlain, R))
    attention_kernel(const __grid_constant__ Attention problem, unsigned blocks) {
  begin_kernel();
  using Own = Pass<T, Width, IsPlain, R>;
  auto* shared = reinterpret_cast<typename Own::Shared*>(shared_memory);
  if (kCompiledFor >= 800)
    Own(problem, blockIdx.x / blocks, static_cast<int>(blockIdx.x % blocks) * kRowsInBlock).run(shared);
}

template <class T, int Width, bool IsPlain, Result... Results>
void compute(CudaBackend& backend, const Attention& problem) {
  const auto run = [&](auto kernel, bool owns_queries, size_t shared_bytes) {
    const int64_t blocks = ceil_div(owns_queries ? problem.q.rows : problem.k.rows, kRowsInBlock);
    const dim3 grid(static_cast<unsigned>(problem.samples * problem.heads * blocks));
    launch(backend, kernel, {grid, dim3(kAttendingThreads), shared_bytes}, problem, static_cast<unsigned>(blocks));
  };
  (run(attention_kernel<T, Width, IsPlain, Results>, Pass<T, Width, IsPlain, Results>::kOwnsQueries,
       2 * sizeof(typename Pass<T, Width, IsPlain, Results>::Shared)),
   ...);
}

/// The queries' gradient comes first, as it completes the summaries.
template <class T, int Width, bool IsPlain>
void attend_as(CudaBackend& backend, const Attention& problem) {
  using enum Result;
  if (!problem.dy.elements) return compute<T, Width, IsPlain, kOutput>(backend, problem);
  if constexpr (Width == kNarrow) {
    compute<T, Width, IsPlain, kQueryGradient, kKeyAndValueGradients>(backend, problem);
  } else {  // A thread has too few registers for both.
    compute<T, Width, IsPlain, kQueryGradient, kKeyGradient, kValueGradient>(backend, problem);
  }
}

template <class T>
void attend_as(CudaBackend& backend, const Attention& problem) {
  if (std::max(problem.q.width, problem.v.width) > kNarrow) return attend_as<T, kWidest, false>(backend, problem);
  (problem.mask || problem.dropout ? attend_as<T, kNarrow, false> : attend_as<T, kNarrow, true>)(backend, problem);
}

}  // namespace

int64_t CudaBackend::widest_heads() {
  const auto kernel = attention_kernel<__half, kNarrow, true, Result::kOutput>;
  return cuda::traits_of(*this, kernel, {dim3(1), dim3(kAttendingThreads)}).has_tiles ? kWidest : 0;
}

void CudaBackend::attend(const Attention& problem) {
  if (problem.q.elements.dtype == DType::kFloat16) return attend_as<__half>(*this, problem);
  attend_as<__nv_bfloat16>(*this, problem);
}

}  // namespace lockstep::kernels::cuda
