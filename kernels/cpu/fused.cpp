#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/dropout_draws.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

/// What the loops read for one tile. Parts that the problem lacks are neutral, so that one loop serves many cases.
struct Tile {
  const float *x, *mean, *scale, *shift, *residual;
  /// Bytes make the compiler take four vectors in each turn of a loop, whose long chains of arithmetic then overlap.
  const uint8_t* kept;
  float boost;

  float keep(int64_t i) const { return kept[i] != 0 ? boost : 0.F; }
  float normalised(int64_t i) const { return (x[i] - mean[i]) * scale[i] + shift[i]; }
};

/// Calls `body(function, plus)`. `plus(value, terms, i)` adds `terms[i]`, unless the tile has nothing to add.
template <class F, class Body>
void specialise(const F& activation, bool adds, const Body& body) {
  with_function(activation, [&](auto function) {
    if (adds) return body(function, [](float value, const float* terms, int64_t i) { return value + terms[i]; });
    body(function, [](float value, const float* /*terms*/, int64_t /*i*/) { return value; });
  });
}

class Tiles : public Tiling {
 public:
  explicit Tiles(const Fused& problem)
      : Tiling(problem.rows, problem.channels),
        problem_(problem),
        zeros_(width(), 0),
        mean_(norm_row(kMean)),
        scale_(norm_row(kScale)),
        shift_(norm_row(kShift)) {}

  /// Calls `body(tile, offset, length)` for each tile of the task.
  template <class Body>
  void visit(int64_t task, const Body& body) const {
    std::vector<uint8_t> kept(width(), 1);
    const Window32 x(problem_.x, width()), residual(problem_.residual, width());
    for_each_tile(task, [&](int64_t offset, int64_t length) {
      if (problem_.dropout) draw_kept(problem_.dropout, offset, length, kept.data());
      body(Tile{x.read(offset, length), mean_.data(), scale_.data(), shift_.data(),
                or_zeros(residual.read(offset, length)), kept.data(), problem_.dropout.scale},
           offset, length);
    });
  }

  bool has_residual() const { return static_cast<bool>(problem_.residual); }
  const float* or_zeros(const float* values) const { return values != nullptr ? values : zeros_.data(); }

 private:
  Lanes norm_row(NormRow row) const {
    const float* values = problem_.norm_row(row);
    return repeat([&](int64_t c) { return values != nullptr ? values[c] : problem_.absent(row); });
  }

  const Fused& problem_;
  Lanes zeros_, mean_, scale_, shift_;
};

template <class F>
void forward(const Tiles& tiles, F activation, Elements y) {
  const bool has_residual = tiles.has_residual();
  parallel_simd(tiles.tasks(), [&](int64_t task) {
    const Window32 results(y, tiles.width());
    tiles.visit(task, [=, &results](Tile tile, int64_t offset, int64_t length) {
      specialise(activation, has_residual, [=, out = results.place(offset)](auto function, auto plus) {
#pragma omp simd
        for (int64_t i = 0; i < length; ++i)
          out[i] = function(plus(tile.normalised(i), tile.residual, i)) * tile.keep(i);
      });
      results.write(offset, length);
    });
  });
}

/// Leaves each task's sums of dz and of dz * (x - mean) in its row of `partials`, which is (tasks, 2, channels).
template <class F>
void backward(const Tiles& tiles, int64_t channels, F activation, Terms dy, Elements dz, float* partials) {
  const bool adds = tiles.has_residual() || dy.second;
  parallel_simd(tiles.tasks(), [&](int64_t task) {
    const Lanes sum_lanes(tiles.width(), 0);
    const Lanes moment_lanes(tiles.width(), 0);
    float* sums = sum_lanes.data();
    float* moments = moment_lanes.data();
    const Lanes discarded(dz ? 0 : tiles.width());
    const Window32 firsts(dy.first, tiles.width()), seconds(dy.second, tiles.width()), results(dz, tiles.width());
    tiles.visit(task, [&, activation, sums, moments](Tile tile, int64_t offset, int64_t length) {
      const float *first = firsts.read(offset, length), *second = tiles.or_zeros(seconds.read(offset, length));
      float* out = dz ? results.place(offset) : discarded.data();
      // A local copy of the function is known not to change, which lets the loop vectorise.
      specialise(activation, adds, [=](auto function, auto plus) {
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) {
          const float z = plus(tile.normalised(i), tile.residual, i);
          const float gradient = plus(first[i], second, i) * tile.keep(i) * function.slope(z);
          sums[i] += gradient;
          moments[i] += gradient * (tile.x[i] - tile.mean[i]);
          out[i] = gradient;
        }
      });
      if (dz) results.write(offset, length);
    });
    tiles.fold<fn::Sum>(sums);
    tiles.fold<fn::Sum>(moments);
    std::copy_n(sums, channels, partials + 2 * task * channels);
    std::copy_n(moments, channels, partials + (2 * task + 1) * channels);
  });
}

}  // namespace

void CpuBackend::fused_forward(const Fused& problem, Elements y) {
  std::visit([&](auto activation) { forward(Tiles(problem), activation, y); }, simplified(problem.activation));
}

void CpuBackend::fused_backward(const Fused& problem, Terms dy, Elements dz, NormSums sums) {
  const int64_t channels = problem.channels;
  const Tiles tiles(problem);
  std::vector<float> partials(tiles.tasks() * 2 * channels);
  std::visit([&](auto f) { backward(tiles, channels, f, dy, dz, partials.data()); }, simplified(problem.activation));
  if (problem.norm == nullptr) return;
  Tiling::fold_rows<fn::Sum>(partials.data(), tiles.tasks(), 2 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    sums.bias[c] = partials[c];
    sums.weight[c] = partials[channels + c] * problem.norm[kInverseStd * channels + c];
  }
}

void CpuBackend::norm_backward(const Fused& problem, Elements dy, NormSums sums, Elements dx) {
  const Tiles tiles(problem);
  const auto repeat = [&](float NormGradient::*field) {
    return tiles.repeat([&](int64_t c) {
      const auto row = [&](NormRow which) { return problem.norm[which * problem.channels + c]; };
      const auto gradient =
          NormGradient::of(row(kMean), row(kInverseStd), row(kScale), row(kInverseCount), sums.bias[c], sums.weight[c]);
      return gradient.*field;
    });
  };
  const Lanes slopes = repeat(&NormGradient::slope), offsets = repeat(&NormGradient::offset);
  const auto activation = std::get<fn::LeakyRelu>(simplified(problem.activation));
  parallel_simd(tiles.tasks(), [&](int64_t task) {
    const Window32 gradients(dy, tiles.width()), results(dx, tiles.width());
    tiles.visit(task, [&, activation, slope = slopes.data(), offset = offsets.data()](Tile tile, int64_t start,
                                                                                      int64_t length) {
      const float* in = gradients.read(start, length);
      float* out = results.place(start);
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) {
        const NormGradient back{tile.mean[i], tile.scale[i], slope[i], offset[i]};
        out[i] = back(in[i] * activation.slope(tile.normalised(i)), tile.x[i]);
      }
      results.write(start, length);
    });
  });
}

}  // namespace lockstep::kernels::cpu
