#pragma once

#include "lockstep/kernels/special.hpp"

// The differentiable functions of one and of two values, for both back ends.

// A row is all that a function of one value needs: the name of its op, the name of its struct, its value at x and its
// derivative there.
// clang-format off
#define LOCKSTEP_FUNCTIONS(ROW)                                                                                       \
  ROW(abs,         Abs,         fabsf(x),                             x == 0 ? 0.F : copysignf(1.F, x))               \
  ROW(sign,        Sign,        (x > 0 ? 1.F : 0.F) - (x < 0 ? 1.F : 0.F), 0)                                         \
  ROW(floor,       Floor,       floorf(x),                            0)                                              \
  ROW(ceil,        Ceil,        ceilf(x),                             0)                                              \
  ROW(round,       Round,       rintf(x),                             0)                                              \
  ROW(trunc,       Trunc,       truncf(x),                            0)                                              \
  ROW(square,      Square,      x * x,                                2 * x)                                          \
  ROW(cube,        Cube,        x * x * x,                            3 * x * x)                                      \
  ROW(sqrt,        Sqrt,        sqrtf(x),                             0.5F / sqrtf(x))                                \
  ROW(rsqrt,       Rsqrt,       1 / sqrtf(x),                         -0.5F / (x * sqrtf(x)))                         \
  ROW(reciprocal,  Reciprocal,  1 / x,                                -1 / (x * x))                                   \
  ROW(exp,         Exp,         math::exp(x),                         math::exp(x))                                   \
  ROW(expm1,       Expm1,       math::expm1(x),                       math::exp(x))                                   \
  ROW(log,         Log,         math::log(x),                         1 / x)                                          \
  ROW(log1p,       Log1p,       math::log1p(x),                       1 / (1 + x))                                    \
  ROW(erf,         Erf,         math::erf(x),                         1.1283792F * math::exp(-x * x))                 \
  ROW(lgamma,      Lgamma,      math::lgamma(x),                      math::digamma(x))                               \
  ROW(sin,         Sin,         math::sin(x),                         math::cos(x))                                   \
  ROW(cos,         Cos,         math::cos(x),                         -math::sin(x))                                  \
  ROW(atan,        Atan,        math::atan(x),                        1 / (1 + x * x))                                \
  ROW(sigmoid,     Sigmoid,     math::sigmoid(x),                     math::sigmoid(x) * math::sigmoid(-x))           \
  ROW(log_sigmoid, LogSigmoid,  -math::softplus(-x),                  math::sigmoid(-x))                              \
  ROW(tanh,        Tanh,        math::tanh(x),                        4 * Sigmoid{}.slope(2 * x))                     \
  ROW(softplus,    Softplus,    math::softplus(x),                    math::sigmoid(x))                               \
  ROW(relu,        Relu,        x < 0 ? 0.F : x,                      x > 0 ? 1.F : 0.F)                              \
  ROW(relu6,       Relu6,       math::clamp(x, 0, 6),                 x > 0 && x < 6 ? 1.F : 0.F)                     \
  ROW(hardsigmoid, Hardsigmoid, math::clamp(x + 3, 0, 6) * (1.F / 6), fabsf(x) < 3 ? 1.F / 6 : 0.F)                   \
  ROW(hardswish,   Hardswish,   x * Hardsigmoid{}(x),                 Hardsigmoid{}(x) + x * Hardsigmoid{}.slope(x))  \
  ROW(gelu,        Gelu,        x * math::normal(x).value,            gated_slope(x, math::normal(x)))                \
  ROW(gelu_tanh,   GeluTanh,    x * math::nearly_normal(x).value,     gated_slope(x, math::nearly_normal(x)))         \
  ROW(mish,        Mish,        x * math::mish_gate(x).value,         gated_slope(x, math::mish_gate(x)))
// clang-format on

