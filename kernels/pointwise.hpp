#pragma once

#include <type_traits>
#include <variant>

#include "lockstep/kernels/functions.hpp"
#include "lockstep/kernels/one_of.hpp"

// What `map` and the fused op apply, on both back ends: the functions of functions.hpp, and those that ops are made of.
// Those that take `auto` also work on integers, exactly: see integers.hpp.
namespace lockstep::kernels::fn {

// Functions of one value. `slope` is the derivative.

struct Identity {
  LOCKSTEP_PORTABLE auto operator()(auto x) const { return x; }
  LOCKSTEP_PORTABLE float slope(float /*x*/) const { return 1; }
};

struct Affine {
  float scale, shift;
  LOCKSTEP_PORTABLE float operator()(float x) const { return x * scale + shift; }
};

/// The chain rule through F.
template <class F>
struct Backward {
  F function;
  LOCKSTEP_PORTABLE float operator()(float dy, float x) const { return dy * function.slope(x); }
};

/// The chain rule through F, to the first or the second of its two values.
template <class F, bool Second = false>
struct PartialBackward {
  F function;
  LOCKSTEP_PORTABLE float operator()(float dy, float a, float b) const {
    if constexpr (Second) {
      return dy * function.second_slope(a, b);
    } else {
      return dy * function.slope(a, b);
    }
  }
};

// Functions of none, two or three values.

struct Fill {
  float value;
  LOCKSTEP_PORTABLE float operator()() const { return value; }
};

struct FillInteger {
  int64_t value;
  LOCKSTEP_PORTABLE int64_t operator()() const { return value; }
};

struct Add {
  LOCKSTEP_PORTABLE auto operator()(auto a, auto b) const { return a + b; }
};

struct Subtract {
  LOCKSTEP_PORTABLE auto operator()(auto a, auto b) const { return a - b; }
};

struct Multiply {
  LOCKSTEP_PORTABLE auto operator()(auto a, auto b) const { return a * b; }
};

struct Divide {
  LOCKSTEP_PORTABLE float operator()(float a, float b) const { return a / b; }
};

struct Equal {
  LOCKSTEP_PORTABLE float operator()(auto a, auto b) const { return a == b ? 1.F : 0.F; }
};

struct Less {
  bool or_equal = false;
  LOCKSTEP_PORTABLE float operator()(auto a, auto b) const { return a < b || (or_equal && a == b) ? 1.F : 0.F; }
};

struct Where {
  LOCKSTEP_PORTABLE auto operator()(auto condition, auto a, auto b) const { return condition != 0 ? a : b; }
};

/// For an int32 result. What is too large for one stays out of range, and does not wrap round into it.
struct ToIndex {
  LOCKSTEP_PORTABLE auto operator()(auto x) const { return x > INT32_MAX ? INT32_MAX : x < INT32_MIN ? INT32_MIN : x; }
};

/// Where entry `index` of an axis lies, or -1 if the axis has no such entry.
struct Position {
  int32_t size, stride;
  LOCKSTEP_PORTABLE auto operator()(auto start, auto index) const {
    return index >= 0 && index < size ? start + index * stride : -1;
  }
};

/// `mark` where x is the peak of its row, as NaN always is, and zero elsewhere.
struct MarkPeak {
  LOCKSTEP_PORTABLE float operator()(float x, float peak, float mark) const {
    return x == peak || math::is_nan(x) ? mark : 0.F;
  }
};

/// min(x, ceiling) * factor.
struct CappedProduct {
  float ceiling = kInfinity;
  LOCKSTEP_PORTABLE float operator()(float x, float factor) const { return (x > ceiling ? ceiling : x) * factor; }
};

struct Standardise {
  LOCKSTEP_PORTABLE float operator()(float x, float mean, float scale) const { return (x - mean) * scale; }
};

/// A product in which a weight of zero wins over NaN, such as the mean of an empty batch.
struct Weigh {
  LOCKSTEP_PORTABLE float operator()(float value, float weight) const { return weight == 0 ? 0.F : value * weight; }
};

/// Weigh, for a value that is a quotient.
struct WeighQuotient {
  LOCKSTEP_PORTABLE float operator()(float dividend, float divisor, float weight) const {
    return Weigh{}(dividend / divisor, weight);
  }
};

// Losses of an output x against a target t. `slope` and `target_slope` are the two derivatives.

struct SquaredError {
  LOCKSTEP_PORTABLE float operator()(float x, float t) const { return (x - t) * (x - t); }
  LOCKSTEP_PORTABLE float slope(float x, float t) const { return 2 * (x - t); }
  LOCKSTEP_PORTABLE float target_slope(float x, float t) const { return 2 * (t - x); }
};

struct PoissonNll {
  LOCKSTEP_PORTABLE float operator()(float x, float t) const { return math::exp(x) - t * x; }
  LOCKSTEP_PORTABLE float slope(float x, float t) const { return math::exp(x) - t; }
  LOCKSTEP_PORTABLE float target_slope(float x, float /*t*/) const { return -x; }
};

template <class Loss>
struct LossBackward {
  float scale;
  bool of_target;
  LOCKSTEP_PORTABLE float operator()(float dy, float x, float t) const {
    return dy * scale * (of_target ? Loss{}.target_slope(x, t) : Loss{}.slope(x, t));
  }
};

// The functions that share a GPU's kernels. A new one belongs in one of these.

template <class... Unary>
using BinaryWith = OneOf<Backward<Unary>..., Prelu, Pow, Xlogy, CappedProduct>;

using AnyUnary = AllUnary<OneOf>;
using AnyBinary = AllUnary<BinaryWith>;
using AnyTernary =
    OneOf<PartialBackward<Prelu>, PartialBackward<Pow>, PartialBackward<Pow, true>, PartialBackward<Xlogy>,
          PartialBackward<Xlogy, true>, PartialBackward<Extreme>, PartialBackward<Extreme, true>, MarkPeak>;
using AnyExact = OneOf<Extreme, FloorDivide, Remainder, Position>;

template <class... Unary>
using PointwiseWith =
    std::variant<Fill, Identity, Affine, Add, Subtract, Multiply, Divide, Equal, Weigh, WeighQuotient, SquaredError,
                 PoissonNll, LossBackward<SquaredError>, LossBackward<PoissonNll>, Unary..., Backward<Unary>...,
                 FillInteger, Less, Where, ToIndex, AnyUnary, AnyBinary, AnyTernary, AnyExact, Standardise>;

}  // namespace lockstep::kernels::fn

