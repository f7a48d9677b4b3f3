#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/padded_matrix.hpp"
#include "lockstep/kernels/cuda/sliding.cuh"
#include "lockstep/kernels/cuda/walk.cuh"

namespace lockstep::kernels::cuda {
namespace {

/// Fills a wide pack with runs of `Run` channels, each from one tap. T is only moved, so any type of its size will do.
/// A thread walks through the samples, so it works out just once where its runs lie.
template <class T, int Run>
struct Unfold {
  static constexpr int kWidth = kWide, kRuns = kWide / Run;
  using Piece = typename Access<T, Run>::Raw;
  Sliding window;
  Divisor channels;
  int64_t columns;
  const void* x;
  void* out;

  struct alignas(16) Pieces {
    Piece each[kRuns];
  };

  /// Within a sample, or negative if it is in the padding of the input or of the row.
  __device__ int64_t offset_of(const Point& output, int column) const {
    const int channel = channels.split(column);
    const int position = window.source(output, column);
    return column < window.kernel.volume && position >= 0 ? int64_t{position} * channels.value + channel : -1;
  }

  __device__ void operator()(const Walk& walk) const {
    const Division place = divide(walk.column, columns);
    const Point output = window.output.point(static_cast<int>(place.quotient));
    int64_t offsets[kRuns];
    LOCKSTEP_LANES
    for (int run = 0; run < kRuns; ++run)
      offsets[run] = offset_of(output, static_cast<int>(place.remainder) + run * Run);

    const auto fetch = [&](int64_t sample) {
      const int64_t start = sample * window.input.volume * channels.value;
      Pieces pieces = {};
      LOCKSTEP_LANES
      for (int run = 0; run < kRuns; ++run) {
        if (offsets[run] >= 0) pieces.each[run] = Access<T, Run>::at(x, start + offsets[run]);
      }
      return pieces;
    };
    walk.each<4>(fetch, [&](int64_t sample, const Pieces& pieces) {
      store_whole(*reinterpret_cast<Pieces*>(static_cast<T*>(out) + walk.at(sample)), pieces);
    });
  }
};

template <class T>
void unfold(CudaBackend& backend, const Convolution& problem, Elements x, const PaddedMatrix& out) {
  const Sliding window(problem.window);
  const Divisor channels(problem.in_channels);
  const int64_t each = window.output.volume * out.columns;
  if (fits_wide(problem.in_channels, {x})) {
    for_each_walk(backend, problem.batch, each,
                  Unfold<T, kWide>{window, channels, out.columns, x.data, out.elements.data});
  } else {
    for_each_walk(backend, problem.batch, each, Unfold<T, 1>{window, channels, out.columns, x.data, out.elements.data});
  }
}

}  // namespace

PaddedMatrix::PaddedMatrix(CudaBackend& backend, int64_t row_count, int64_t width, DType dtype)
    : rows(row_count),
      columns(round_up(width, kWide)),
      memory(backend.allocator().allocate(rows * columns * size_of(dtype))),
      elements{memory.get(), dtype} {}

PaddedMatrix PaddedMatrix::of(CudaBackend& backend, Elements matrix, int64_t row_count, int64_t width) {
  return of_patches(backend, {Convolution::Pass::kForward, row_count, width, width, Window{}, Precision{}}, matrix);
}

PaddedMatrix PaddedMatrix::of_patches(CudaBackend& backend, const Convolution& problem, Elements x) {
  PaddedMatrix patches(backend, problem.positions(), problem.patch_size(), x.dtype);
  (size_of(x.dtype) == 2 ? unfold<uint16_t> : unfold<uint32_t>)(backend, problem, x, patches);
  return patches;
}

void PaddedMatrix::copy_to(CudaBackend& backend, Elements matrix, int64_t width) const {
  const std::array operands = {Strided{matrix, {width, 1}}, Strided{elements, {columns, 1}}};
  backend.map(fn::Identity{}, Iteration({rows, width}, operands));
}

}  // namespace lockstep::kernels::cuda
