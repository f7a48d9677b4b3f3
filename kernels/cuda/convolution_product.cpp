#include "lockstep/kernels/cuda/convolution_product.hpp"

#include "lockstep/kernels/cuda/padded_matrix.hpp"

namespace lockstep::kernels::cuda {
namespace {

using Pass = Convolution::Pass;

int64_t patch_bytes(const Convolution& problem) {
  return problem.positions() * problem.patch_size() * size_of(storage_type(problem.precision));
}

}  // namespace

bool has_product_form(const Convolution& problem) {
  constexpr int64_t kMostPatchBytes = int64_t{1} << 30;
  return problem.is_pointwise() ||
         (problem.groups == 1 && problem.pass != Pass::kInputGradient && patch_bytes(problem) <= kMostPatchBytes &&
          problem.window.has_few_positions(problem.batch));
}

bool prefers_product_form(const Convolution& problem) {
  // cuDNN pads a few input channels out to eight, and splits a small weight gradient over too few blocks.
  constexpr int64_t kFewChannels = 4, kSmallWeights = 1 << 16, kCachedBytes = 48 << 20;
  const bool small_gradient = problem.pass == Pass::kWeightGradient && patch_bytes(problem) <= kCachedBytes &&
                              problem.out_channels * problem.patch_size() <= kSmallWeights;
  return has_product_form(problem) && (problem.is_pointwise() || problem.in_channels <= kFewChannels || small_gradient);
}

void convolve_as_product(CudaBackend& backend, const Convolution& problem, const ConvolutionArrays& arrays) {
  const int64_t outputs = problem.out_channels, width = problem.patch_size();
  if (problem.is_pointwise()) return backend.convolve_by_product(problem, arrays, width);
  const PaddedMatrix x = PaddedMatrix::of_patches(backend, problem, arrays.x);
  if (x.columns == width)
    return backend.convolve_by_product(problem, {x.elements, arrays.w, arrays.bias, arrays.y}, width);

  const bool reads_w = problem.pass == Pass::kForward;
  const PaddedMatrix w = reads_w ? PaddedMatrix::of(backend, arrays.w, outputs, width)
                                 : PaddedMatrix(backend, outputs, width, arrays.w.dtype);
  backend.convolve_by_product(problem, {x.elements, w.elements, arrays.bias, arrays.y}, x.columns);
  if (!reads_w) w.copy_to(backend, arrays.w, width);
}

}  // namespace lockstep::kernels::cuda
