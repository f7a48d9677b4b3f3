#include "lockstep/kernels/folding.hpp"

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kRowsInTask = 64;

void scale_weights(const Folding& problem, const float* gains, const float* intercepts) {
  const int64_t width = problem.width, room = problem.room;
  parallel_simd(ceil_div(problem.outputs, kRowsInTask), [&, gains, intercepts, width](int64_t task) {
    const Window32 scaled(problem.scaled, room), offsets(problem.offsets, 1);
    const Lanes lanes(width);
    for (int64_t row = task * kRowsInTask; row < std::min(problem.outputs, (task + 1) * kRowsInTask); ++row) {
      const float* weight = problem.weight + row * width;
      float *out = scaled.place(row * room), *terms = lanes.data();
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) {
        out[c] = weight[c] * gains[c];
        terms[c] = weight[c] * intercepts[c];
      }
      std::fill(out + width, out + room, 0.F);
      scaled.write(row * room, room);
      Tiling::fold_rows<fn::Sum>(terms, width, 1);
      *offsets.place(row) = terms[0] + (problem.bias != nullptr ? problem.bias[row] : 0.F);
      offsets.write(row, 1);
    }
  });
}

void unfold_gradients(const Folding& problem, const float* gains, const float* intercepts) {
  const int64_t width = problem.width, tasks = ceil_div(problem.outputs, kRowsInTask);
  const Lanes partials(tasks * 2 * width, 0);
  parallel_simd(tasks, [&, gains, intercepts, width](int64_t task) {
    float *sums = partials.data() + task * 2 * width, *moments = sums + width;
    for (int64_t row = task * kRowsInTask; row < std::min(problem.outputs, (task + 1) * kRowsInTask); ++row) {
      const float *weight = problem.weight + row * width, *d_scaled = problem.d_scaled + row * problem.room;
      const float d_offset = problem.d_offsets[row];
      float* out = problem.d_weight + row * width;
#pragma omp simd
      for (int64_t c = 0; c < width; ++c) {
        out[c] = d_scaled[c] * gains[c] + d_offset * intercepts[c];
        sums[c] += d_offset * weight[c];
        moments[c] += d_scaled[c] * weight[c];
      }
    }
  });
  Tiling::fold_rows<fn::Sum>(partials.data(), tasks, 2 * width);
  for (int64_t c = 0; c < width; ++c) problem.write_norm_gradients(c, partials.data()[c], partials.data()[width + c]);
}

}  // namespace

void CpuBackend::fold(const Folding& problem) {
  const Tiling row(1, problem.width);
  const Lanes gains = row.repeat([&](int64_t c) { return problem.channel(c).gain; });
  const Lanes intercepts = row.repeat([&](int64_t c) { return problem.channel(c).intercept; });
  (problem.d_scaled != nullptr ? unfold_gradients : scale_weights)(problem, gains.data(), intercepts.data());
}

}  // namespace lockstep::kernels::cpu
