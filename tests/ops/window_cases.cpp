// Grouped and transposed convolutions, uneven pooling, resizing and padding.

#include <algorithm>
#include <optional>

#include "lockstep/engine/ops/pad.hpp"
#include "lockstep/engine/ops/resize.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

Dims spatial(const Dims& dims) { return dims.slice(2, dims.size()); }
int64_t along(const PerAxis& values, int axis) { return values.values[values.values.size() > 1 ? axis : 0]; }

/// An output is the bias, and the products of the weights with the inputs that `source(axis, output, tap)` names.
Array sum_products(const Arrays& in, const Shape& shape, int64_t groups, bool transposed,
                   const std::function<int64_t(int, int64_t, int64_t)>& source) {
  const Array &x = in[0], &weight = in[1];
  const int64_t inputs = x.shape[1] / groups, outputs = shape[1] / groups;
  return ref::generate(shape, [&](const Index& at) {
    Real sum = in[2][{at[1]}];
    ref::for_each_index(Dims{inputs}.joined(spatial(weight.shape)), [&](const Index& tap) {
      Index from{at[0], at[1] / outputs * inputs + tap[0]};
      for (int i = 0; i + 1 < tap.size(); ++i) {
        from.push_back(source(i, at[2 + i], tap[1 + i]));
        if (from.back() < 0 || from.back() >= x.shape[2 + i]) return;
      }
      const Index channels = transposed ? Index{from[1], at[1] % outputs} : Index{at[1], tap[0]};
      sum = sum + x[from] * weight[channels.joined(tap.slice(1, tap.size()))];
    });
    return sum;
  });
}

void add_convolution(Table& table, const char* name, const Shape& input, const Shape& weight, const Dims& output,
                     const ConvolutionOptions& options) {
  const auto source = [=](int axis, int64_t at, int64_t tap) {
    return at * along(options.stride, axis) - along(options.padding, axis) + tap * along(options.dilation, axis);
  };
  const Shape shape = Shape{input[0], weight[0]}.joined(output);
  table.push_back({name,
                   {{input}, parameter(weight), parameter({shape[1]})},
                   [=](const Tensors& x) { return convolution(x[0], x[1], x[2], options); },
                   [=](const Arrays& x) { return sum_products(x, shape, options.groups, false, source); }});
}

void add_transposed(Table& table, const char* name, const Shape& input, const Shape& weight, const Dims& output,
                    const TransposedOptions& options) {
  const auto source = [=](int axis, int64_t at, int64_t tap) {
    const int64_t start = at + along(options.padding, axis) - tap * along(options.dilation, axis);
    return start % along(options.stride, axis) == 0 ? start / along(options.stride, axis) : -1;
  };
  const Shape shape = Shape{input[0], weight[1] * options.groups}.joined(output);
  table.push_back({name,
                   {{input}, parameter(weight), parameter({shape[1]})},
                   [=](const Tensors& x) { return conv_transpose(x[0], x[1], x[2], options); },
                   [=](const Arrays& x) { return sum_products(x, shape, options.groups, true, source); }});
}

