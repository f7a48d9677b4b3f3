#include "lockstep/engine/ops/masks.hpp"

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;

constexpr fn::Less kLess{.or_equal = false}, kAtMost{.or_equal = true};

Tensor mask_of(std::string_view op, const kernels::Pointwise& function, std::initializer_list<Tensor> inputs) {
  return compute::map_as(op, DType::kBool, function, inputs);
}

}  // namespace

Tensor eq(const Tensor& a, const TensorOrNumber& b) { return mask_of("eq", fn::Equal{}, {a, b.beside(a)}); }
Tensor ne(const Tensor& a, const TensorOrNumber& b) { return logical_not(eq(a, b)); }
Tensor lt(const Tensor& a, const TensorOrNumber& b) { return mask_of("lt", kLess, {a, b.beside(a)}); }
Tensor le(const Tensor& a, const TensorOrNumber& b) { return mask_of("le", kAtMost, {a, b.beside(a)}); }
Tensor gt(const Tensor& a, const TensorOrNumber& b) { return mask_of("gt", kLess, {b.beside(a), a}); }
Tensor ge(const Tensor& a, const TensorOrNumber& b) { return mask_of("ge", kAtMost, {b.beside(a), a}); }

Tensor logical_not(const Tensor& mask) { return eq(mask, 0); }
Tensor logical_and(const Tensor& a, const Tensor& b) { return mask_of("logical_and", fn::Where{}, {a, b, a}); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return mask_of("logical_or", fn::Where{}, {a, a, b}); }
Tensor logical_xor(const Tensor& a, const Tensor& b) {
  return mask_of("logical_xor", fn::Where{}, {a, logical_not(b), b});
}

Tensor where(const Tensor& mask, const TensorOrNumber& a, const TensorOrNumber& b) {
  // A floating mask would take integers through float32.
  const Tensor chosen = is_floating(mask.dtype()) ? mask_of("where", fn::Identity{}, {mask}) : mask;
  const Tensor x = a.beside(b.tensor() != nullptr ? *b.tensor() : chosen), y = b.beside(x);
  const Tensor result = compute::map_as("where", common_type(x.dtype(), y.dtype()), fn::Where{}, {chosen, x, y});
  return autograd::record(result, {x, y}, [chosen](const Tensor& dy, autograd::Gradients d) {
    if (d[0]) d[0].set(where(chosen, dy, 0));
    if (d[1]) d[1].set(where(chosen, 0, dy));
  });
}

}  // namespace lockstep
