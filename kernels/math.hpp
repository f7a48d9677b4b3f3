#pragma once

#include <bit>
#include <cmath>

#include "lockstep/kernels/portable.hpp"

// Transcendental functions, good to a few units in the last place. The host's versions have no branches or calls,
// so that a loop over them vectorises; libm's would keep it scalar. Coefficients that are not fractions were fitted for
// the least greatest relative error.
namespace lockstep::kernels::math {

/// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
LOCKSTEP_PORTABLE float polynomial([[maybe_unused]] float x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return c0 + x * polynomial(x, rest...);
  }
}

/// log((1 + s) / (1 - s)), for |s| <= 1/3.
LOCKSTEP_PORTABLE float log_ratio(float s) {
  return s * polynomial(s * s, 2.F, 0.6666641F, 0.400217F, 0.27999142F, 0.2802446F);
}

LOCKSTEP_PORTABLE bool is_nan(float x) { return x != x; }  // NOLINT(misc-redundant-expression)
LOCKSTEP_PORTABLE bool is_finite(float x) { return fabsf(x) < kInfinity; }

/// The next value of an exponential moving average. With no decay it is exactly `value`.
LOCKSTEP_PORTABLE float moving_average(float average, float value, float decay) {
  return value + decay * (average - value);
}

/// The greater of the two, or NaN if either is.
LOCKSTEP_PORTABLE float max(float a, float b) {
  const float greater = a > b ? a : b;
  return is_nan(a) ? a : greater;
}

#ifdef __CUDA_ARCH__

LOCKSTEP_PORTABLE float exp(float x) { return expf(x); }
/// Its error is that of rounding x once more.
LOCKSTEP_PORTABLE float exp_to_one(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
}
LOCKSTEP_PORTABLE float decay(float x) { return expf(-fabsf(x)); }
LOCKSTEP_PORTABLE float log(float x) { return logf(x); }
/// For a divisor of moderate size.
LOCKSTEP_PORTABLE float quotient(float a, float b) {
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(b) : "f"(b));
  return a * b;
}

#else

LOCKSTEP_PORTABLE float quotient(float a, float b) { return a / b; }

// ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0x1.62e4p-1F;
inline constexpr float kLn2Low = 0x1.7f7d1cp-20F;

/// e^x = mantissa * 2^exponent. The exponent is in two's complement.
struct Power {
  float mantissa;
  uint32_t exponent;
};

LOCKSTEP_PORTABLE Power power_of_e(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = x * 0x1.715476p0F + kRounder;
  const float n = shifted - kRounder;
  const float r = x - n * kLn2High - n * kLn2Low;
  return {polynomial(r, 1.F, 1.F, 0.49999994F, 0.16666521F, 0.04166839F, 0.008368716F, 0.0013814602F),
          std::bit_cast<uint32_t>(shifted) - std::bit_cast<uint32_t>(kRounder)};
}

LOCKSTEP_PORTABLE float exp(float x) {
  x = x < -104.F ? -104.F : x;
  x = x > 89.F ? 89.F : x;
  const Power power = power_of_e(x);
  // 2^n is applied in two halves, which reach infinity and the subnormals where one factor could not.
  const uint32_t biased = power.exponent + 2 * 127;
  return power.mantissa * std::bit_cast<float>((biased / 2) << 23) * std::bit_cast<float>((biased - biased / 2) << 23);
}

/// A faster `exp`, for an x that is not positive. Results that would be subnormal are zero.
LOCKSTEP_PORTABLE float exp_to_one(float x) {
  const Power power = power_of_e(x);
  const float result = power.mantissa * std::bit_cast<float>((power.exponent + 127) << 23);
  return x < -87.3F ? 0.F : result;
}

/// e^-|x|, subnormal results included.
LOCKSTEP_PORTABLE float decay(float x) {
  const Power power = power_of_e(-fabsf(x));
  const float result = power.mantissa * std::bit_cast<float>((power.exponent + 127 + 32) << 23) * 0x1p-32F;
  return fabsf(x) > 104.F ? 0.F : result;
}

/// 2^exponent times a mantissa between sqrt(1/2) and sqrt(2).
struct Scaled {
  float exponent, mantissa;
};

LOCKSTEP_PORTABLE Scaled scaled(float x) {
  const bool subnormal = x < 0x1p-126F;
  const auto bits = std::bit_cast<uint32_t>(x * (subnormal ? 0x1p24F : 1.F));
  const int32_t exponent = static_cast<int32_t>(bits - 0x3f3504f3) >> 23;
  return {static_cast<float>(exponent) - (subnormal ? 24.F : 0.F),
          std::bit_cast<float>(bits - (static_cast<uint32_t>(exponent) << 23))};
}

LOCKSTEP_PORTABLE float log(float x) {
  const auto [e, m] = scaled(x);
  float result = e * kLn2High + (e * kLn2Low + log_ratio((m - 1) / (m + 1)));
  result = x < kInfinity ? result : x;
  result = x == 0 ? -kInfinity : result;
  return x < 0 ? kNaN : result;
}

#endif

LOCKSTEP_PORTABLE float sigmoid(float x) {
  const float small = decay(x);
  return quotient(x < 0 ? small : 1.F, 1 + small);
}

LOCKSTEP_PORTABLE float softplus(float x) {
  const float small = decay(x);
  return (x > 0 ? x : 0.F) + log_ratio(quotient(small, 2 + small));
}

LOCKSTEP_PORTABLE float tanh(float x) {
  const float small = decay(2 * x);
  const float far = copysignf((1 - small) / (1 + small), x);
  const float near = x * polynomial(x * x, 1.F, -1.F / 3, 2.F / 15, -17.F / 315, 62.F / 2835);
  return fabsf(x) < 0.25F ? near : far;
}

}  // namespace lockstep::kernels::math