namespace lockstep::kernels {

/// What Backend::map can apply.
using Pointwise = fn::PointwiseWith<fn::Relu, fn::LeakyRelu, fn::Softplus, fn::Sigmoid, fn::Tanh, fn::Exp, fn::Log,
                                    fn::Sqrt, fn::Abs, fn::Clamp>;

/// What the fused op can apply.
using Activation =
    std::variant<fn::Identity, fn::Relu, fn::LeakyRelu, fn::Softplus, fn::Gelu, fn::GeluTanh, fn::Silu, fn::Mish,
                 fn::Elu, fn::Hardswish, fn::Hardsigmoid, fn::Relu6, fn::Hardtanh, fn::Sigmoid, fn::Tanh>;

/// What the fused op's kernels are compiled for.
using SimpleActivation = std::variant<fn::LeakyRelu, fn::Softplus,
                                      OneOf<fn::Gelu, fn::GeluTanh, fn::Silu, fn::Mish, fn::Elu, fn::Hardswish,
                                            fn::Hardsigmoid, fn::Relu6, fn::Hardtanh, fn::Sigmoid, fn::Tanh>>;

/// The identity and Relu are LeakyRelus. Any other activation that no kernel has fails to compile here.
inline SimpleActivation simplified(const Activation& activation) {
  const auto simplify = []<class F>(const F& function) -> SimpleActivation {
    if constexpr (kIsOneOf<F, fn::Identity, fn::Relu>) {
      return fn::LeakyRelu{function.slope(-1)};
    } else {
      return function;
    }
  };
  return std::visit(simplify, activation);
}

inline constexpr int kMaxArity = 3;

/// How many values F takes.
template <class F>
inline constexpr int kArity = std::is_invocable_v<F, float> + 2 * std::is_invocable_v<F, float, float> +
                              3 * std::is_invocable_v<F, float, float, float>;

/// Calls `function` on element i of as many `inputs` as it takes.
template <class F, class Inputs>
LOCKSTEP_PORTABLE auto evaluate(const F& function, [[maybe_unused]] const Inputs& inputs, [[maybe_unused]] int i) {
  if constexpr (kArity<F> == 0) {
    return function();
  } else if constexpr (kArity<F> == 1) {
    return function(inputs[0][i]);
  } else if constexpr (kArity<F> == 2) {
    return function(inputs[0][i], inputs[1][i]);
  } else {
    return function(inputs[0][i], inputs[1][i], inputs[2][i]);
  }
}

}  // namespace lockstep::kernels
