#pragma once

#include <cmath>

#include "lockstep/kernels/window.hpp"

// Resizing and uneven averages. Along each axis, an output is a weighted sum of a run of inputs, and the runs only
// move forwards. The outputs that use an input are then a run too, so the gradient is the same kind of sum.
namespace lockstep::kernels {

struct Run {
  int32_t begin, end;

  int32_t size() const { return end - begin; }
};

/// The inputs of one output. Those beyond the fourth have its weight.
struct Blend {
  Run run;
  float weights[4];

  static LOCKSTEP_PORTABLE Blend even(int64_t begin, int64_t end, int64_t divisor) {
    const float share = 1 / static_cast<float>(divisor);
    return {{static_cast<int32_t>(begin), static_cast<int32_t>(end)}, {share, share, share, share}};
  }
  static LOCKSTEP_PORTABLE Blend only(int64_t input) { return even(input, input + 1, 1); }
  LOCKSTEP_PORTABLE float weight(int input) const { return weights[std::min(input - run.begin, 3)]; }
};

/// Gives each output its Blend, and rounds as PyTorch does.
struct BlendRule {
  enum class Kind {
    kNearest,
    kNearestExact,
    kLinear,
    kCubic,
    kWindowMean,    ///< Of the part of a sliding window that is inside the input and its padding.
    kAdaptiveMean,  ///< Of as many nearly equal windows as there are outputs.
    kAdaptiveTaps,  ///< Lays such windows side by side, each filled to the kernel's size with its last value.
  };

  Kind kind;
  float steps[3] = {1, 1, 1};  ///< From one output to the next, in inputs.
  bool align_corners = false, counts_padding = false;

  LOCKSTEP_PORTABLE Blend operator()(const WindowAxis& axis, float step, int64_t output) const {
    if (kind == Kind::kWindowMean) return window_mean(axis, output);
    if (kind == Kind::kAdaptiveMean || kind == Kind::kAdaptiveTaps) return adaptive(axis, output);
    const auto corner = static_cast<float>(output), centre = corner + 0.5F;
    if (kind == Kind::kNearest || kind == Kind::kNearestExact || axis.input == 1) {
      return Blend::only(
          std::min(static_cast<int64_t>(step * (kind == Kind::kNearest ? corner : centre)), axis.input - 1));
    }
    const float place = align_corners ? step * corner : fmaf(step, centre, -0.5F);
    return between(static_cast<int>(axis.input), kind == Kind::kLinear ? fmaxf(place, 0) : place);
  }

 private:
  LOCKSTEP_PORTABLE Blend window_mean(const WindowAxis& axis, int64_t output) const {
    const int64_t start = output * axis.stride - axis.padding;
    const int64_t stop = std::min(start + axis.kernel, axis.input + axis.padding);
    const int64_t begin = std::max<int64_t>(start, 0), end = std::min(stop, axis.input);
    return Blend::even(begin, end, counts_padding ? stop - start : end - begin);
  }

  LOCKSTEP_PORTABLE Blend adaptive(const WindowAxis& axis, int64_t output) const {
    const int64_t windows = axis.output / axis.kernel, window = output / axis.kernel;
    const int64_t begin = window * axis.input / windows, end = ceil_div((window + 1) * axis.input, windows);
    if (kind == Kind::kAdaptiveMean) return Blend::even(begin, end, end - begin);
    return Blend::only(std::min(begin + output % axis.kernel, end - 1));
  }

  /// Keys's cubic, with the slope of -3/4 that PyTorch and OpenCV give it, or a straight line.
  LOCKSTEP_PORTABLE float weight_at(float distance) const {
    if (kind == Kind::kLinear) return fmaxf(1 - distance, 0);
    if (distance <= 1) return (1.25F * distance - 2.25F) * distance * distance + 1;
    return ((-0.75F * distance + 3.75F) * distance - 6) * distance + 3;
  }

