#include "lockstep/kernels/group_norm.hpp"

#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

/// A sample is finished before the next is begun, so that its second pass may find it in the cache.
class Sample {
 public:
  Sample(const GroupNorm& problem, int64_t index)
      : problem_(problem),
        tiling_(problem.positions, problem.channels),
        first_channel_(index * problem.channels),
        first_group_(index * problem.groups_in_sample()),
        start_(first_channel_ * problem.positions) {}

  void forward(CpuBackend& backend) const {
    std::vector<Moments> moments(problem_.channels);
    backend.moments(problem_.positions, problem_.channels, problem_.x + start_, moments.data(), nullptr);
    for (int64_t group = 0; group < problem_.groups_in_sample(); ++group) {
      problem_.standardise(first_group_ + group, &moments[group * problem_.group_size]);
    }
    const Lanes means = by_group(problem_.saved.mean + first_group_), biases = by_channel(problem_.bias);
    const Lanes scales = tiling_.repeat(
        [&](int64_t c) { return problem_.saved.inverse_std[first_group_ + group_of(c)] * problem_.weight[c]; });
    write([mean = means.data(), scale = scales.data(), bias = biases.data()](Values x, Values /*dy*/, int64_t i) {
      return (x[i] - mean[i]) * scale[i] + bias[i];
    });
  }

  void backward() const {
    const Lanes means = by_group(problem_.saved.mean + first_group_);
    const Lanes scales = by_group(problem_.saved.inverse_std + first_group_);
    const auto z = [mean = means.data(), scale = scales.data()](Values x, int64_t i) {
      return (x[i] - mean[i]) * scale[i];
    };
    sum_channels(z);
    std::vector<GroupNorm::GradientMeans> groups(problem_.groups_in_sample());
    for (size_t group = 0; group < groups.size(); ++group)
      groups[group] = problem_.gradient_means(first_group_ + group);
    const Lanes weights = by_channel(problem_.weight);
    const Lanes firsts = tiling_.repeat([&](int64_t c) { return groups[group_of(c)].dz; });
    const Lanes seconds = tiling_.repeat([&](int64_t c) { return groups[group_of(c)].dz_z; });
    write([z, weight = weights.data(), scale = scales.data(), first = firsts.data(), second = seconds.data()](
              Values x, Values dy, int64_t i) {
      return through_standardisation(dy[i] * weight[i], z(x, i), scale[i], first[i], second[i]);
    });
  }

 private:
  using Values = const float*;

  Window32 own(Elements array) const { return {array ? array + start_ : array, tiling_.width()}; }
  int64_t group_of(int64_t channel) const { return divide(channel, problem_.group_size).quotient; }
  Lanes by_channel(const float* values) const {
    return tiling_.repeat([=](int64_t c) { return values[c]; });
  }
  Lanes by_group(const float* values) const {
    return tiling_.repeat([&](int64_t c) { return values[group_of(c)]; });
  }

  /// `value` takes a tile of x and of dy, and an index into them.
  template <class Value>
  void write(const Value& value) const {
    parallel_simd(tiling_.tasks(), [&](int64_t task) {
      const Window32 xs = own(problem_.x), dys = own(problem_.dy), results = own(problem_.out);
      tiling_.for_each_tile(task, [&, value](int64_t offset, int64_t length) {
        const Values x = xs.read(offset, length), dy = dys.read(offset, length);
        float* out = results.place(offset);
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) out[i] = value(x, dy, i);
        results.write(offset, length);
      });
    });
  }

  template <class Z>
  void sum_channels(const Z& z) const {
    const int64_t channels = problem_.channels;
    std::vector<float> partials(tiling_.tasks() * 2 * channels);
    parallel_simd(tiling_.tasks(), [&](int64_t task) {
      const Lanes moment_lanes(tiling_.width(), 0), sum_lanes(tiling_.width(), 0);
      float *moments = moment_lanes.data(), *sums = sum_lanes.data();
      const Window32 xs = own(problem_.x), dys = own(problem_.dy);
      tiling_.for_each_tile(task, [&, z, moments, sums](int64_t offset, int64_t length) {
        const Values x = xs.read(offset, length), dy = dys.read(offset, length);
#pragma omp simd
        for (int64_t i = 0; i < length; ++i) {
          moments[i] += dy[i] * z(x, i);
          sums[i] += dy[i];
        }
      });
      tiling_.fold<fn::Sum>(moments);
      tiling_.fold<fn::Sum>(sums);
      std::copy_n(moments, channels, &partials[2 * task * channels]);
      std::copy_n(sums, channels, &partials[(2 * task + 1) * channels]);
    });
    Tiling::fold_rows<fn::Sum>(partials.data(), tiling_.tasks(), 2 * channels);
    std::copy_n(partials.data(), channels, problem_.weight_sums + first_channel_);
    std::copy_n(partials.data() + channels, channels, problem_.bias_sums + first_channel_);
  }

  const GroupNorm& problem_;
  Tiling tiling_;
  int64_t first_channel_, first_group_, start_;
};

}  // namespace

void CpuBackend::group_norm(const GroupNorm& problem) {
  const auto run_sample = [&](int64_t index) {
    const Sample sample(problem, index);
    problem.dy ? sample.backward() : sample.forward(*this);
  };
  // The threads share the samples or each one's tasks, whichever are more. The results are the same.
  if (problem.samples > Tiling(problem.positions, problem.channels).tasks()) {
    return parallel_for(problem.samples, run_sample);
  }
  for (int64_t index = 0; index < problem.samples; ++index) run_sample(index);
}

}  // namespace lockstep::kernels::cpu
