// Elementwise ops. Results need not have PyTorch's types: the executor gives them those that the archive names.

#include <cmath>
#include <numbers>

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

Row unary(const char* names, Unary op) {
  return {names, "self", [op](const Call& c) { return op(c.x()); }};
}

/// Whole numbers are left as they are.
Row rounding(const char* names, Unary op) {
  return {names, "self", [op](const Call& c) { return is_floating(c.x().dtype()) ? op(c.x()) : c.x(); }};
}

/// Either argument may be a number.
Row binary(const char* names, Binary op) {
  return {names, "self other",
          [op](const Call& c) { return op(c.operand("self"), c.operand("other", c.operand("self"))); }};
}

Row binary(const char* names, Tensor (*op)(const Tensor&, const TensorOrNumber&)) {
  return {names, "self other", [op](const Call& c) { return op(c.operand("self"), c["other"].operand()); }};
}

Row bitwise(const char* names, Binary op) {
  Row row = binary(names, op);
  row.run = [logical = row.run](const Call& c) {
    if (c.result().dtype != DType::kBool) fail("it is supported only for booleans");
    return logical(c);
  };
  return row;
}

Tensor scaled(const Tensor& x, const Value& factor) {
  if (!factor.is_number()) return x * factor.tensor();
  if (factor.real() == 1) return x;
  return factor.as<int64_t>() != nullptr ? x * factor.integer() : x * factor.real();
}

/// a + sign * alpha * b. `a` is a tensor.
Tensor add(const Tensor& a, const Value& b, const Value& alpha, int sign) {
  if (!b.is_number()) return sign > 0 ? a + scaled(b.tensor(), alpha) : a - scaled(b.tensor(), alpha);
  if (b.as<int64_t>() != nullptr && alpha.as<int64_t>() != nullptr) return a + sign * alpha.integer() * b.integer();
  return a + sign * alpha.real() * b.real();
}

Tensor divide(const Call& c) {
  const Tensor x = c.operand("self");
  // In float32 a product with the inverse would put a whole quotient just below its floor. 16 bits would round the
  // divisor.
  if (!c.has("rounding_mode") && c["other"].is_number() && size_of(x.dtype()) == 2) return x / c.real("other");
  const Tensor y = c.operand("other", x);
  if (!c.has("rounding_mode")) return x / y;
  if (c["rounding_mode"].text() == "floor") return floor_divide(x, y);
  if (is_floating(c.result().dtype)) return trunc(x / y);
  return where(eq(lt(x, 0), lt(y, 0)), floor_divide(x, y), -floor_divide(-x, y));
}

Tensor power(const Call& c) {
  if (!c["exponent"].is_number()) return pow(c.operand("self", c.tensor("exponent")), c.tensor("exponent"));
  const Tensor y = pow(c.x(), c.real("exponent"));
  return is_floating(c.result().dtype) ? y : round(y);
}

Tensor bounded(const Call& c) {
  Tensor x = c.x();
  const auto is_plain = [&](const char* bound) { return !c.has(bound) || c[bound].is_number(); };
  if (is_floating(x.dtype()) && is_plain("min") && is_plain("max")) {
    return clamp(x, c.real_or("min", -kernels::kInfinity), c.real_or("max", kernels::kInfinity));
  }
  if (c.has("min")) x = where(lt(x, c["min"].operand()), c["min"].operand(), x);
  return c.has("max") ? where(gt(x, c["max"].operand()), c["max"].operand(), x) : x;
}

Tensor finite(const Call& c) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  Tensor x = where(ne(c.x(), c.x()), c.real_or("nan", 0), c.x());
  x = where(eq(x, kernels::kInfinity), c.real_or("posinf", kLargest), x);
  return where(eq(x, -kernels::kInfinity), c.real_or("neginf", -kLargest), x);
}

Tensor arcsine(const Tensor& x) { return 2 * atan(x / (1 + sqrt((1 - x) * (1 + x)))); }

Rows functions() {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  return {
      unary("exp", exp),
      unary("exp2", [](const Tensor& x) { return exp(x * ln2); }),
      unary("expm1", expm1),
      unary("log", log),
      unary("log2", [](const Tensor& x) { return log(x) / ln2; }),
      unary("log10", [](const Tensor& x) { return log(x) / ln10; }),
      unary("log1p", log1p),
      unary("sqrt", sqrt),
      unary("rsqrt", rsqrt),
      unary("square", [](const Tensor& x) { return x * x; }),
      unary("reciprocal", reciprocal),
      unary("neg negative", [](const Tensor& x) { return -x; }),
      unary("abs absolute", [](const Tensor& x) { return is_floating(x.dtype()) ? abs(x) : maximum(x, -x); }),
      unary("sign sgn", sign),
      unary("sin", sin),
      unary("cos", cos),
      unary("tan", [](const Tensor& x) { return sin(x) / cos(x); }),
      unary("asin arcsin", arcsine),
      unary("acos arccos", [](const Tensor& x) { return pi / 2 - arcsine(x); }),
      unary("atan arctan", atan),
      unary("sinh", [](const Tensor& x) { return (expm1(x) - expm1(-x)) / 2; }),
      unary("cosh", [](const Tensor& x) { return (exp(x) + exp(-x)) / 2; }),
      unary("erf special_erf", erf),
      unary("lgamma special_gammaln", lgamma),
      rounding("floor", floor),
      rounding("ceil", ceil),
      rounding("round", round),
      rounding("trunc", trunc),
      {"clamp clip clamp_min clamp_max", "self min max", bounded},
      {"nan_to_num", "self nan posinf neginf", finite},
  };
}

