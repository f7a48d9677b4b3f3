#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/reduce_task.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {

// A task's rows stay in cache, so it can afford two passes: the mean, then the deviations from it.
void CpuBackend::moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) {
  const Tiling tiling(rows, channels);
  std::vector<Moments> partials(tiling.tasks() * channels);
  parallel_simd(tiling.tasks(), [&](int64_t task) {
    const auto count = static_cast<float>(tiling.rows_in(task));
    const Window32 values(x, tiling.width());
    const Lanes sums(tiling.width()), m2(tiling.width());
    reduce_tiles<fn::Sum>(tiling, task, sums.data(), [&](int64_t offset, int64_t length) {
      return [value = values.read(offset, length)](int64_t i) { return value[i]; };
    });
    const Lanes means = tiling.repeat([&](int64_t c) { return sums.data()[c] / count; });
    reduce_tiles<fn::Sum>(tiling, task, m2.data(), [&](int64_t offset, int64_t length) {
      return [value = values.read(offset, length), mean = means.data()](int64_t i) {
        return (value[i] - mean[i]) * (value[i] - mean[i]);
      };
    });
    for (int64_t c = 0; c < channels; ++c) partials[task * channels + c] = {count, means.data()[c], m2.data()[c]};
  });
  std::fill_n(out, channels, Moments{});
  for (int64_t task = 0; task < tiling.tasks(); ++task) {
    for (int64_t c = 0; c < channels; ++c) out[c] = Moments::merge(out[c], partials[task * channels + c]);
  }
  if (next != nullptr) run(*next);
}

}  // namespace lockstep::kernels::cpu