void add_convolutions(Table& table) {
  add_convolution(table, "conv1d_groups", {2, 6, 11}, {9, 2, 3}, {5}, {2, 1, 2, 3});
  add_convolution(table, "conv2d_groups", {2, 16, 5, 4}, {16, 4, 3, 3}, {5, 4}, {1, 1, 1, 4});
  add_convolution(table, "conv2d_groups_1x1", {2, 8, 3, 3}, {6, 4, 1, 1}, {3, 3}, {.groups = 2});
  add_convolution(table, "conv2d_groups_strided_1x1", {2, 32, 5, 5}, {8, 8, 1, 1}, {3, 3}, {2, 0, 1, 4});
  add_convolution(table, "conv1d_groups_as_many_as_taps", {2, 3, 7}, {3, 1, 3}, {5}, {.groups = 3});
  add_convolution(table, "conv1d_depthwise_dilated", {2, 16, 23}, {16, 1, 5}, {23}, {1, 6, 3, 16});
  add_convolution(table, "conv2d_depthwise", {1, 19, 4, 11}, {19, 1, 3, 7}, {4, 11}, {1, {1, 3}, 1, 19});
  add_convolution(table, "conv2d_depthwise_unpadded", {2, 8, 5, 6}, {8, 1, 2, 3}, {4, 4}, {.groups = 8});
  add_convolution(table, "conv2d_depthwise_strided", {2, 24, 6, 7}, {24, 1, 3, 3}, {3, 4}, {2, 1, 1, 24});
  add_convolution(table, "conv2d_depthwise_doubling", {2, 3, 5, 4}, {6, 1, 2, 3}, {4, 2}, {.groups = 3});
  add_convolution(table, "conv3d_depthwise", {1, 17, 3, 4, 5}, {17, 1, 3, 2, 3}, {2, 5, 3}, {{2, 1, 2}, 1, 1, 17});
  add_convolution(table, "conv1d_one_output", {2, 19, 12}, {1, 19, 7}, {12}, {.padding = 3});
  add_convolution(table, "conv2d_groups_empty", {0, 4, 5, 5}, {4, 1, 3, 3}, {3, 3}, {.groups = 4});
  add_convolution(table, "conv1d_same_even", {2, 3, 9}, {4, 3, 4}, {9}, with_same_padding({.dilation = 3}, {4}));
  add_convolution(table, "conv2d_padded_unevenly", {2, 2, 6, 5}, {3, 2, 3, 3}, {3, 3},
                  {.stride = 2, .padding = {0, 2}, .padding_after = {1, 0}});

  add_transposed(table, "conv_transpose1d", {2, 3, 6}, {3, 5, 4}, {12}, {2, 1});
  add_transposed(table, "conv_transpose1d_1x1", {2, 3, 6}, {3, 5, 1}, {6}, {});
  add_transposed(table, "conv_transpose1d_gaps", {2, 3, 4}, {3, 2, 2}, {13}, {3, 0, 2});
  add_transposed(table, "conv_transpose1d_far_padding", {2, 2, 5}, {2, 3, 3}, {11}, {1, 1, 2, 1, 3});
  add_transposed(table, "conv_transpose2d_doubling", {2, 16, 3, 4}, {16, 8, 2, 2}, {6, 8}, {2});
  add_transposed(table, "conv_transpose2d_groups", {2, 6, 3, 4}, {6, 2, 3, 2}, {6, 6},
                 {{2, 1}, {1, 0}, {1, 0}, 3, {1, 2}});
  add_transposed(table, "conv_transpose2d_depthwise", {1, 16, 3, 3}, {16, 1, 4, 4}, {6, 6}, {2, 1, 0, 16});
  add_transposed(table, "conv_transpose3d", {1, 4, 2, 3, 2}, {4, 2, 3, 3, 3}, {4, 6, 4}, {2, 1, 1});
  add_transposed(table, "conv_transpose_empty", {0, 2, 4}, {2, 3, 2}, {8}, {2});
}

/// An input along one axis, and its weight.
using Tap = std::pair<int64_t, double>;
using Taps = std::function<std::vector<Tap>(int axis, int64_t output)>;
using Op = std::function<Tensor(const Tensor&)>;

/// For an op that takes the weighted sum, or else the first maximum, of the taps of each axis from `first_axis` on.
void add_separable(Table& table, const std::string& name, const Shape& input, const Dims& output, const Op& op,
                   const Taps& taps, bool takes_maximum = false, double of_none = 0) {
  const int first_axis = input.size() - output.size();
  const auto element = [=](const Array& x, const Index& at) {
    std::vector<std::vector<Tap>> lists;
    Dims counts;
    for (int i = 0; i < output.size(); ++i)
      counts.push_back(std::ssize(lists.emplace_back(taps(i, at[first_axis + i]))));
    std::optional<Real> result;
    ref::for_each_index(counts, [&](const Index& which) {
      Index from = at.slice(0, first_axis);
      double weight = 1;
      for (int i = 0; i < which.size(); ++i) {
        from.push_back(lists[i][which[i]].first);
        weight *= lists[i][which[i]].second;
      }
      if (!takes_maximum) result = result.value_or(0) + x[from] * weight;
      if (takes_maximum && (!result || x[from].value() > result->value())) result = x[from];
    });
    return result.value_or(of_none);
  };
  table.push_back({name,
                   {{input}},
                   [=](const Tensors& x) { return op(x[0]); },
                   [=](const Arrays& x) {
                     return ref::generate(input.slice(0, first_axis).joined(output),
                                          [&](const Index& at) { return element(x[0], at); });
                   }});
}