Tensor smooth_relu(const Call& c) {
  const double beta = c.real("beta"), threshold = c.real("threshold");
  const Tensor y = beta == 1 ? softplus(c.x()) : softplus(c.x() * beta) / beta;
  // From 20 on, it is the identity in float32 anyway.
  return threshold >= 20 ? y : where(gt(c.x() * beta, threshold), c.x(), y);
}

Rows activations() {
  return {
      unary("relu", relu),
      unary("relu6", relu6),
      unary("sigmoid special_expit", sigmoid),
      unary("log_sigmoid", log_sigmoid),
      unary("tanh", tanh),
      {"silu", "self factor=1", [](const Call& c) { return silu(c.x(), c.real("factor")); }},
      unary("selu", selu),
      unary("mish", mish),
      unary("hardswish", hardswish),
      unary("hardsigmoid", hardsigmoid),
      {"softplus", "self beta=1 threshold=20", smooth_relu},
      {"prelu", "self weight", [](const Call& c) { return prelu(c.x(), c.tensor("weight")); }},
      {"leaky_relu", "self negative_slope=0.01",
       [](const Call& c) { return leaky_relu(c.x(), c.real("negative_slope")); }},
      {"gelu", R"(self approximate="none")",
       [](const Call& c) { return c["approximate"].text() == "tanh" ? gelu_tanh(c.x()) : gelu(c.x()); }},
      {"elu", "self alpha=1 scale=1 input_scale=1",
       [](const Call& c) { return elu(c.x(), c.real("alpha"), c.real("scale"), c.real("input_scale")); }},
      {"celu", "self alpha=1", [](const Call& c) { return elu(c.x(), c.real("alpha"), 1, 1 / c.real("alpha")); }},
      {"hardtanh", "self min_val=-1 max_val=1",
       [](const Call& c) { return hardtanh(c.x(), c.real("min_val"), c.real("max_val")); }},
      {"threshold", "self threshold value",
       [](const Call& c) { return where(le(c.x(), c.real("threshold")), c.real("value"), c.x()); }},
      {"hardshrink", "self lambd=0.5", [](const Call& c) { return where(le(abs(c.x()), c.real("lambd")), 0, c.x()); }},
      {"softshrink", "self lambd=0.5",
       [](const Call& c) { return c.x() - clamp(c.x(), -c.real("lambd"), c.real("lambd")); }},
      {"glu", "self dim=-1",
       [](const Call& c) {
         const int64_t half = c.x().size(c.axis()) / 2;
         const std::vector<Tensor> parts = split(c.x(), {half, half}, c.axis());
         return parts[0] * sigmoid(parts[1]);
       }},
  };
}

Rows operators() {
  return {
      {"add", "self other alpha=1", [](const Call& c) { return add(c.operand("self"), c["other"], c["alpha"], 1); }},
      {"sub subtract", "self other alpha=1",
       [](const Call& c) { return add(c.operand("self"), c["other"], c["alpha"], -1); }},
      {"rsub", "self other alpha=1",
       [](const Call& c) { return add(-scaled(c.x(), c["alpha"]), c["other"], int64_t{1}, 1); }},
      {"mul multiply", "self other", [](const Call& c) { return scaled(c.operand("self"), c["other"]); }},
      {"div divide true_divide", "self other rounding_mode", divide},
      {"pow", "self exponent", power},
      {"addcmul", "self tensor1 tensor2 value=1",
       [](const Call& c) { return c.x() + scaled(c.tensor("tensor1") * c.tensor("tensor2"), c["value"]); }},
      {"addcdiv", "self tensor1 tensor2 value=1",
       [](const Call& c) { return c.x() + scaled(c.tensor("tensor1") / c.tensor("tensor2"), c["value"]); }},
      {"lerp", "self end weight", [](const Call& c) { return c.x() + scaled(c.tensor("end") - c.x(), c["weight"]); }},
      binary("floor_divide", floor_divide),
      binary("remainder", remainder),
      binary("maximum max.other", maximum),
      binary("minimum min.other", minimum),
      binary("xlogy special_xlogy", xlogy),
      binary("logaddexp", [](const Tensor& a, const Tensor& b) { return maximum(a, b) + softplus(-abs(a - b)); }),
  };
}

Rows logic() {
  return {
      binary("eq", eq),
      binary("ne not_equal", ne),
      binary("lt less", lt),
      binary("le less_equal", le),
      binary("gt greater", gt),
      binary("ge greater_equal", ge),
      unary("isnan", [](const Tensor& x) { return ne(x, x); }),
      unary("isinf", [](const Tensor& x) { return eq(abs(x), kernels::kInfinity); }),
      unary("isfinite", [](const Tensor& x) { return lt(abs(x), kernels::kInfinity); }),
      unary("logical_not", logical_not),
      unary("bitwise_not", [](const Tensor& x) { return x.dtype() == DType::kBool ? logical_not(x) : -1 - x; }),
      binary("logical_and", logical_and),
      binary("logical_or", logical_or),
      binary("logical_xor", logical_xor),
      bitwise("bitwise_and __and__", logical_and),
      bitwise("bitwise_or __or__", logical_or),
      bitwise("bitwise_xor __xor__", logical_xor),
      {"where", "condition self other",
       [](const Call& c) { return where(c.x(), c["self"].operand(), c["other"].operand()); }},
      {"masked_fill", "self mask value",
       [](const Call& c) { return masked_fill(c.x(), c.tensor("mask"), c["value"].operand()); }},
  };
}

}  // namespace

Rows arithmetic_rows() { return joined({functions(), activations(), operators(), logic()}); }

}  // namespace lockstep::importer
