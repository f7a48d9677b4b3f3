#pragma once

#include <string>
#include <variant>
#include <vector>

#include "lockstep/engine/ops/operand.hpp"

namespace lockstep::importer {

/// The number of one of a program's values.
using Id = size_t;

class Value;
using List = std::vector<Value>;

/// Stands for a value that is known only when the program runs.
struct Reference {
  Id id;
};

/// A value inside torch.vmap: what it is in each turn of that loop. Outer loops have lower levels.
struct Slices {
  int64_t level;
  List each;
};

/// An argument or a result of an op. Python's None is the default, and its booleans are whole numbers.
class Value {
 public:
  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  template <class T>
  requires(!std::same_as<T, Value> && !std::same_as<T, std::vector<Tensor>>) Value(T held) : held_(std::move(held)) {}
  Value(const std::vector<Tensor>& tensors);
  // NOLINTEND(google-explicit-constructor)

  /// Null if it holds something else.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&held_);
  }
  bool is_none() const { return as<std::monostate>() != nullptr; }
  bool is_number() const { return as<int64_t>() != nullptr || as<double>() != nullptr; }

  bool is(double number) const { return is_number() && real() == number; }

  // These throw if it holds something else.

  /// Undefined for None.
  Tensor tensor() const;
  int64_t integer() const;
  double real() const;
  const std::string& text() const;
  TensorOrNumber operand() const;
  /// None is a list of nothing, and any other single value a list of one.
  List list() const;
  Dims dims() const;
  std::vector<int64_t> integers() const;
  std::vector<Tensor> tensors() const;

  /// The same, with each value inside it that is no list replaced by `change` of that.
  Value map(const std::function<Value(const Value&)>& change) const;

 private:
  template <class T>
  const T& get(std::string_view wanted) const;

  std::variant<std::monostate, Tensor, int64_t, double, std::string, List, Reference, Slices> held_;
};

}  // namespace lockstep::importer