void add_pools(Table& table, const std::string& name, const Shape& input, const PerAxis& kernel, const Dims& output,
               const PoolOptions& options) {
  const auto taps = [=](int axis, int64_t at) {
    const int64_t size = input[2 + axis], padding = along(options.padding, axis);
    std::vector<Tap> inside;
    double counted = 0;
    for (int64_t tap = 0; tap < along(kernel, axis); ++tap) {
      const int64_t place = at * along(options.stride, axis) - padding + tap * along(options.dilation, axis);
      if (place >= 0 && place < size) inside.emplace_back(place, 1);
      counted += options.count_include_pad ? place < size + padding : place >= 0 && place < size;
    }
    for (Tap& tap : inside) tap.second /= counted;
    return inside;
  };
  const auto greatest = [=](const Tensor& x) { return max_pool(x, kernel, options); };
  const auto average = [=](const Tensor& x) { return avg_pool(x, kernel, options); };
  if (options.count_include_pad) add_separable(table, "max_pool" + name, input, output, greatest, taps, true);
  if (options.dilation.values.product() == 1) add_separable(table, "avg_pool" + name, input, output, average, taps);
}

void add_adaptive_pools(Table& table, const std::string& name, const Shape& input, const Dims& output) {
  const auto taps = [=](int axis, int64_t at) {
    const int64_t size = input[2 + axis], count = output[axis];
    const int64_t begin = at * size / count, end = ((at + 1) * size + count - 1) / count;
    std::vector<Tap> window;
    for (int64_t place = begin; place < end; ++place) window.emplace_back(place, 1. / static_cast<double>(end - begin));
    return window;
  };
  const auto greatest = [=](const Tensor& x) { return adaptive_max_pool(x, PerAxis::of(output)); };
  const auto average = [=](const Tensor& x) { return adaptive_avg_pool(x, PerAxis::of(output)); };
  add_separable(table, "adaptive_max_pool" + name, input, output, greatest, taps, true);
  add_separable(table, "adaptive_avg_pool" + name, input, output, average, taps);
}

std::vector<Tap> neighbours(double place, Interpolation mode) {
  const auto left = static_cast<int64_t>(std::floor(place));
  const double t = place - std::floor(place), u = 1 - t, a = -0.75;
  if (mode == Interpolation::kLinear) return {{left, u}, {left + 1, t}};
  return {{left - 1, a * t * u * u},
          {left, (a + 2) * t * t * t - (a + 3) * t * t + 1},
          {left + 1, (a + 2) * u * u * u - (a + 3) * u * u + 1},
          {left + 2, a * u * t * t}};
}

void add_interpolation(Table& table, const char* name, const Shape& input, const Dims& output,
                       InterpolateOptions options) {
  if (options.scale_factor.empty()) options.size = output;
  const auto taps = [=](int axis, int64_t index) {
    const auto size = static_cast<double>(input[2 + axis]), count = static_cast<double>(output[axis]);
    const auto at = static_cast<double>(index);
    const double step = options.scale_factor.empty() ? size / count : 1 / options.scale_factor[axis];
    const double place = options.align_corners ? at * (size - 1) / std::max(count - 1, 1.) : (at + 0.5) * step - 0.5;
    std::vector<Tap> near = {{std::floor(options.mode == Interpolation::kNearest ? at * step : place + 0.5), 1}};
    if (options.mode >= Interpolation::kLinear) near = neighbours(place, options.mode);
    for (Tap& tap : near) tap.first = std::clamp<int64_t>(tap.first, 0, input[2 + axis] - 1);
    return near;
  };
  add_separable(
      table, name, input, output, [=](const Tensor& x) { return interpolate(x, options); }, taps);
}

void add_interpolations(Table& table) {
  using enum Interpolation;
  add_interpolation(table, "nearest1d_long", {1, 16, 200}, {600}, {.scale_factor = {3}});
  add_interpolation(table, "nearest2d", {2, 3, 5, 7}, {8, 3}, {});
  add_interpolation(table, "nearest3d_factors", {2, 8, 2, 5, 3}, {4, 8, 7}, {.scale_factor = {2, 1.7, 2.6}});
  add_interpolation(table, "nearest_exact", {2, 5, 7, 4}, {3, 9}, {.mode = kNearestExact});
  add_interpolation(table, "linear", {2, 1, 9}, {22}, {.scale_factor = {2.5}, .mode = kLinear});
  add_interpolation(table, "bilinear", {2, 24, 4, 5}, {8, 10}, {.mode = kLinear});
  add_interpolation(table, "bilinear_many_channels", {1, 70, 2, 3}, {3, 5}, {.mode = kLinear});
  add_interpolation(table, "bilinear_shrinking", {2, 19, 11, 9}, {3, 2}, {.mode = kLinear});
  add_interpolation(table, "bilinear_corners", {2, 6, 4, 5}, {9, 1}, {.mode = kLinear, .align_corners = true});
  add_interpolation(table, "trilinear", {1, 2, 3, 1, 4}, {5, 3, 4}, {.mode = kLinear});
  add_interpolation(table, "bicubic", {2, 8, 2, 6}, {5, 13}, {.mode = kCubic});
  add_interpolation(table, "bicubic_corners", {1, 3, 7, 5}, {4, 12}, {.mode = kCubic, .align_corners = true});
  add_interpolation(table, "interpolate_empty", {0, 2, 3}, {6}, {.mode = kLinear});
}

