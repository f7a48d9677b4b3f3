// Ops that make a tensor from numbers, or copy one.

#include <cmath>

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

/// One value, seen through strides of zero.
Tensor filled(const Call& c, const Value& value) {
  const Tensor like = Tensor::empty({0}, c.device, c.result().dtype);
  const Tensor one = cast(value.operand().beside(like), like.dtype());
  return expand(one, c.has("size") ? c.dims("size") : c.has("self") ? c.x().shape() : Shape{});
}

Row fill(const char* names, const char* arguments) {
  return {names, arguments, [](const Call& c) { return filled(c, c.values.back()); }, Kind::kFill};
}

Tensor range(const Call& c) {
  const double steps = std::ceil((c.real("end") - c.real("start")) / c.real("step"));
  if (!(std::abs(steps) < 0x1p36)) fail("it counts from {} to {}", c.real("start"), c.real("end"));
  const Tensor counts = arange(std::max<int64_t>(static_cast<int64_t>(steps), 0), c.device);
  if (is_floating(c.result().dtype)) return affine(counts, c.real("step"), c.real("start"));
  return whole_affine(counts, c.integer("step"), c.integer("start"));
}

/// Each half is counted from its own end, so that both ends are exact.
Tensor evenly_spaced(const Call& c) {
  const int64_t count = c.integer("steps");
  const double step = (c.real("end") - c.real("start")) / static_cast<double>(std::max<int64_t>(count - 1, 1));
  const Tensor up = arange(count, c.device);
  return where(lt(up, std::max<int64_t>(count / 2, 1)), affine(up, step, c.real("start")),
               affine(count - 1 - up, -step, c.real("end")));
}

/// The executor converts to integers and booleans.
Tensor converted(const Call& c) {
  constexpr int64_t kFloat32 = 7;
  return c.has("dtype") && c.integer("dtype") == kFloat32 ? cast(c.x(), DType::kFloat32) : c.x();
}

}  // namespace

Rows creation_rows() {
  return {
      fill("zeros empty new_zeros new_empty zeros_like empty_like zero", "self size value=0"),
      fill("ones new_ones ones_like", "self size value=1"),
      fill("full new_full full_like", "self size fill_value"),
      fill("scalar_tensor", "s"),
      {"fill", "self value", [](const Call& c) { return filled(c, c["value"]); }},
      {"arange", "start=0 end step=1", range},
      {"linspace", "start end steps", evenly_spaced},
      {"logspace", "start end steps base=10",
       [](const Call& c) { return exp(evenly_spaced(c) * std::log(c.real("base"))); }},
      {"eye", "n m",
       [](const Call& c) {
         return eq(unsqueeze(arange(c.integer("n"), c.device), 1), arange(c.integer(c.has("m") ? "m" : "n"), c.device));
       }},
      // Nothing here is written in place, so a copy may share its memory.
      {"clone lift_fresh_copy", "self", [](const Call& c) { return c.x(); }},
      {"copy", "self src", [](const Call& c) { return expand(c.operand("src"), c.x().shape()); }},
      {"to _to_copy", "self other copy dtype", converted, Kind::kReshape},
      {"type_as", "self other", converted, Kind::kReshape},
  };
}

}  // namespace lockstep::importer
