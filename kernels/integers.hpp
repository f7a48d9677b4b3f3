#pragma once

#include <algorithm>

#include "lockstep/kernels/iteration.hpp"

// Elementwise functions whose operands are all integers or booleans, for both back ends. None passes through fp32.
namespace lockstep::kernels {

LOCKSTEP_PORTABLE int64_t load_integer(Elements from, int64_t index) {
  if (from.dtype == DType::kInt32) return from.as<int32_t>()[index];
  return from.dtype == DType::kInt64 ? from.as<int64_t>()[index] : from.as<std::uint8_t>()[index];
}

/// A value that the type cannot hold wraps round.
LOCKSTEP_PORTABLE void store_integer(Elements to, int64_t index, int64_t value) {
  if (to.dtype == DType::kInt32) {
    to.as<int32_t>()[index] = static_cast<int32_t>(value);
  } else if (to.dtype == DType::kInt64) {
    to.as<int64_t>()[index] = value;
  } else {
    to.as<std::uint8_t>()[index] = static_cast<std::uint8_t>(to.dtype == DType::kBool ? value != 0 : value);
  }
}

template <class F>
inline constexpr bool kTakesIntegers = kIsOneOf<F, fn::FillInteger, fn::Identity, fn::ToIndex, fn::Add, fn::Subtract,
                                                fn::Multiply, fn::Equal, fn::Less, fn::Where, fn::AnyExact>;

inline bool has_only_integers(const Iteration& nest) {
  return std::none_of(nest.operands, nest.operands + nest.operand_count,
                      [](const Elements& operand) { return is_floating(operand.dtype); });
}

/// To be called for each element of the nest.
template <class F>
struct MapIntegers {
  F function;
  Iteration nest;

  LOCKSTEP_PORTABLE void operator()(int64_t index) const {
    int64_t offsets[kArity<F> + 1];
    nest.locate(index, offsets);
    apply(offsets);
  }
  LOCKSTEP_PORTABLE void apply(const int64_t (&offsets)[kArity<F> + 1]) const {
    int64_t inputs[kMaxArity][1] = {};
    for (int k = 0; k < kArity<F>; ++k) inputs[k][0] = load_integer(nest.operands[k + 1], offsets[k + 1]);
    store_integer(nest.operands[0], offsets[0], static_cast<int64_t>(evaluate(function, inputs, 0)));
  }
};

}  // namespace lockstep::kernels
