#pragma once

#include <span>

#include "lockstep/kernels/pointwise.hpp"

namespace lockstep::kernels {

/// An operand of an elementwise function. A stride of zero repeats it along that axis.
struct Strided {
  Elements elements;
  Dims strides;
};

/// The loop nest of an elementwise function, in the output's memory order, with the axes merged that every operand
/// walks as one. Dense operands of one layout thus make a single loop. Axis 0 is innermost; operand 0 is the output.
struct Iteration {
  static constexpr int kMaxOperands = kMaxArity + 1;

  Iteration(const Shape& shape, std::span<const Strided> strided);

  /// Where element `index` of the nest lies in each of the first `Operands` operands.
  template <int Operands>
  LOCKSTEP_PORTABLE void locate(int64_t index, int64_t (&offsets)[Operands]) const {
    for (int k = 0; k < Operands; ++k) offsets[k] = rank == 1 ? index * strides[k][0] : 0;
    if (rank == 1) return;
    LOCKSTEP_ROLLED
    for (int axis = 0; axis < rank; ++axis) {
      const Division step = axis + 1 < rank ? divide(index, sizes[axis]) : Division{0, index};
      for (int k = 0; k < Operands; ++k) offsets[k] += step.remainder * strides[k][axis];
      index = step.quotient;
    }
  }

  int64_t count = 1;
  int rank = 0;
  int operand_count = 0;
  int64_t sizes[kMaxRank] = {};
  int64_t strides[kMaxOperands][kMaxRank] = {};
  Elements operands[kMaxOperands];
};

/// The axes from the largest stride to the smallest. Ties keep their order.
Dims memory_order(const Dims& strides);

}  // namespace lockstep::kernels
