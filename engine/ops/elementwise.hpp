#pragma once

#include "lockstep/engine/ops/operand.hpp"
#include "lockstep/kernels/functions.hpp"

// Binary ops broadcast as NumPy does. A result lies in memory as its inputs do.
// Sums, differences and products of integers are exact, and are int32 or int64. So are the ops below that say so. All
// else gives a floating type.
namespace lockstep {

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);

/// x * scale + shift.
Tensor affine(const Tensor& x, double scale, double shift);
inline Tensor operator+(const Tensor& x, double value) { return affine(x, 1, value); }
inline Tensor operator+(double value, const Tensor& x) { return affine(x, 1, value); }
inline Tensor operator-(const Tensor& x, double value) { return affine(x, 1, -value); }
inline Tensor operator-(double value, const Tensor& x) { return affine(x, -1, value); }
inline Tensor operator*(const Tensor& x, double value) { return affine(x, value, 0); }
inline Tensor operator*(double value, const Tensor& x) { return affine(x, value, 0); }
inline Tensor operator/(const Tensor& x, double value) { return affine(x, 1 / value, 0); }
inline Tensor operator/(double value, const Tensor& x) {
  return Tensor::full({}, static_cast<float>(value), x.device()) / x;
}

// With a whole number, integers stay integers.

Tensor whole_affine(const Tensor& x, int64_t scale, int64_t shift);
inline Tensor operator-(const Tensor& x) { return whole_affine(x, -1, 0); }
Tensor operator+(const Tensor& x, std::integral auto value) { return whole_affine(x, 1, value); }
Tensor operator+(std::integral auto value, const Tensor& x) { return whole_affine(x, 1, value); }
Tensor operator-(const Tensor& x, std::integral auto value) { return whole_affine(x, 1, -static_cast<int64_t>(value)); }
Tensor operator-(std::integral auto value, const Tensor& x) { return whole_affine(x, -1, value); }
Tensor operator*(const Tensor& x, std::integral auto value) { return whole_affine(x, value, 0); }
Tensor operator*(std::integral auto value, const Tensor& x) { return whole_affine(x, value, 0); }

// exp, log, relu, gelu and so on: one for each row of the table in kernels/functions.hpp.
#define LOCKSTEP_ROW(op, Name, value, derivative) Tensor op(const Tensor& x);
LOCKSTEP_FUNCTIONS(LOCKSTEP_ROW)
#undef LOCKSTEP_ROW

Tensor clamp(const Tensor& x, double low, double high);
/// `clamp`, but with no gradient at the bounds themselves.
Tensor hardtanh(const Tensor& x, double low = -1, double high = 1);
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `weight` has the slope below zero: one in all, or one for each entry of axis 1.
Tensor prelu(const Tensor& x, const Tensor& weight);
/// x * sigmoid(factor * x).
Tensor silu(const Tensor& x, double factor = 1);
/// scale * (x > 0 ? x : alpha * expm1(input_scale * x)).
Tensor elu(const Tensor& x, double alpha = 1, double scale = 1, double input_scale = 1);
Tensor selu(const Tensor& x);

Tensor pow(const Tensor& x, double exponent);
Tensor pow(const Tensor& x, const Tensor& exponent);
/// x * log(y), and zero where x is.
Tensor xlogy(const Tensor& x, const Tensor& y);

// These keep integers exact. An integer that is divided by zero is an error on the CPU, and zero on a GPU.

/// NaN wins, and equal values share the gradient.
Tensor maximum(const Tensor& a, const TensorOrNumber& b);
Tensor minimum(const Tensor& a, const TensorOrNumber& b);
/// Python's a // b. It has no gradient.
Tensor floor_divide(const Tensor& a, const TensorOrNumber& b);
/// Python's a % b, which has the sign of b.
Tensor remainder(const Tensor& a, const TensorOrNumber& b);

}  // namespace lockstep
