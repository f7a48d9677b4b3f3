#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/reduction.hpp"

namespace lockstep::kernels::cpu {
namespace {

/// Each lane of a tile keeps a running mean and m2 (Welford, 1962), so the task's rows are read once.
void measure_task(const Tiling& tiling, int64_t task, int64_t channels, Elements x, Moments* out) {
  const int64_t width = tiling.width();
  const Window32 values(x, width);
  const Lanes mean_lanes(width, 0), m2_lanes(width, 0), sum_lanes(width);
  float *means = mean_lanes.data(), *m2 = m2_lanes.data(), *sums = sum_lanes.data();
  float tiles = 0;
  int last_length = 0;
  tiling.for_each_tile(task, [&](int64_t offset, int64_t length) {
    const float *value = values.read(offset, length), share = 1 / ++tiles;
    last_length = static_cast<int>(length);
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      const float distance = value[i] - means[i], mean = means[i] + distance * share;
      m2[i] += distance * (value[i] - mean);
      means[i] = mean;
    }
  });

  const auto count = static_cast<float>(tiling.rows_in(task));
  const auto count_in = [=](int lane) { return lane < last_length ? tiles : tiles - 1; };
  for (int i = 0; i < width; ++i) sums[i] = count_in(i) * means[i];
  tiling.fold<fn::Sum>(sums);
  const Lanes overall = tiling.repeat([&](int64_t c) { return sums[c] / count; });
  const float* mean = overall.data();
  for (int i = 0; i < width; ++i) m2[i] += count_in(i) * (means[i] - mean[i]) * (means[i] - mean[i]);
  tiling.fold<fn::Sum>(m2);
  for (int64_t c = 0; c < channels; ++c) out[c] = {count, mean[c], m2[c]};
}

}  // namespace

void CpuBackend::moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) {
  const Tiling tiling(rows, channels);
  std::vector<Moments> partials(tiling.tasks() * channels);
  parallel_simd(tiling.tasks(),
                [&](int64_t task) { measure_task(tiling, task, channels, x, &partials[task * channels]); });
  std::fill_n(out, channels, Moments{});
  for (int64_t task = 0; task < tiling.tasks(); ++task) {
    for (int64_t c = 0; c < channels; ++c) out[c] = Moments::merge(out[c], partials[task * channels + c]);
  }
  if (next != nullptr) run(*next);
}

}  // namespace lockstep::kernels::cpu
