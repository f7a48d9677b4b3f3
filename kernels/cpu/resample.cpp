#include <span>
#include <utility>
#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/resampling.hpp"

// A line is what lies along the last spatial axis. With many channels and few lines to sum, each place of the result
// sums all its inputs at once. Otherwise lines are blended as wholes, in long loops: before the places within them, or
// after if the result has more lines than the source.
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
        places_first_(channels_ < kManyChannels && to_[0] * to_[1] > from_[0] * from_[1]) {
    const Run read = {tables.sources(2, places.begin).begin, tables.sources(2, places.end - 1).end};
    source_ = problem.source().as<float>() + read.begin * channels_;
    result_ = problem.result().as<float>() + places.begin * channels_;
    length_ = (places_first_ ? places : read).size() * channels_;
    for (int place = places.begin; place < places.end; ++place) {
      const Run run = tables.sources(2, place);
      runs_.push_back({run.begin - read.begin, run.end - read.begin});
      for (int k = run.begin; k < run.end; ++k) weights_.push_back(tables.weight(2, place, k));
    }
  }

  void compute(int64_t line) {
    float* out = result_ + line * to_[2] * channels_;
    list_lines(line);
    if (places_first_) return blend_lines(out);
    if (lines_.size() > (channels_ < kManyChannels ? 1 : 4)) {
      float* sum = kept(0).values.data();
      blend_lines(sum);
      lines_ = {{sum, 1}};
    }
    blend_places(lines_, out);
  }

 private:
  static constexpr int64_t kManyChannels = 16;

  struct Term {
    const float* values;
    float weight;
  };
  struct Kept {
    const float* line;
    Lanes values;
  };

  Kept& kept(int slot) {
    while (std::ssize(kept_) <= slot) kept_.push_back({nullptr, Lanes(length_, 0)});
    return kept_[slot];
  }

  /// A line of the source with its places blended. The next lines of the result find it here again.
  const float* blended(const float* line, int slot) {
    Kept& found = kept(slot);
    if (std::exchange(found.line, line) != line) blend_places(std::array{Term{line, 1}}, found.values.data());
    return found.values.data();
  }

  void list_lines(int64_t line) {
    const auto [plane, h] = divide(line, to_[1]);
    const auto [sample, d] = divide(plane, to_[0]);
    const Run ds = tables_.sources(0, d), hs = tables_.sources(1, h);
    lines_.clear();
    for (int i = ds.begin; i < ds.end; ++i) {
      for (int j = hs.begin; j < hs.end; ++j) {
        const float* in = source_ + ((sample * from_[0] + i) * from_[1] + j) * from_[2] * channels_;
        if (places_first_) in = blended(in, i % ds.size() * hs.size() + j % hs.size());
        lines_.push_back({in, tables_.weight(0, d, i) * tables_.weight(1, h, j)});
      }
    }
  }

  void blend_lines(float* out) const {
    if (lines_.empty()) std::fill_n(out, length_, 0.F);
    for (const Term& line : lines_) {
      vectorised([=, length = length_, is_first = &line == lines_.data()] {
#pragma omp simd
        for (int64_t k = 0; k < length; ++k)
          out[k] = is_first ? line.values[k] * line.weight : out[k] + line.values[k] * line.weight;
      });
    }
  }

  void blend_places(std::span<const Term> lines, float* out) const {
    vectorised([&] {
      if (channels_ >= 64) return blend_in_packs<64>(lines, out);
      if (channels_ >= 16) return blend_in_packs<16>(lines, out);
      if (channels_ >= 4) return blend_in_packs<4>(lines, out);
      blend_in_packs<1>(lines, out);
    });
  }

  /// The last pack of channels overlaps the one before.
  template <int Width>
  void blend_in_packs(std::span<const Term> lines, float* out) const {
    const int64_t channels = channels_;
    const float* weights = weights_.data();
    for (const Run run : runs_) {
      for (int64_t next = 0; next < channels; next += Width) {
        const int64_t channel = std::min(next, channels - Width);
        float sum[Width] = {};
        for (const Term& line : lines) {
          for (int64_t k = run.begin; k < run.end; ++k) {
            asm volatile("");  // Otherwise GCC vectorises this loop, which is too short.
            const float weight = line.weight * weights[k - run.begin];
#pragma GCC unroll 64
            for (int lane = 0; lane < Width; ++lane) sum[lane] += line.values[k * channels + channel + lane] * weight;
          }
        }
#pragma GCC unroll 64
        for (int lane = 0; lane < Width; ++lane) out[channel + lane] = sum[lane];
      }
      weights += run.size();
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
  std::vector<Term> lines_;
  std::vector<Run> runs_;
  std::vector<float> weights_;
  std::vector<Kept> kept_;
};

}  // namespace

void CpuBackend::resample(const Resampling& given) {
  Whole32 wide(allocator_);
  Resampling problem = given;
  (given.backward ? problem.y : problem.x) =
      wide.input(given.source(), given.batch * given.source_sizes().product() * given.channels);
  (given.backward ? problem.x : problem.y) =
      wide.output(given.result(), given.batch * given.result_sizes().product() * given.channels);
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
  wide.finish();
}

}  // namespace lockstep::kernels::cpu