  /// A neighbour beyond the edge is the value at the edge.
  LOCKSTEP_PORTABLE Blend between(int size, float place) const {
    const int left = std::min(static_cast<int>(floorf(place)), size - 1), reach = kind == Kind::kCubic ? 2 : 1;
    const float fraction = fminf(place - static_cast<float>(left), 1);
    Blend blend = {{std::max(left + 1 - reach, 0), std::min(left + 1 + reach, size)}, {}};
    for (int tap = 1 - reach; tap <= reach; ++tap) {
      const int slot = std::min(std::max(left + tap, 0), size - 1) - blend.run.begin;
      const float weight = weight_at(fabsf(static_cast<float>(tap) - fraction));
      for (int i = 0; i < 4; ++i) blend.weights[i] += i == slot ? weight : 0.F;
    }
    return blend;
  }
};

/// Computes y from x, or the gradient of x from that of y. Both are dense (batch, spatial..., channels) arrays, and the
/// window has few positions.
struct Resampling {
  BlendRule rule;
  bool backward;
  int64_t batch, channels;
  Window window;
  Elements x, y;

  Elements source() const { return backward ? y : x; }
  Elements result() const { return backward ? x : y; }
  Dims source_sizes() const { return window.last(3, backward ? &WindowAxis::output : &WindowAxis::input); }
  Dims result_sizes() const { return window.last(3, backward ? &WindowAxis::input : &WindowAxis::output); }
};

/// For each place of the result along each axis, the places of the source that it sums, and their weights.
class BlendTables {
 public:
  static int64_t bytes(const Resampling& problem) {
    return 3 * length(problem) * static_cast<int64_t>(sizeof(Blend) + sizeof(Run));
  }
  BlendTables(const Resampling& problem, void* memory)
      : length_(length(problem)),
        blends_(static_cast<Blend*>(memory)),
        uses_(problem.backward ? reinterpret_cast<Run*>(blends_ + 3 * length_) : nullptr) {}

  /// They are filled by calling `list_blends` for each index below this, and for a gradient then `list_uses`.
  int64_t count() const { return 3 * length_; }
  LOCKSTEP_PORTABLE void list_blends(const Resampling& problem, int64_t index) const {
    const auto [axis, output] = divide(index, length_);
    const WindowAxis& sizes = problem.window.axes[axis];
    if (output < sizes.output) blends_[index] = problem.rule(sizes, problem.rule.steps[axis], output);
  }
  LOCKSTEP_PORTABLE void list_uses(const Resampling& problem, int64_t index) const {
    const auto [axis, input] = divide(index, length_);
    const WindowAxis& sizes = problem.window.axes[axis];
    if (input >= sizes.input) return;
    const Blend* blends = blends_ + axis * length_;
    uses_[index] = {first_beyond<&Run::end>(blends, sizes.output, input),
                    first_beyond<&Run::begin>(blends, sizes.output, input)};
  }

  LOCKSTEP_PORTABLE Run sources(int axis, int place) const {
    return uses_ != nullptr ? uses_[axis * length_ + place] : blends_[axis * length_ + place].run;
  }
  LOCKSTEP_PORTABLE float weight(int axis, int place, int source) const {
    const Blend* blends = blends_ + axis * length_;
    return uses_ != nullptr ? blends[source].weight(place) : blends[place].weight(source);
  }

 private:
  static int64_t length(const Resampling& problem) {
    int64_t most = 0;
    for (const WindowAxis& axis : problem.window.axes) most = std::max({most, axis.input, axis.output});
    return most;
  }

  template <int32_t Run::*Bound>
  static LOCKSTEP_PORTABLE int32_t first_beyond(const Blend* blends, int64_t count, int64_t input) {
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      const bool beyond = blends[middle].run.*Bound > input;
      low = beyond ? low : middle + 1;
      high = beyond ? middle : high;
    }
    return static_cast<int32_t>(low);
  }

  int64_t length_;
  Blend* blends_;
  Run* uses_;
};

}  // namespace lockstep::kernels
