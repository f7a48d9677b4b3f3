#pragma once

#include <string>

#include "lockstep/engine/tensor.hpp"

#include "ops/reference.hpp"

namespace lockstep::test {

/// How an input of a case is made.
struct Input {
  Shape shape;
  double low = -2, high = 2;
  /// If given, these are the values, and results are held to their own size however small they are.
  std::vector<float> values;
  enum class Role { kVariable, kConstant, kLabels } role = Role::kVariable;
  /// Whether it stays float32 in lower precisions, as parameters do.
  bool is_parameter = false;
};

inline Input parameter(const Shape& shape, double low = -1, double high = 1) {
  return {.shape = shape, .low = low, .high = high, .is_parameter = true};
}

/// It has no gradient, and stays float32.
inline Input buffer(const Shape& shape, double low, double high) {
  return {.shape = shape, .low = low, .high = high, .role = Input::Role::kConstant, .is_parameter = true};
}

using Tensors = std::vector<Tensor>;
using Arrays = std::vector<reference::Array>;

struct OpCase {
  std::string name;
  std::vector<Input> inputs;
  std::function<Tensor(const Tensors&)> op;
  std::function<reference::Array(const Arrays&)> reference;
  /// For values that the 16-bit types cannot hold.
  bool fp32_only = false;
};

/// The table. To test an op on every device, in every precision and layout, add a row to one of its parts.
const std::vector<OpCase>& op_cases();

void add_function_cases(std::vector<OpCase>& table);
void add_fused_cases(std::vector<OpCase>& table);
void add_general_cases(std::vector<OpCase>& table);
void add_layer_cases(std::vector<OpCase>& table);
void add_loss_cases(std::vector<OpCase>& table);
void add_pattern_cases(std::vector<OpCase>& table);
void add_point_cases(std::vector<OpCase>& table);
void add_window_cases(std::vector<OpCase>& table);
void add_row_cases(std::vector<OpCase>& table);
void add_sequence_cases(std::vector<OpCase>& table);

}  // namespace lockstep::test