namespace lockstep::kernels::fn {

/// The derivative of x times its gate.
LOCKSTEP_PORTABLE float gated_slope(float x, math::Gate gate) { return gate.value + x * gate.slope; }

// NOLINTBEGIN(bugprone-macro-parentheses): a name cannot be put in parentheses.
#define LOCKSTEP_ROW(op, Name, value, derivative)                                        \
  struct Name {                                                                          \
    LOCKSTEP_PORTABLE float operator()(float x) const { return value; }                  \
    LOCKSTEP_PORTABLE float slope([[maybe_unused]] float x) const { return derivative; } \
  };
// NOLINTEND(bugprone-macro-parentheses)
LOCKSTEP_FUNCTIONS(LOCKSTEP_ROW)
#undef LOCKSTEP_ROW

// Those that have settings.

struct LeakyRelu {
  float negative_slope;
  LOCKSTEP_PORTABLE float operator()(float x) const {
    return x < 0 ? (negative_slope == 0 ? 0.F : x * negative_slope) : x;
  }
  LOCKSTEP_PORTABLE float slope(float x) const { return x > 0 ? 1.F : negative_slope; }
};

struct Clamp {
  float low, high;
  LOCKSTEP_PORTABLE float operator()(float x) const { return -math::max(-math::max(x, low), -high); }
  LOCKSTEP_PORTABLE float slope(float x) const { return (*this)(x) == x ? 1.F : 0.F; }
};

struct Hardtanh {
  float low = -1, high = 1;
  LOCKSTEP_PORTABLE float operator()(float x) const { return math::clamp(x, low, high); }
  LOCKSTEP_PORTABLE float slope(float x) const { return x > low && x < high ? 1.F : 0.F; }
};

/// x * sigmoid(factor * x).
struct Silu {
  float factor = 1;
  LOCKSTEP_PORTABLE float operator()(float x) const { return x * math::logistic(factor * x).value; }
  LOCKSTEP_PORTABLE float slope(float x) const { return gated_slope(factor * x, math::logistic(factor * x)); }
};

struct Elu {
  float alpha = 1, scale = 1, input_scale = 1;
  LOCKSTEP_PORTABLE float operator()(float x) const {
    const float below = alpha * math::expm1(x * input_scale);
    return scale * (x > 0 ? x : below);
  }
  LOCKSTEP_PORTABLE float slope(float x) const {
    const float below = alpha * input_scale * math::exp(x * input_scale);
    return scale * (x > 0 ? 1.F : below);
  }
};
inline constexpr Elu kSelu{1.6732632F, 1.050701F};

/// `List` of all the functions of one value.
#define LOCKSTEP_ROW(op, Name, value, derivative) Name,
template <template <class...> class List>
using AllUnary = List<LOCKSTEP_FUNCTIONS(LOCKSTEP_ROW) LeakyRelu, Clamp, Hardtanh, Silu, Elu>;
#undef LOCKSTEP_ROW

// Functions of two values. `slope` and `second_slope` are the two derivatives. Those that take `auto` also work on
// integers, exactly.

struct Prelu {
  LOCKSTEP_PORTABLE float operator()(float x, float weight) const { return x > 0 ? x : x * weight; }
  LOCKSTEP_PORTABLE float slope(float x, float weight) const { return x > 0 ? 1.F : weight; }
};

struct Pow {
  LOCKSTEP_PORTABLE float operator()(float x, float y) const { return math::pow(x, y); }
  LOCKSTEP_PORTABLE float slope(float x, float y) const { return y * math::pow(x, y == 0 ? 0.F : y - 1); }
  LOCKSTEP_PORTABLE float second_slope(float x, float y) const {
    return math::pow(x, y) * math::log(x == 0 && y >= 0 ? 1.F : x);
  }
};

struct Xlogy {
  LOCKSTEP_PORTABLE float operator()(float x, float y) const {
    return x * math::log(x == 0 && !math::is_nan(y) ? 1.F : y);
  }
  LOCKSTEP_PORTABLE float slope(float x, float y) const { return math::log(x == 0 && y <= 0 ? 1.F : y); }
  LOCKSTEP_PORTABLE float second_slope(float x, float y) const { return x / y; }
};

/// The greater of the two, or else the less. NaN wins, and equal values share the gradient.
struct Extreme {
  bool greater = true;
  LOCKSTEP_PORTABLE bool beats(auto a, auto b) const { return greater ? a > b : a < b; }
  LOCKSTEP_PORTABLE auto operator()(auto a, auto b) const { return beats(b, a) || math::is_nan(b) ? b : a; }
  LOCKSTEP_PORTABLE float slope(float a, float b) const { return beats(b, a) ? 0.F : a == b ? 0.5F : 1.F; }
  LOCKSTEP_PORTABLE float second_slope(float a, float b) const { return slope(b, a); }
};

/// What is left of a division that rounds towards zero. An integer's is zero if it is divided by zero.
LOCKSTEP_PORTABLE float left_over(float a, float b) { return fmodf(a, b); }
LOCKSTEP_PORTABLE int64_t left_over(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

/// Python's a // b.
struct FloorDivide {
  LOCKSTEP_PORTABLE float operator()(float a, float b) const {
    const float left = left_over(a, b);
    return b == 0 ? a / b : rintf((a - left) / b) - (left != 0 && (left < 0) != (b < 0) ? 1.F : 0.F);
  }
  LOCKSTEP_PORTABLE int64_t operator()(int64_t a, int64_t b) const {
    if (b == 0 || b == -1) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);  // These could trap.
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
};

/// Python's a % b.
struct Remainder {
  LOCKSTEP_PORTABLE auto operator()(auto a, auto b) const {
    const auto left = left_over(a, b);
    return left != 0 && (left < 0) != (b < 0) ? left + b : left;
  }
};

}  // namespace lockstep::kernels::fn
