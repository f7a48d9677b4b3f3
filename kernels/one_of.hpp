#pragma once

#include <cstring>
#include <type_traits>

#include "lockstep/kernels/portable.hpp"

namespace lockstep::kernels {

template <class F, class... Others>
inline constexpr bool kIsOneOf = (std::is_same_v<F, Others> || ...);

/// One of several small functions with the same arguments, chosen at run time. On a GPU they share a kernel, whose
/// threads all take one branch, so that a function adds only its own arithmetic to the program.
template <class First, class... Others>
class OneOf {
 public:
  template <class F, class = std::enable_if_t<kIsOneOf<F, First, Others...>>>
  OneOf(const F& function) {  // NOLINT(google-explicit-constructor)
    static_assert(sizeof function <= sizeof parameters_ && std::is_trivially_copyable_v<F>);
    for (const bool found : {std::is_same_v<F, First>, std::is_same_v<F, Others>...}) {
      if (found) break;
      ++index_;
    }
    if constexpr (!std::is_empty_v<F>) memcpy(parameters_, &function, sizeof function);
  }

  /// Calls `body` with the function as its own type.
  template <class Body>
  LOCKSTEP_PORTABLE void visit(const Body& body) const {
    int index = 0;
    if (!((index_ == ++index && (body(as<Others>()), true)) || ...)) body(as<First>());
  }

  /// This chooses anew for each value. A loop belongs inside `visit`.
  template <class... Values>
  LOCKSTEP_PORTABLE std::invoke_result_t<First, Values...> operator()(Values... values) const {
    std::invoke_result_t<First, Values...> result = 0;
    visit([&](auto function) { result = function(values...); });
    return result;
  }

 private:
  template <class F>
  LOCKSTEP_PORTABLE F as() const {
    F function{};
    if constexpr (!std::is_empty_v<F>) memcpy(static_cast<void*>(&function), parameters_, sizeof function);
    return function;
  }

  int index_ = 0;
  uint32_t parameters_[3] = {};
};

template <class F>
inline constexpr bool kIsChosenAtRunTime = false;
template <class... Functions>
inline constexpr bool kIsChosenAtRunTime<OneOf<Functions...>> = true;

/// Calls `body` with the function, or with the one that it holds.
template <class F, class Body>
LOCKSTEP_PORTABLE void with_function(const F& function, const Body& body) {
  if constexpr (kIsChosenAtRunTime<F>) {
    function.visit(body);
  } else {
    body(function);
  }
}

}  // namespace lockstep::kernels