void add_pad(Table& table, const char* name, const Shape& input, const std::vector<int64_t>& pairs, PadMode mode,
             double value = 0) {
  const int rank = static_cast<int>(pairs.size() / 2);
  const Dims sizes = input.slice(input.size() - rank, input.size());
  const auto amount = [=](int axis, int side) { return pairs[2 * (rank - 1 - axis) + side]; };
  Dims output;
  for (int axis = 0; axis < rank; ++axis) output.push_back(sizes[axis] + amount(axis, 0) + amount(axis, 1));
  const auto taps = [=](int axis, int64_t at) -> std::vector<Tap> {
    const int64_t size = sizes[axis], place = at - amount(axis, 0);
    if (place >= 0 && place < size) return {{place, 1}};
    if (mode == PadMode::kConstant) return {};
    if (mode == PadMode::kReflect) return {{size - 1 - std::abs(size - 1 - std::abs(place)), 1}};
    if (mode == PadMode::kReplicate) return {{std::clamp<int64_t>(place, 0, size - 1), 1}};
    const int64_t kept = size + std::min<int64_t>(std::min(amount(axis, 0), amount(axis, 1)), 0);
    return {{place < 0 ? place + kept : place - kept, 1}};
  };
  add_separable(
      table, name, input, output, [=](const Tensor& x) { return pad(x, pairs, mode, value); }, taps, false, value);
}

void add_pads(Table& table) {
  using enum PadMode;
  add_pad(table, "pad_constant", {2, 3, 4, 5}, {1, 2, 0, 3, 2, 0}, kConstant, 1.5);
  add_pad(table, "pad_cropping", {3, 6}, {-2, 3, 1, -1}, kConstant);
  add_pad(table, "pad_cropping_all", {2, 3}, {-3, 2}, kConstant, -1);
  add_pad(table, "pad_reflect", {2, 8, 4, 5}, {4, 3, 1, 2}, kReflect);
  add_pad(table, "pad_reflect_cropping", {2, 3, 5}, {-2, 4}, kReflect);
  add_pad(table, "pad_replicate", {2, 2, 3, 1, 4}, {5, 1, 2, 2, -1, 3}, kReplicate);
  add_pad(table, "pad_circular", {2, 8, 3, 4}, {4, 1, 2, 3}, kCircular);
  add_pad(table, "pad_circular_cropping", {2, 3, 5, 6}, {-2, 3, 2, -1}, kCircular);
  add_pad(table, "pad_empty", {0, 2, 4}, {1, 2}, kReplicate);
}

}  // namespace

void add_window_cases(Table& table) {
  add_convolutions(table);

  add_pools(table, "_ceil", {2, 8, 6, 7}, 3, {3, 4}, {2, {0, 1}, true});
  add_pools(table, "_ceil_padded", {2, 3, 6, 5}, {3, 2}, {4, 3}, {2, 1, true});
  add_pools(table, "_ceil_short", {2, 3, 2}, 3, {1}, {2, 0, true});
  add_pools(table, "_uncounted_padding", {1, 17, 4, 5, 6}, 3, {3, 3, 4}, {2, 1, true, false});
  add_pools(table, "_wide", {1, 2, 7, 6}, {6, 2}, {8, 7}, {1, {3, 1}, false, false});
  add_pools(table, "_dilated", {2, 8, 9, 10}, 3, {4, 6}, {{2, 1}, 1, true, true, {2, 3}});
  add_adaptive_pools(table, "_uneven", {2, 8, 17, 5}, {3, 4});
  add_adaptive_pools(table, "_even", {2, 3, 4, 6, 2}, {2, 2, 2});
  add_adaptive_pools(table, "_growing", {2, 3, 3}, {7});
  add_adaptive_pools(table, "_global", {2, 5, 3, 4}, {1, 1});
  add_adaptive_pools(table, "_empty", {0, 2, 5}, {3});

  add_interpolations(table);
  add_pads(table);
}

}  // namespace lockstep::test
