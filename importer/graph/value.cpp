#include "lockstep/importer/graph/value.hpp"

#include <array>

#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {

Value::Value(const std::vector<Tensor>& tensors) : held_(List(tensors.begin(), tensors.end())) {}

template <class T>
const T& Value::get(std::string_view wanted) const {
  constexpr std::array kNames = {"None", "a tensor", "a whole number",   "a number",
                                 "text", "a list",   "a computed value", "a value inside vmap"};
  if (as<T>() == nullptr) fail("it is given {} where only {} is supported", kNames.at(held_.index()), wanted);
  return *as<T>();
}

Tensor Value::tensor() const { return is_none() ? Tensor() : get<Tensor>("a tensor"); }
int64_t Value::integer() const { return get<int64_t>("a whole number"); }
double Value::real() const {
  return as<int64_t>() != nullptr ? static_cast<double>(integer()) : get<double>("a number");
}
const std::string& Value::text() const { return get<std::string>("text"); }

TensorOrNumber Value::operand() const {
  if (as<int64_t>() != nullptr) return integer();
  return is_number() ? TensorOrNumber(real()) : TensorOrNumber(get<Tensor>("a tensor or a number"));
}

List Value::list() const {
  if (as<List>() != nullptr) return *as<List>();
  return List(is_none() ? 0 : 1, *this);
}

Dims Value::dims() const {
  Dims result;
  for (const Value& each : list()) result.push_back(each.integer());
  return result;
}

std::vector<int64_t> Value::integers() const {
  std::vector<int64_t> result;
  for (const Value& each : list()) result.push_back(each.integer());
  return result;
}

std::vector<Tensor> Value::tensors() const {
  std::vector<Tensor> result;
  for (const Value& each : list()) result.push_back(each.tensor());
  return result;
}

Value Value::map(const std::function<Value(const Value&)>& change) const {
  const auto of_each = [&](List values) {
    for (Value& value : values) value = value.map(change);
    return values;
  };
  if (const auto* slices = as<Slices>()) return Slices{slices->level, of_each(slices->each)};
  return as<List>() != nullptr ? of_each(*as<List>()) : change(*this);
}

}  // namespace lockstep::importer
