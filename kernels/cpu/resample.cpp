#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/resampling.hpp"

// A line is what lies along the last spatial axis. For each line of the result, whole lines of the source are blended
// first, in loops that are long however few the channels, and then the places of that one line.
namespace lockstep::kernels::cpu {
namespace {

class Resampler {
 public:
  Resampler(const Resampling& problem, const BlendTables& tables)
      : tables_(tables),
        channels_(problem.channels),
        from_(problem.source_sizes()),
        to_(problem.result_sizes()),
        source_(problem.source().as<float>()),
        result_(problem.result().as<float>()) {}

  /// Computes some places of one line.
  void operator()(int64_t line, Run places, std::vector<float>& scratch) const {
    const Run read = {tables_.sources(2, places.begin).begin, tables_.sources(2, places.end - 1).end};
    const float* blended = blend_lines(line, read, scratch);
    float* out = result_ + line * to_[2] * channels_;
    if (channels_ >= 16) return blend_places<16>(blended, read.begin, places, out);
    if (channels_ >= 4) return blend_places<4>(blended, read.begin, places, out);
    blend_places<1>(blended, read.begin, places, out);
  }

 private:
  const float* blend_lines(int64_t line, Run read, std::vector<float>& scratch) const {
    const auto [plane, h] = divide(line, to_[1]);
    const auto [sample, d] = divide(plane, to_[0]);
    const Run ds = tables_.sources(0, d), hs = tables_.sources(1, h);
    const int64_t length = (read.end - read.begin) * channels_, lines = (ds.end - ds.begin) * (hs.end - hs.begin);
    if (std::ssize(scratch) < length) scratch.resize(length);
    float* sum = scratch.data();
    if (lines == 0) std::fill_n(sum, length, 0.F);
    for (int i = ds.begin; i < ds.end; ++i) {
      for (int j = hs.begin; j < hs.end; ++j) {
        const float* in = source_ + (((sample * from_[0] + i) * from_[1] + j) * from_[2] + read.begin) * channels_;
        const float weight = tables_.weight(0, d, i) * tables_.weight(1, h, j);
        if (lines == 1 && weight == 1) return in;
        if (i == ds.begin && j == hs.begin) {
#pragma omp simd
          for (int64_t k = 0; k < length; ++k) sum[k] = in[k] * weight;
        } else {
#pragma omp simd
          for (int64_t k = 0; k < length; ++k) sum[k] += in[k] * weight;
        }
      }
    }
    return sum;
  }

  /// `in` starts at place `first`. The last pack of channels overlaps the one before.
  template <int Width>
  void blend_places(const float* in, int first, Run places, float* out) const {
    for (int place = places.begin; place < places.end; ++place) {
      const Run run = tables_.sources(2, place);
      for (int64_t next = 0; next < channels_; next += Width) {
        const int64_t channel = std::min(next, channels_ - Width);
        Pack<Width> sum = {};
        for (int k = run.begin; k < run.end; ++k) {
          const float* values = in + (k - first) * channels_ + channel;
          const float weight = tables_.weight(2, place, k);
          LOCKSTEP_LANES
          for (int lane = 0; lane < Width; ++lane) sum[lane] += values[lane] * weight;
        }
        LOCKSTEP_LANES
        for (int lane = 0; lane < Width; ++lane) out[place * channels_ + channel + lane] = sum[lane];
      }
    }
  }

  BlendTables tables_;
  int64_t channels_;
  Dims from_, to_;
  const float* source_;
  float* result_;
};

}  // namespace

void CpuBackend::resample(const Resampling& problem) {
  const Buffer memory = allocator_.allocate(BlendTables::bytes(problem));
  const BlendTables tables(problem, memory.get());
  for (int64_t i = 0; i < tables.count(); ++i) tables.list_blends(problem, i);
  for (int64_t i = 0; problem.backward && i < tables.count(); ++i) tables.list_uses(problem, i);

  const Resampler resampler(problem, tables);
  const Dims sizes = problem.result_sizes();
  const int64_t width = sizes[2], places = problem.batch * sizes.product();
  const int64_t most_in_piece = ceil_div(kTaskSize / 8, problem.channels), in_task = 8 * most_in_piece;
  parallel_simd(ceil_div(places, in_task), [&](int64_t task) {
    std::vector<float> scratch;
    for (int64_t place = task * in_task, end = std::min(places, place + in_task); place < end;) {
      const auto [line, first] = divide(place, width);
      const int64_t count = std::min({width - first, end - place, most_in_piece});
      resampler(line, {static_cast<int32_t>(first), static_cast<int32_t>(first + count)}, scratch);
      place += count;
    }
  });
}

}  // namespace lockstep::kernels::cpu
