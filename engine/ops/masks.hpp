#pragma once

#include "lockstep/engine/ops/operand.hpp"

// Ops that make masks, which are tensors of bool, and ops that use them. All broadcast. Any tensor will do as a mask:
// it is true where it is not zero.
namespace lockstep {

Tensor eq(const Tensor& a, const TensorOrNumber& b);
Tensor ne(const Tensor& a, const TensorOrNumber& b);
Tensor lt(const Tensor& a, const TensorOrNumber& b);
Tensor le(const Tensor& a, const TensorOrNumber& b);
Tensor gt(const Tensor& a, const TensorOrNumber& b);
Tensor ge(const Tensor& a, const TensorOrNumber& b);

Tensor logical_not(const Tensor& mask);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);

/// `a` where the mask is true, and `b` elsewhere. What is not chosen has no effect, even if it is NaN.
Tensor where(const Tensor& mask, const TensorOrNumber& a, const TensorOrNumber& b);
inline Tensor masked_fill(const Tensor& x, const Tensor& mask, const TensorOrNumber& value) {
  return where(mask, value, x);
}

}  // namespace lockstep
