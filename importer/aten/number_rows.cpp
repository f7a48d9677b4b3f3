// Sizes and Python's arithmetic on them; the checks that tracing leaves behind; and the way into and out of vmap.

#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

/// The size of the global batch is known only to the device, so there it is a tensor.
Value size(const Call& c, int64_t own) {
  if (!c.node.across_ranks) return own;
  return sum_over_ranks(Tensor::full({}, static_cast<float>(own), c.device));
}

enum class Gives { kLikeItsArguments, kWhole, kReal };

Row arithmetic(const char* names, double (*op)(double, double), Gives gives = Gives::kLikeItsArguments,
               Tensor (*on_tensors)(const Tensor&, const Tensor&) = nullptr) {
  const auto run = [=](const Call& c) -> Value {
    const Value &a = c["a"], &b = c["b"];
    if (on_tensors != nullptr && !(a.is_number() && b.is_number())) return on_tensors(c.operand("a"), c.operand("b"));
    const double result = op(a.real(), b.real());
    const bool were_whole = a.as<int64_t>() != nullptr && b.as<int64_t>() != nullptr;
    if (gives == Gives::kReal || (gives == Gives::kLikeItsArguments && !were_whole)) return result;
    return std::abs(result) < 0x1p63 ? static_cast<int64_t>(result) : 0;  // An empty batch may be divided by.
  };
  return {names, "a b=0", run, Kind::kNumber};
}

Rows python_arithmetic() {
  using enum Gives;
  return {
      arithmetic(
          "_operator.add", [](double a, double b) { return a + b; }, kLikeItsArguments, operator+),
      arithmetic(
          "_operator.sub", [](double a, double b) { return a - b; }, kLikeItsArguments, operator-),
      arithmetic(
          "_operator.mul", [](double a, double b) { return a * b; }, kLikeItsArguments, operator*),
      arithmetic(
          "_operator.truediv", [](double a, double b) { return a / b; }, kReal, operator/),
      arithmetic(
          "_operator.floordiv", [](double a, double b) { return std::floor(a / b); }, kLikeItsArguments,
          [](const Tensor& a, const Tensor& b) { return floor_divide(a, b); }),
      arithmetic("_operator.mod", [](double a, double b) { return a - b * std::floor(a / b); }),
      arithmetic("_operator.pow", [](double a, double b) { return std::pow(a, b); }),
      arithmetic("_operator.neg", [](double a, double /*b*/) { return -a; }),
      arithmetic("torch.sym_max", [](double a, double b) { return std::max(a, b); }),
      arithmetic("torch.sym_min", [](double a, double b) { return std::min(a, b); }),
      arithmetic(
          "torch.sym_float", [](double a, double b) { return a + b; }, kReal, operator+),
      arithmetic(
          "torch._sym_sqrt", [](double a, double /*b*/) { return std::sqrt(a); }, kReal),
      arithmetic(
          "torch.sym_int math.trunc", [](double a, double /*b*/) { return std::trunc(a); }, kWhole),
      arithmetic(
          "math.floor", [](double a, double /*b*/) { return std::floor(a); }, kWhole),
      arithmetic(
          "math.ceil", [](double a, double /*b*/) { return std::ceil(a); }, kWhole),
      arithmetic(
          "_operator.eq", [](double a, double b) { return a == b ? 1.0 : 0.0; }, kWhole),
      arithmetic(
          "_operator.ne", [](double a, double b) { return a != b ? 1.0 : 0.0; }, kWhole),
      arithmetic(
          "_operator.lt", [](double a, double b) { return a < b ? 1.0 : 0.0; }, kWhole),
      arithmetic(
          "_operator.le", [](double a, double b) { return a <= b ? 1.0 : 0.0; }, kWhole),
      arithmetic(
          "_operator.gt", [](double a, double b) { return a > b ? 1.0 : 0.0; }, kWhole),
      arithmetic(
          "_operator.ge", [](double a, double b) { return a >= b ? 1.0 : 0.0; }, kWhole),
  };
}

/// A rank without samples takes one turn on zeros, so that its backward reaches the same parameters as the others'.
Value enter_vmap(const Call& c) {
  const int axis = c.axis();
  const std::vector<Tensor> turns =
      c.x().size(axis) > 0 ? unbind(c.x(), axis) : std::vector{cast(sum(c.x(), {axis}), c.x().dtype())};
  return Slices{c.integer("level"), Value(turns).list()};
}

Value leave_vmap(const Call& c) {
  const auto axis = static_cast<int>(c.integer("dim"));
  const auto* slices = c["self"].as<Slices>();
  const Tensor all = slices != nullptr ? stack(Value(slices->each).tensors(), axis) : unsqueeze(c.x(), axis);
  if (all.size(axis) == c.integer("size")) return all;
  Shape shape = all.shape();
  shape[axis < 0 ? axis + all.dim() : axis] = c.integer("size");
  return expand(all, shape);
}

Value nothing(const Call& /*call*/) { return {}; }

}  // namespace

Rows number_rows() {
  const std::string vmap = " torch._functorch.predispatch.";
  return joined({
      python_arithmetic(),
      {
          {"sym_size", "self dim", [](const Call& c) { return size(c, c.x().size(c.axis())); }, Kind::kNumber},
          {"sym_numel", "self", [](const Call& c) { return size(c, c.x().numel()); }, Kind::kNumber},
          {"_assert_tensor_metadata", "a size stride", nothing},
          {"_assert_scalar", "self assert_msg", nothing},
          {"sym_constrain_range sym_constrain_range_for_size", "size min max", nothing},
          {vmap + "_add_batch_dim", "self dim level", enter_vmap, Kind::kVmap},
          {vmap + "_remove_batch_dim", "self level size dim", leave_vmap, Kind::kVmap},
          {vmap + "_vmap_increment_nesting" + vmap + "_vmap_decrement_nesting" + vmap + "lazy_load_decompositions",
           "size randomness", nothing},
      },
  });
}

}  // namespace lockstep::importer
