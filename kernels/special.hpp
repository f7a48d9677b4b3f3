#pragma once

#include "lockstep/kernels/math.hpp"

// The rarer transcendental functions. Like those of math.hpp, they vectorise.
namespace lockstep::kernels::math {

inline constexpr float kPi = 3.14159265F;

/// NaN stays NaN.
LOCKSTEP_PORTABLE float clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

LOCKSTEP_PORTABLE float expm1(float x) {
  const float near =
      x + x * x * polynomial(x, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040, 1.F / 40320);
  const float far = exp(x) - 1;
  return fabsf(x) < 0.5F ? near : far;
}

LOCKSTEP_PORTABLE float log1p(float x) {
  const float sum = 1 + x;
  const float corrected = log(sum) + quotient(x - (sum - 1), sum);  // For what the sum rounded off.
  const float plain = log(sum);
  return sum > 0 && sum < 0x1p24F ? corrected : plain;
}

/// A function that rises from 0 to 1, and its derivative, which share most of their work.
struct Gate {
  float value, slope;
};

LOCKSTEP_PORTABLE Gate logistic(float x) {
  const float small = exp_to_one(-fabsf(x)), large = quotient(1, 1 + small);
  return {x < 0 ? small * large : large, small * large * large};
}

/// The standard normal distribution. Its tail is the density times a polynomial, fitted for the least relative error.
LOCKSTEP_PORTABLE Gate normal(float x) {
  const float bell = exp_to_one(-0.5F * x * x), t = quotient(1, 1 + 0.3125F * fabsf(x));
  const float tail = bell * t *
                     polynomial(t, 0.12466235F, 0.12490329F, 0.10967278F, 0.10540075F, -0.004520684F, 0.14035508F,
                                -0.1358013F, 0.035327837F);
  return {x < 0 ? tail : 1 - tail, bell * 0.39894228F};
}

/// The logistic curve that is nearest to `normal`.
LOCKSTEP_PORTABLE Gate nearly_normal(float x) {
  constexpr float kLinear = 1.5957691F, kCubic = kLinear * 0.044715F;
  const Gate gate = logistic(x * (kLinear + kCubic * x * x));
  return {gate.value, gate.slope * (kLinear + 3 * kCubic * x * x)};
}

/// tanh(softplus(x)).
LOCKSTEP_PORTABLE Gate mish_gate(float x) {
  const float e = exp(x > 20 ? 20.F : x), n = e * (e + 2), share = quotient(1, n + 2);
  return {x > 20 ? 1.F : n * share, x > 20 ? 0.F : 4 * e * (e + 1) * share * share};
}

LOCKSTEP_PORTABLE float erf(float x) {
  const float near = x * polynomial(x * x, 1.1283791F, -0.37612626F, 0.112835854F, -0.026853815F, 0.0051883315F,
                                    -0.0008010211F, 0.00007853877F);
  const float far = copysignf(1 - 2 * normal(-1.41421356F * fabsf(x)).value, x);
  return fabsf(x) < 1 ? near : far;
}

LOCKSTEP_PORTABLE float atan(float x) {
  const float size = fabsf(x), t = (size > 1 ? 1.F : size) / (size > 1 ? size : 1.F);
  const float angle = t * polynomial(t * t, 1.F, -0.33333075F, 0.19992624F, -0.1420367F, 0.106410064F, -0.07504401F,
                                     0.04269237F, -0.016068945F, 0.0028499244F);
  return copysignf(size > 1 ? kPi / 2 - angle : angle, x);
}

/// What is left of `size` radians after whole turns, in 2^-64 of a turn. However large it is, only 96 bits of
/// 1 / (2 pi) matter: those before them make whole turns. They are picked without an array, which a GPU would keep in
/// its slow local memory, as its own sinf does. For a size from 1/2 up.
LOCKSTEP_PORTABLE uint64_t part_of_turn(float size) {
  const auto bits = std::bit_cast<uint32_t>(size);
  const uint32_t skipped = (bits >> 23) - 118, shift = skipped % 32;
  const auto word = [=](uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e) {
    const uint32_t early = skipped < 32 ? a : b, late = skipped < 96 ? c : d, either = skipped < 64 ? early : late;
    return skipped < 128 ? either : e;
  };
  const uint32_t a = word(0, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770),
                 b = word(0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566),
                 c = word(0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410),
                 d = word(0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea);
  const auto window = [=](uint32_t high, uint32_t low) { return high << shift | low >> 1 >> (31 - shift); };
  const uint32_t mantissa = (bits & 0x7fffff) | 0x800000;
  return (static_cast<uint64_t>(mantissa * window(a, b)) << 32) + uint64_t{mantissa} * window(b, c) +
         (uint64_t{mantissa} * window(c, d) >> 32);
}

/// The sine of `size` radians, which is not negative, and so many right angles more.
LOCKSTEP_PORTABLE float sine(float size, uint32_t right_angles) {
  const uint64_t turn = part_of_turn(size), rest = turn << 2;
  const auto low = static_cast<int32_t>(rest), high = static_cast<int32_t>((rest + 0x80000000) >> 32);
  const float reduced = (static_cast<float>(high) + static_cast<float>(low) * 0x1p-32F) * (kPi * 0x1p-33F);
  const auto nearest = static_cast<uint32_t>((turn + 0x2000000020000000) >> 62);
  const float r = size < 0.75F ? size : reduced, square = r * r;
  const uint32_t quadrant = right_angles + (size < 0.75F ? 0 : nearest);
  const float odd = r + r * square * polynomial(square, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880);
  const float even = polynomial(square, 1.F, -1.F / 2, 1.F / 24, -1.F / 720, 1.F / 40320, -1.F / 3628800);
  const float value = (quadrant & 1) != 0 ? even : odd, with_sign = (quadrant & 2) != 0 ? -value : value;
  return size < kInfinity ? with_sign : kNaN;
}

LOCKSTEP_PORTABLE float sin(float x) { return sine(fabsf(x), 0) * copysignf(1.F, x); }
LOCKSTEP_PORTABLE float cos(float x) { return sine(fabsf(x), 1); }

/// sin(pi x), for |x| <= 1/2.
LOCKSTEP_PORTABLE float sin_pi(float x) {
  return x * polynomial(x * x, kPi, -5.16771F, 2.5500698F, -0.5982419F, 0.07755988F);
}

/// A polynomial about 2, and the factors that lead from there to x. Above 7.5 it is Stirling's series, and below zero a
/// reflection, which near its zeros is good only beside 1.
LOCKSTEP_PORTABLE float lgamma(float x) {
  const float size = fabsf(x), whole = rintf(size), u = size - whole;
  const float near_two = u * polynomial(u, 0.42278433F, 0.32246697F, -0.06735323F, 0.020583555F, -0.0073667737F,
                                        0.002863438F, -0.0013116259F, 0.0006055151F);
  const auto factor = [=](float k) { return whole > k ? k + u : 1.F; };
  const float up = factor(2) * factor(3) * factor(4) * factor(5) * factor(6), down = size * (whole < 1 ? 1 + u : 1.F);
  const float logarithm = log(whole > 7 ? size : whole > 1 ? up : down), t = 1 / size;
  const float far = (size - 0.5F) * (logarithm - 1) + (0.41893853F + t * (1.F / 12 - t * t * (1.F / 360)));
  const float value = whole > 7 ? far : near_two + (whole > 1 ? logarithm : -logarithm);
  const float reflected = -log(size * fabsf(sin_pi(u)) * (1 / kPi)) - value;
  return size == kInfinity ? size : x < -1e-9F ? reflected : value;
}

/// The derivative of `lgamma`: a series at six more than x, and a reflection for what is negative.
LOCKSTEP_PORTABLE float digamma(float x) {
  const float size = x < 0 ? 1 - x : x, t = 1 / (size + 6);
  const float steps = 1 / size + 1 / (size + 1) + 1 / (size + 2) + 1 / (size + 3) + 1 / (size + 4) + 1 / (size + 5);
  const float value = log(size + 6) - t * (0.5F + t * polynomial(t * t, 1.F / 12, -1.F / 120, 1.F / 252)) - steps;
  const float u = x - rintf(x), reflected = value - kPi * sin_pi(0.5F - fabsf(u)) / sin_pi(u);
  return x < 0 ? (u == 0 ? kNaN : reflected) : value;
}

#ifdef __CUDA_ARCH__

LOCKSTEP_PORTABLE float pow(float x, float y) { return powf(x, y); }

#else

/// The logarithm is in double precision, since `exp` multiplies its error by the size of the exponent.
LOCKSTEP_PORTABLE float pow(float x, float y) {
  const float size = fabsf(x);
  const Scaled parts = scaled(size);
  const double s = (double{parts.mantissa} - 1) / (double{parts.mantissa} + 1);
  const auto square = static_cast<float>(s * s);
  const float series = polynomial(square, 2.F / 5, 2.F / 7, 2.F / 9, 2.F / 11, 2.F / 13);
  const double exponent = y * (parts.exponent * 0.6931471805599453 + s * (2 + s * s * (2. / 3 + s * s * series)));
  const auto high = static_cast<float>(exponent), low = static_cast<float>(exponent - high);
  float result = exp(high) * (1 + (fabsf(high) < 128 ? low : 0.F));
  const float limit = (size < 1) == (y > 0) ? 0.F : kInfinity;
  result = size == 0 || size == kInfinity ? limit : result;
  result = is_nan(x) || is_nan(y) ? kNaN : result;
  result = y == 0 || (size == 1 && (x > 0 || !is_nan(y))) ? 1.F : result;
  const bool whole = rintf(y) == y, even = rintf(y / 2) == y / 2;
  const float of_fraction = x < 0 && x > -kInfinity ? kNaN : result;
  return whole ? result * (even ? 1.F : copysignf(1.F, x)) : of_fraction;
}

#endif

}  // namespace lockstep::kernels::math
