#include "lockstep/kernels/cpu/sweep.hpp"

namespace lockstep::kernels::cpu {

Sweep::Axis::Axis(const WindowAxis& window, bool transposed, int64_t remainder, int64_t most_in_tile)
    : source_size(transposed ? window.output : window.input),
      result_size(transposed ? window.input : window.output),
      kernel(window.kernel),
      first(remainder),
      spacing(transposed ? window.stride : 1),
      step(transposed ? 1 : window.stride),
      count(ceil_div(result_size - first, spacing)),
      in_tile(count > 0 ? ceil_div(count, ceil_div(count, most_in_tile)) : 1),
      step_in_block(step) {
  for (int64_t tap = 0; tap < kernel; ++tap) {
    const int64_t shift = tap * window.dilation - window.padding;
    if (!transposed) taps.push_back({shift, tap});
    if (transposed && (first - shift) % spacing == 0) taps.insert(taps.begin(), {(first - shift) / spacing, tap});
  }
  if (taps.empty()) return;
  const int64_t lowest = taps.front().in_a, length = (in_tile - 1) * step + taps.back().in_a - lowest + 1;
  if (length <= std::ssize(taps) * in_tile) {
    in_run = length;
    for (int64_t i = 0; i < length; ++i) reads.push_back(lowest + i);
    for (Offsets& tap : taps) tap.in_a -= lowest;
    return;
  }
  // Taps that are far apart each get a copy of their own.
  step_in_block = 1;
  in_run = in_tile;
  for (Offsets& tap : taps) {
    for (int64_t q = 0; q < in_tile; ++q) reads.push_back(tap.in_a + q * step);
    tap.in_a = std::ssize(reads) - in_tile;
  }
}

std::vector<Sweep> Sweep::all_of(const Convolution& problem, bool transposed, int64_t pitch) {
  constexpr int64_t kMostInTile[3][3] = {{1, 1, 288}, {1, 18, 32}, {6, 6, 16}};
  const auto& axes = problem.window.axes;
  const auto axis = [&](int which, int64_t remainder) {
    return Axis(axes[which], transposed, remainder, kMostInTile[problem.window.rank - 1][which]);
  };
  std::vector<Sweep> sweeps;
  for (int64_t i = 0; i < (transposed ? problem.window.volume(&WindowAxis::stride) : 1); ++i) {
    const auto [rest, w] = divide(i, axes[2].stride);
    const auto [d, h] = divide(rest, axes[1].stride);
    sweeps.push_back({problem.batch, pitch, {axis(0, d), axis(1, h), axis(2, w)}});
  }
  return sweeps;
}

std::vector<Offsets> Sweep::taps() const {
  std::vector<Offsets> taps;
  for (const Offsets& d : axes_[0].taps) {
    for (const Offsets& h : axes_[1].taps) {
      for (const Offsets& w : axes_[2].taps) {
        taps.push_back(
            {in_block(d.in_a, h.in_a, w.in_a), (d.other * axes_[1].kernel + h.other) * axes_[2].kernel + w.other});
      }
    }
  }
  return taps;
}

void Sweep::list_places(int64_t tile, int64_t channels, std::vector<Offsets>& places) const {
  const Corner corner = corner_of(tile);
  const auto count = [&](int axis) { return std::min(axes_[axis].in_tile, axes_[axis].count - corner.first[axis]); };
  const auto in_result = [&](int64_t outer, int axis, int64_t q) {
    return outer * axes_[axis].result_size + axes_[axis].first + (corner.first[axis] + q) * axes_[axis].spacing;
  };
  const Offsets step = {axes_[2].step_in_block * pitch_, axes_[2].spacing * channels};
  places.resize(count(0) * count(1) * count(2));
  Offsets* next = places.data();
  for (int64_t i = 0; i < count(0); ++i) {
    for (int64_t j = 0; j < count(1); ++j) {
      const int64_t in_a = in_block(i * axes_[0].step_in_block, j * axes_[1].step_in_block, 0);
      const int64_t other = in_result(in_result(in_result(corner.sample, 0, i), 1, j), 2, 0) * channels;
      for (int64_t k = 0, end = count(2); k < end; ++k) *next++ = {in_a + k * step.in_a, other + k * step.other};
    }
  }
}

Sweep::Corner Sweep::corner_of(int64_t tile) const {
  Corner corner{tile, {}};
  for (int axis = 2; axis >= 0; --axis) {
    const auto [rest, index] = divide(corner.sample, axes_[axis].tiles());
    corner.first[axis] = index * axes_[axis].in_tile;
    corner.sample = rest;
  }
  return corner;
}

}  // namespace lockstep::kernels::cpu
