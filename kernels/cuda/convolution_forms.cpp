#include "lockstep/kernels/cuda/convolution_forms.hpp"

#include <utility>

#include "lockstep/kernels/cuda/padded_matrix.hpp"

namespace lockstep::kernels::cuda {
namespace {

using Pass = Convolution::Pass;

bool is_depthwise_gradient(const Convolution& problem) {
  return problem.pass == Pass::kInputGradient && problem.groups > 1 && problem.groups == problem.in_channels &&
         problem.groups == problem.out_channels && std::ranges::all_of(problem.window.axes, [](const WindowAxis& axis) {
           return axis.stride == 1 && axis.padding <= axis.dilation * (axis.kernel - 1);
         });
}

/// The gradient is a forward pass with each kernel turned round.
void convolve_reversed(CudaBackend& backend, Convolution problem, const ConvolutionArrays& arrays) {
  const int64_t taps = problem.patch_size();
  const Buffer buffer = backend.allocator().allocate(problem.groups * taps * size_of(arrays.w.dtype));
  const Elements reversed{buffer.get(), arrays.w.dtype};
  const std::array operands{Strided{reversed, {taps, 1}}, Strided{arrays.w + (taps - 1), {taps, -1}}};
  backend.map(fn::Identity{}, Iteration({problem.groups, taps}, operands));
  problem.pass = Pass::kForward;
  for (WindowAxis& axis : problem.window.axes) {
    std::swap(axis.input, axis.output);
    axis.padding = axis.dilation * (axis.kernel - 1) - axis.padding;
  }
  backend.convolve(problem, {arrays.y, reversed, arrays.bias, arrays.x});
}

/// As in the first layer of a net for photos, whose whole patches would be many times the size of its input.
bool has_tall_patches_of_few_channels(const Convolution& problem) {
  constexpr int64_t kFewChannels = 4, kLeastInRow = 16, kMostInBands = 1 << 29;
  const auto& [depth, height, width] = problem.window.axes;
  const int64_t in_bands = problem.batch * (height.input + 2 * height.padding + height.stride) * width.output *
                           width.kernel * problem.in_channels;
  return problem.pass != Pass::kInputGradient && in_bands <= kMostInBands && problem.groups == 1 &&
         problem.in_channels <= kFewChannels && problem.window.rank == 2 &&
         width.kernel * problem.in_channels >= kLeastInRow && height.dilation == 1 &&
         height.kernel > 2 * height.stride && size_of(storage_type(problem.precision)) == 2 &&
         problem.window.has_few_positions(problem.batch);
}

/// A patch is cut into bands, each as high as a stride. A band's taps become channels, which leaves a convolution
/// down the bands. The last band may reach below the patch, with weights of zero, through which a NaN still spreads.
void convolve_bands(CudaBackend& backend, const Convolution& problem, const ConvolutionArrays& arrays) {
  const auto& [depth, height, width] = problem.window.axes;
  const int64_t bands = ceil_div(height.kernel, height.stride), row = width.kernel * problem.in_channels;
  Convolution of_x = problem, down = problem;
  of_x.window.axes[1] = {height.input, height.output + bands - 1, height.stride, height.stride, height.padding};
  const Convolution of_w{Pass::kForward,
                         problem.out_channels,
                         row,
                         row,
                         {1, {{{}, {}, {height.kernel, bands, height.stride, height.stride}}}},
                         {}};
  const int64_t band = of_w.patch_size();

  const PaddedMatrix x = PaddedMatrix::of_patches(backend, of_x, arrays.x);
  const PaddedMatrix w = problem.pass == Pass::kForward ? PaddedMatrix::of_patches(backend, of_w, arrays.w)
                                                        : PaddedMatrix(backend, of_w.positions(), band, arrays.w.dtype);
  down.in_channels = x.columns;
  down.window = {2, {{{}, {height.output + bands - 1, height.output, bands}, {width.output, width.output}}}};
  backend.convolve(down, {x.elements, w.elements, arrays.bias, arrays.y});
  for (int64_t i = 0; i < bands && problem.pass == Pass::kWeightGradient; ++i) {
    const std::array operands{Strided{arrays.w + i * band, {problem.patch_size(), 1}},
                              Strided{w.elements + i * w.columns, {bands * w.columns, 1}}};
    backend.map(fn::Identity{},
                Iteration({problem.out_channels, std::min(band, problem.patch_size() - i * band)}, operands));
  }
}

}  // namespace

bool convolve_in_faster_form(CudaBackend& backend, const Convolution& problem, const ConvolutionArrays& arrays) {
  if (is_depthwise_gradient(problem)) {
    convolve_reversed(backend, problem, arrays);
  } else if (has_tall_patches_of_few_channels(problem)) {
    convolve_bands(backend, problem, arrays);
  } else {
    return false;
  }
  return true;
}

}  // namespace lockstep::kernels::cuda
