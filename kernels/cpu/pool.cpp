#include <algorithm>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/device.hpp"

namespace lockstep::kernels::cpu {
namespace {

/// The taps of one axis of a window that lie inside the input.
struct Taps {
  Taps(const WindowAxis& axis, int64_t output)
      : start(output * axis.stride - axis.padding),
        first(start < 0 ? ceil_div(-start, axis.dilation) : 0),
        end(start + (axis.kernel - 1) * axis.dilation < axis.input ? axis.kernel
                                                                   : ceil_div(axis.input - start, axis.dilation)) {}
  int64_t start, first, end;
};

/// Calls `visit(input, output, tap, is_first)` for each tap of each window of the first sample, with the offsets of the
/// two rows of channels. The windows come in order, and so do their taps.
template <class Visit>
void for_each_tap(const Pooling& problem, const Visit& visit) {
  const WindowAxis d = problem.window.axes[0], h = problem.window.axes[1], w = problem.window.axes[2];
  const int64_t channels = problem.channels;
  int64_t output = 0;
  const auto visit_window = [&](Taps ds, Taps hs, Taps ws) {
    bool is_first = true;
    for (int64_t i = ds.first; i < ds.end; ++i) {
      for (int64_t j = hs.first; j < hs.end; ++j) {
        const int64_t plane = ds.start + i * d.dilation;
        const int64_t row = (plane * h.input + hs.start + j * h.dilation) * w.input + ws.start;
        for (int64_t k = ws.first; k < ws.end; ++k, is_first = false) {
          visit((row + k * w.dilation) * channels, output, static_cast<float>((i * h.kernel + j) * w.kernel + k),
                is_first);
        }
      }
    }
  };
  for (int64_t i = 0; i < d.output; ++i) {
    for (int64_t j = 0; j < h.output; ++j) {
      for (int64_t k = 0; k < w.output; ++k, output += channels) visit_window({d, i}, {h, j}, {w, k});
    }
  }
}

void take_greatest(const Pooling& problem) {
  const int64_t channels = problem.channels;
  std::vector<float> discarded(problem.winners ? 0 : channels);
  for_each_tap(problem, [&](int64_t input, int64_t output, float tap, bool is_first) {
    const float* x = problem.x.as<float>() + input;
    float* y = problem.y.as<float>() + output;
    float* winner = problem.winners ? problem.winners.as<float>() + output : discarded.data();
    if (is_first) {
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) {
        winner[c] = tap;
        y[c] = x[c];
      }
      return;
    }
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      winner[c] += x[c] > y[c] ? tap - winner[c] : 0.F;
      y[c] = math::max(x[c], y[c]);
    }
  });
}

void take_average(const Pooling& problem, float share) {
  const int64_t channels = problem.channels;
  for_each_tap(problem, [&](int64_t input, int64_t output, float /*tap*/, bool is_first) {
    const float* x = problem.x.as<float>() + input;
    float* y = problem.y.as<float>() + output;
    if (is_first) std::fill_n(y, channels, 0.F);
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) y[c] += x[c] * share;
  });
}

void spread_gradient(const Pooling& problem, float share) {
  const int64_t channels = problem.channels, size = problem.window.volume(&WindowAxis::input) * channels;
  std::fill_n(problem.x.as<float>(), size, 0.F);
  for_each_tap(problem, [&](int64_t input, int64_t output, float tap, bool /*is_first*/) {
    float* dx = problem.x.as<float>() + input;
    const float* dy = problem.y.as<float>() + output;
    if (problem.kind == Pooling::Kind::kAverage) {
#pragma omp simd
      for (int64_t c = 0; c < channels; ++c) dx[c] += dy[c] * share;
      return;
    }
    const float* winner = problem.winners.as<float>() + output;
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) dx[c] += fn::Weigh{}(dy[c], fn::Equal{}(winner[c], tap));
  });
}

}  // namespace

void CpuBackend::pool(const Pooling& problem) {
  const float share = 1 / static_cast<float>(problem.window.volume(&WindowAxis::kernel));
  const int64_t large = problem.window.volume(&WindowAxis::input) * problem.channels;
  const int64_t small = problem.window.volume(&WindowAxis::output) * problem.channels;
  const int64_t tasks = std::min<int64_t>(problem.batch, cpu_threads());
  parallel_simd(tasks, [&](int64_t task) {
    const Window32 x(problem.x, large), y(problem.y, small), winners(problem.winners, small);
    for (int64_t sample = task * problem.batch / tasks; sample < (task + 1) * problem.batch / tasks; ++sample) {
      Pooling one = problem;
      one.x = {x.place(sample * large)};
      one.y = {y.place(sample * small)};
      if (problem.winners) one.winners = {winners.place(sample * small)};
      if (problem.backward) {
        y.read(sample * small, small);
        winners.read(sample * small, small);
        spread_gradient(one, share);
        x.write(sample * large, large);
        continue;
      }
      x.read(sample * large, large);
      problem.kind == Pooling::Kind::kMax ? take_greatest(one) : take_average(one, share);
      y.write(sample * small, small);
      if (problem.winners) winners.write(sample * small, small);
    }
  });
}

}  // namespace lockstep::kernels::cpu
