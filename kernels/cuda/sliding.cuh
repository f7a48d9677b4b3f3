#pragma once

#include <algorithm>
#include <bit>

#include "lockstep/kernels/window.hpp"

// A Window as kernels want it. They spend most of their time on indices, so coordinates are 32-bit, and divisions are
// multiplications. The window must have few positions.
namespace lockstep::kernels::cuda {

/// Divides numbers from 0 to 2^31 - 1 by a fixed one (Granlund and Montgomery, 1994).
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t divisor)
      : value(static_cast<int>(divisor)),
        shift_(std::bit_width(static_cast<uint32_t>(divisor - 1))),
        factor_(static_cast<uint32_t>((((int64_t{1} << shift_) - divisor) << 32) / divisor + 1)) {}

  __device__ int quotient(int n) const {
    const auto high = static_cast<uint32_t>(uint64_t{factor_} * static_cast<uint32_t>(n) >> 32);
    return static_cast<int>((high + n) >> shift_);
  }
  /// Divides `n` in place, and returns the remainder.
  __device__ int split(int& n) const {
    const int whole = n;
    n = quotient(whole);
    return whole - n * value;
  }

  int value = 1;

 private:
  uint32_t shift_ = 0, factor_ = 1;
};

/// A place in a (batch, depth, height, width) array, or a tap of a window.
struct Point {
  int sample, along[3];
};

/// The sizes of three spatial axes.
struct Box {
  Box(const Window& window, int64_t WindowAxis::*field) : Box(window.last(3, field)) {}
  explicit Box(const Dims& extents)
      : sizes{Divisor(extents[0]), Divisor(extents[1]), Divisor(extents[2])},
        volume(static_cast<int>(extents.product())) {}

  __device__ int operator[](int axis) const { return sizes[axis].value; }
  __device__ Point point(int index) const {
    const int width = sizes[2].split(index), height = sizes[1].split(index), depth = sizes[0].split(index);
    return {index, {depth, height, width}};
  }
  __device__ int index(const Point& at) const {
    return ((at.sample * (*this)[0] + at.along[0]) * (*this)[1] + at.along[1]) * (*this)[2] + at.along[2];
  }

  Divisor sizes[3];
  int volume;
};

struct Sliding {
  explicit Sliding(const Window& window)
      : input(window, &WindowAxis::input),
        output(window, &WindowAxis::output),
        kernel(window, &WindowAxis::kernel),
        stride(window, &WindowAxis::stride),
        dilation(window, &WindowAxis::dilation) {
    for (int axis = 0; axis < 3; ++axis) padding[axis] = static_cast<int>(window.axes[axis].padding);
  }

  /// The position of the input that a tap of an output reads, or -1 if that is padding.
  __device__ int source(Point at, int tap_number) const {
    const Point tap = kernel.point(tap_number);
    bool inside = true;
    LOCKSTEP_LANES
    for (int axis = 0; axis < 3; ++axis) {
      int& along = at.along[axis];
      along = along * stride[axis] - padding[axis] + tap.along[axis] * dilation[axis];
      inside &= static_cast<unsigned>(along) < static_cast<unsigned>(input[axis]);
    }
    return inside ? input.index(at) : -1;
  }

  Box input, output, kernel, stride, dilation;
  int padding[3];
};

}  // namespace lockstep::kernels::cuda
