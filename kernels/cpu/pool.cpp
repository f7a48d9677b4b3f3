#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/packs.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"

// Both ways, each result gathers what it is made of, so it stays in registers and is rounded once.
namespace lockstep::kernels::cpu {
namespace {

/// A source's offset and the number of its tap, or one axis's part of them.
struct Link {
  int64_t offset = 0;
  float tap = 0;

  Link operator+(Link other) const { return {offset + other.offset, tap + other.tap}; }
};

/// Evenly spaced links.
struct Run {
  Link first;
  int64_t count = 0;
};

/// For each position of the result along an axis, the positions of the source that a tap joins it to.
struct Reach {
  Reach(const WindowAxis& axis, bool backward, int64_t pitch, int64_t taps_in_step)
      : runs(backward ? axis.input : axis.output) {
    const auto link = [=](int64_t source, int64_t tap) {
      return Link{source * pitch, static_cast<float>(tap * taps_in_step)};
    };
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    step = backward ? link(axis.dilation / common, -axis.stride / common) : link(axis.dilation, 1);
    for (int64_t output = 0; output < axis.output; ++output) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const int64_t input = output * axis.stride - axis.padding + tap * axis.dilation;
        if (input < 0 || input >= axis.input) continue;
        Run& run = runs[backward ? input : output];
        if (run.count++ == 0) run.first = link(backward ? output : input, tap);
      }
    }
  }

  std::vector<Run> runs;
  Link step{};
};

template <class Use>
void for_each_link(Link start, const Run& run, Link step, const Use& use) {
  Link link = start + run.first;
  for (int64_t i = 0; i < run.count; ++i, link = link + step) use(link);
}

/// The sources of one pack of results: those `across` each of `lines`.
struct Sources {
  std::span<const Link> lines;
  Run across;
  Link step;
  int64_t column;

  Link first() const { return lines[0] + across.first + Link{column}; }
  template <class Use>
  void each(const Use& use) const {
    for (const Link& line : lines)
      for_each_link(line + Link{column}, across, step, [&](Link link) { use(link.offset, link.tap); });
  }
};

/// Calls `make(sources, index)` for each pack of the result. The last of a position's packs may overlap the one before.
template <int Width, class Make>
void for_each_pack(const Pooling& problem, const Make& make) {
  const auto& axes = problem.window.axes;
  const int64_t pitch = problem.channels;
  const auto sizes = problem.window.last(3, problem.backward ? &WindowAxis::output : &WindowAxis::input);
  const auto results = problem.window.last(3, problem.backward ? &WindowAxis::input : &WindowAxis::output);
  const Reach across(axes[2], problem.backward, pitch, 1);
  const Reach down(axes[1], problem.backward, pitch * sizes[2], axes[2].kernel);
  const Reach deep(axes[0], problem.backward, pitch * sizes[2] * sizes[1], axes[2].kernel * axes[1].kernel);
  const int64_t all_lines = problem.batch * results[0] * results[1], sample_size = pitch * sizes.product();
  const int64_t lines_in_task = ceil_div(kTaskSize, pitch * std::max(axes[2].input, axes[2].output));
  parallel_simd(ceil_div(all_lines, lines_in_task), [&](int64_t task) {
    const Make own = make;  // Copies are known not to change.
    const int64_t channels = problem.channels, length = results[2];
    const Link step = across.step;
    const Run* runs = across.runs.data();
    std::vector<Link> lines;
    for (int64_t line = task * lines_in_task; line < std::min(all_lines, (task + 1) * lines_in_task); ++line) {
      const auto [plane, row] = divide(line, results[1]);
      const auto [sample, depth] = divide(plane, results[0]);
      lines.clear();
      for_each_link({sample * sample_size}, deep.runs[depth], deep.step, [&](Link start) {
        for_each_link(start, down.runs[row], down.step, [&](Link link) { lines.push_back(link); });
      });
      for (int64_t at = 0, index = line * length * channels; at < length; ++at, index += channels) {
        for (int64_t next = 0; next < channels; next += Width) {
          const int64_t column = std::min(next, channels - Width);
          own(Sources{lines, runs[at], step, column}, index + column);
        }
      }
    }
  });
}

template <class A>
void take_greatest(const Pooling& problem) {
  using Values = Pack<A::kWidth>;
  const std::vector<float> ones(problem.channels, 1);
  const float* scales = problem.scales != nullptr ? problem.scales : ones.data();
  for_each_pack<A::kWidth>(problem, [problem, scales](const Sources& sources, int64_t index) {
    Values best = A::load(problem.x.data, sources.first().offset), winner = Values::filled(sources.first().tap);
    const float* scale = scales + sources.column;
    sources.each([&](int64_t source, float tap) {
      A::prefetch(problem.x.data, source);
      const Values& x = A::load(problem.x.data, source);
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) {
        const bool wins = Pooling::beats(x[lane], best[lane], scale[lane]);
        winner[lane] = wins ? tap : winner[lane];
        best[lane] = wins ? x[lane] : best[lane];
      }
    });
    A::store(problem.y.data, index, best);
    if (problem.winners) A::store(problem.winners.data, index, winner);
  });
}

template <class A>
void return_to_winners(const Pooling& problem) {
  for_each_pack<A::kWidth>(problem, [problem](const Sources& sources, int64_t index) {
    Pack<A::kWidth> sum = {};
    A::prefetch(problem.x.data, index);
    sources.each([&](int64_t source, float tap) {
      const auto &dy = A::load(problem.y.data, source), &winner = A::load(problem.winners.data, source);
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) sum[lane] += fn::Weigh{}(dy[lane], fn::Equal{}(winner[lane], tap));
    });
    A::store(problem.x.data, index, sum);
  });
}

/// An average and its gradient differ only in their direction.
template <class A>
void share_out(const Pooling& problem) {
  const float share = 1 / static_cast<float>(problem.window.volume(&WindowAxis::kernel));
  const Elements from = problem.backward ? problem.y : problem.x, to = problem.backward ? problem.x : problem.y;
  for_each_pack<A::kWidth>(problem, [=](const Sources& sources, int64_t index) {
    Pack<A::kWidth> sum = {};
    sources.each([&](int64_t source, float /*tap*/) {
      A::prefetch(from.data, source);
      const auto& values = A::load(from.data, source);
      LOCKSTEP_LANES
      for (int lane = 0; lane < A::kWidth; ++lane) sum[lane] += values[lane] * share;
    });
    A::store(to.data, index, sum);
  });
}

template <class A>
void pool_in_packs(const Pooling& problem) {
  if (problem.kind == Pooling::Kind::kAverage) return share_out<A>(problem);
  problem.backward ? return_to_winners<A>(problem) : take_greatest<A>(problem);
}

template <template <int> class A>
void pool_as(const Pooling& problem) {
  if (problem.channels >= 32) return pool_in_packs<A<32>>(problem);
  problem.channels >= 8 ? pool_in_packs<A<8>>(problem) : pool_in_packs<A<1>>(problem);
}

}  // namespace

void CpuBackend::pool(const Pooling& problem) {
  problem.x.dtype == DType::kBFloat16 ? pool_as<Bf16Access>(problem) : pool_as<Access>(problem);
}

}  // namespace lockstep::kernels::cpu
