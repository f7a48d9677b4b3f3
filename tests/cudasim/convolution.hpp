#pragma once

#include <array>
#include <vector>

#include "cudasim/elements.hpp"

namespace cudasim {

/// A convolution as cuDNN's descriptors give it: x (N, C, spatial), w (K, C / groups, spatial) and
/// y (N, K, spatial), with any strides.
struct Convolution {
  using Sizes = std::vector<std::int64_t>;
  enum Role { kX, kW, kY };

  struct Operand {
    std::int64_t uid, alignment;
    Array::Type type;
    Sizes dims, strides;

    /// How many elements lie from its first to its last.
    std::int64_t extent() const;
  };

  std::array<Operand, 3> operands;
  Role output;
  Sizes pre_padding, post_padding, stride, dilation;
  bool flipped;  ///< A true convolution, as against a cross-correlation.
  float alpha, beta;

  bool is_valid() const;
  void compute(const std::array<Array, 3>& arrays) const;
};

}  // namespace cudasim
