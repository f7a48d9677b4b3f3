#include <optional>
#include <utility>
#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/tiling.hpp"
#include "lockstep/kernels/resampling.hpp"

// A line is what lies along the last spatial axis. Whole lines are blended, and then the places within the one that
// results. With few channels the latter is slow, so if the source has fewer lines than the result, it comes first.
namespace lockstep::kernels::cpu {
namespace {

/// Computes the same places of line after line.
class Resampler {
 public:
  Resampler(const Resampling& problem, const BlendTables& tables, Run places)
      : tables_(tables),
        channels_(problem.channels),
        from_(problem.source_sizes()),
        to_(problem.result_sizes()),
        places_first_(channels_ < 16 && to_[0] * to_[1] > from_[0] * from_[1]) {
    const Run read = {tables.sources(2, places.begin).begin, tables.sources(2, places.end - 1).end};
    source_ = problem.source().as<float>() + read.begin * channels_;
    result_ = problem.result().as<float>() + places.begin * channels_;
    length_ = (places_first_ ? places.end - places.begin : read.end - read.begin) * channels_;
    for (int place = places.begin; place < places.end; ++place) {
      const Run run = tables.sources(2, place);
      runs_.push_back({run.begin - read.begin, run.end - read.begin});
      for (int k = run.begin; k < run.end; ++k) weights_.push_back(tables.weight(2, place, k));
    }
  }

  void compute(int64_t line) {
    float* out = result_ + line * to_[2] * channels_;
    float* sum = places_first_ ? out : kept(0);
    Term blend = blend_lines(line, sum);
    if (blend.values != sum && (places_first_ || blend.weight != 1)) blend = scale(blend, sum);
    if (!places_first_) blend_places(blend.values, out);
  }

 private:
  struct Term {
    const float* values;
    float weight;
  };
  struct Kept {
    int64_t line = -1;
    std::optional<Lanes> values;
  };

  float* kept(int slot) {
    std::optional<Lanes>& values = kept_[slot].values;
    return (values ? *values : values.emplace(length_, 0)).data();
  }

  /// A single line is left where it is. Otherwise they are summed in `sum`.
  Term blend_lines(int64_t line, float* sum) {
    const auto [plane, h] = divide(line, to_[1]);
    const auto [sample, d] = divide(plane, to_[0]);
    const Run ds = tables_.sources(0, d), hs = tables_.sources(1, h);
    if (ds.begin == ds.end || hs.begin == hs.end) std::fill_n(sum, length_, 0.F);
    Term blend = {sum, 1};
    for (int i = ds.begin; i < ds.end; ++i) {
      for (int j = hs.begin; j < hs.end; ++j) {
        const Term next = {source_line((sample * from_[0] + i) * from_[1] + j, i % 4 * 4 + j % 4),
                           tables_.weight(0, d, i) * tables_.weight(1, h, j)};
        blend = i == ds.begin && j == hs.begin ? next : add(blend, next, sum);
      }
    }
    return blend;
  }

  /// Neighbouring lines are kept in different slots.
  const float* source_line(int64_t line, int slot) {
    const float* in = source_ + line * from_[2] * channels_;
    if (!places_first_) return in;
    if (std::exchange(kept_[slot].line, line) != line) blend_places(in, kept(slot));
    return kept(slot);
  }

  Term scale(Term a, float* out) const {
    vectorised([=, length = length_] {
#pragma omp simd
      for (int64_t k = 0; k < length; ++k) out[k] = a.values[k] * a.weight;
    });
    return {out, 1};
  }

  Term add(Term a, Term b, float* out) const {
    vectorised([=, length = length_] {
#pragma omp simd
      for (int64_t k = 0; k < length; ++k) out[k] = a.values[k] * a.weight + b.values[k] * b.weight;
    });
    return {out, 1};
  }

  void blend_places(const float* in, float* out) const {
    vectorised([&] {
      if (channels_ >= 64) return blend_in_packs<64>(in, out);
      if (channels_ >= 16) return blend_in_packs<16>(in, out);
      if (channels_ >= 4) return blend_in_packs<4>(in, out);
      blend_in_packs<1>(in, out);
    });
  }

  /// The last pack of channels overlaps the one before.
  template <int Width>
  void blend_in_packs(const float* in, float* out) const {
    const int64_t channels = channels_;
    const float* weights = weights_.data();
    for (const Run run : runs_) {
      for (int64_t next = 0; next < channels; next += Width) {
        const int64_t channel = std::min(next, channels - Width);
        float sum[Width] = {};
        for (int64_t k = run.begin; k < run.end; ++k) {
          asm volatile("");  // Otherwise GCC vectorises this loop, which is too short.
#pragma GCC unroll 64
          for (int lane = 0; lane < Width; ++lane)
            sum[lane] += in[k * channels + channel + lane] * weights[k - run.begin];
        }
#pragma GCC unroll 64
        for (int lane = 0; lane < Width; ++lane) out[channel + lane] = sum[lane];
      }
      weights += run.end - run.begin;
      out += channels;
    }
  }

  BlendTables tables_;
  int64_t channels_;
  Dims from_, to_;
  bool places_first_;
  const float* source_;
  float* result_;
  int64_t length_;  ///< Of the lines that are blended.
  std::vector<Run> runs_;
  std::vector<float> weights_;
  std::array<Kept, 16> kept_;
};

}  // namespace

void CpuBackend::resample(const Resampling& problem) {
  const Buffer memory = allocator_.allocate(BlendTables::bytes(problem));
  const BlendTables tables(problem, memory.get());
  for (int64_t i = 0; i < tables.count(); ++i) tables.list_blends(problem, i);
  for (int64_t i = 0; problem.backward && i < tables.count(); ++i) tables.list_uses(problem, i);

  constexpr int64_t kInPiece = 8192, kLinesInTask = 32;
  const Dims sizes = problem.result_sizes();
  const int64_t width = sizes[2], lines = problem.batch * sizes[0] * sizes[1];
  const int64_t pieces =
      std::min(width, ceil_div(std::max(width, problem.source_sizes()[2]) * problem.channels, kInPiece));
  const int64_t in_task = std::max(kLinesInTask, kTaskSize * pieces / (width * problem.channels));
  parallel_for(ceil_div(lines, in_task) * pieces, [&](int64_t task) {
    const auto [band, piece] = divide(task, pieces);
    const auto place = [&](int64_t which) { return static_cast<int32_t>(which * width / pieces); };
    Resampler resampler(problem, tables, {place(piece), place(piece + 1)});
    for (int64_t line = band * in_task; line < std::min(lines, (band + 1) * in_task); ++line) resampler.compute(line);
  });
}

}  // namespace lockstep::kernels::cpu
