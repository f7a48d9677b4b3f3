#include "lockstep/engine/ops/elementwise.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

namespace fn = kernels::fn;
using autograd::Gradients;
using autograd::record;
using compute::map;

using kernels::Pointwise;

Tensor unary_with(std::string_view op, const Tensor& x, const Pointwise& function, const Pointwise& backward) {
  return record(map(op, function, {x}), {x}, [=](const Tensor& dy, Gradients d) {
    compute::map_into(op, d[0].buffer(), backward, {dy, x});
  });
}

template <class F>
Tensor unary(std::string_view op, const Tensor& x, F function) {
  return unary_with(op, x, function, fn::Backward<F>{function});
}

template <class F>
Tensor binary(std::string_view op, DType dtype, const Tensor& a, const Tensor& b, F function) {
  return record(compute::map_as(op, dtype, function, {a, b}), {a, b}, [=](const Tensor& dy, Gradients d) {
    if (d[0]) d[0].set(compute::map_as(op, dtype, fn::PartialBackward<F>{function}, {dy, a, b}));
    if (d[1]) d[1].set(compute::map_as(op, dtype, fn::PartialBackward<F, true>{function}, {dy, a, b}));
  });
}

DType floating(DType dtype) { return is_floating(dtype) ? dtype : DType::kFloat32; }
DType type_of(const Tensor& a, const Tensor& b) { return common_type(a.dtype(), b.dtype()); }

/// Narrow integers widen, where PyTorch's would wrap round at 255.
Tensor arithmetic(std::string_view op, const Pointwise& function, const Tensor& a, const Tensor& b) {
  const DType dtype = type_of(a, b);
  return compute::map_as(op, is_floating(dtype) ? dtype : common_type(dtype, DType::kInt32), function, {a, b});
}

Tensor extreme(std::string_view op, const Tensor& a, const Tensor& b, bool greater) {
  return binary(op, type_of(a, b), a, b, fn::Extreme{greater});
}

Tensor whole_division(std::string_view op, const Pointwise& function, const Tensor& a, const Tensor& b) {
  Tensor result = arithmetic(op, function, a, b);
  if (is_floating(result.dtype()) || result.device().is_cuda() || result.numel() == 0) return result;
  const std::vector<int64_t> divisors = b.to_vector<int64_t>();
  if (std::count(divisors.begin(), divisors.end(), 0) > 0) fail("{}: an integer was divided by zero", op);
  return result;
}

}  // namespace

Tensor operator+(const Tensor& a, const Tensor& b) {
  return record(arithmetic("add", fn::Add{}, a, b), {a, b}, [](const Tensor& dy, Gradients d) {
    d[0].set(dy);
    d[1].set(dy);
  });
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  return record(arithmetic("subtract", fn::Subtract{}, a, b), {a, b}, [](const Tensor& dy, Gradients d) {
    d[0].set(dy);
    if (d[1]) d[1].set(-dy);
  });
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  // Each is kept only if the other's gradient needs it.
  const auto backward = [for_a = a.requires_grad() ? b : Tensor(), for_b = b.requires_grad() ? a : Tensor(),
                         shapes = std::array{a.shape(), b.shape()},
                         types = std::array{a.dtype(), b.dtype()}](const Tensor& dy, Gradients d) {
    const auto give = [&](int input, const Tensor& factor) {
      if (shapes[input] != dy.shape()) return d[input].set(compute::sum_products_to(factor, dy, shapes[input]));
      d[input].set(compute::map_as("multiply", types[input], fn::Multiply{}, {dy, factor}));
    };
    if (d[0]) give(0, for_a);
    if (d[1]) give(1, for_b);
  };
  return record(arithmetic("multiply", fn::Multiply{}, a, b), {a, b}, backward);
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  const Tensor quotient = map("divide", fn::Divide{}, {a, b});
  return record(quotient, {a, b}, [=](const Tensor& dy, Gradients d) {
    const Tensor da = dy / b;
    d[0].set(da);
    if (d[1]) d[1].set(-(da * quotient));
  });
}

Tensor affine(const Tensor& x, double scale, double shift) {
  return record(map("affine", fn::Affine{static_cast<float>(scale), static_cast<float>(shift)}, {x}), {x},
                [=](const Tensor& dy, Gradients d) { d[0].set(scale == 1 ? dy : dy * scale); });
}

Tensor whole_affine(const Tensor& x, int64_t scale, int64_t shift) {
  if (is_floating(x.dtype())) return affine(x, static_cast<double>(scale), static_cast<double>(shift));
  const Tensor scaled = scale == 1 ? x : x * TensorOrNumber(scale).beside(x);
  return scale != 1 && shift == 0 ? scaled : scaled + TensorOrNumber(shift).beside(x);
}

#define LOCKSTEP_ROW(op, Name, value, derivative) \
  Tensor op(const Tensor& x) { return unary(#op, x, fn::Name{}); }
LOCKSTEP_FUNCTIONS(LOCKSTEP_ROW)
#undef LOCKSTEP_ROW

Tensor clamp(const Tensor& x, double low, double high) {
  return unary("clamp", x, fn::Clamp{static_cast<float>(low), static_cast<float>(high)});
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return unary("leaky_relu", x, fn::LeakyRelu{static_cast<float>(negative_slope)});
}

Tensor hardtanh(const Tensor& x, double low, double high) {
  if (!(low <= high)) fail("hardtanh: cannot run from {} to {}", low, high);
  return unary("hardtanh", x, fn::Hardtanh{static_cast<float>(low), static_cast<float>(high)});
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const int64_t count = weight.numel();
  if (weight.dim() > 1 || (count != 1 && (x.dim() < 2 || count != x.size(1)))) {
    fail("prelu: a weight of shape {} does not fit axis 1 of shape {}", weight.shape().str(), x.shape().str());
  }
  const Tensor slopes = reshape(weight, count == 1 ? Shape() : Shape{count}.joined(Dims::filled(x.dim() - 2, 1)));
  const Tensor y = compute::map_as("prelu", floating(x.dtype()), fn::Prelu{}, {x, slopes});
  return record(y, {x, slopes}, [=](const Tensor& dy, Gradients d) {
    if (d[1]) d[1].set(compute::sum_products_to(x, dy, slopes.shape(), 0));
    if (d[0]) compute::map_into("prelu", d[0].buffer(), fn::PartialBackward<fn::Prelu>{}, {dy, x, slopes});
  });
}

Tensor silu(const Tensor& x, double factor) { return unary("silu", x, fn::Silu{static_cast<float>(factor)}); }

Tensor elu(const Tensor& x, double alpha, double scale, double input_scale) {
  return unary("elu", x,
               fn::Elu{static_cast<float>(alpha), static_cast<float>(scale), static_cast<float>(input_scale)});
}

Tensor selu(const Tensor& x) { return unary("selu", x, fn::kSelu); }

Tensor pow(const Tensor& x, double exponent) {
  if (exponent == 2) return square(x);
  if (exponent == 3) return cube(x);
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return rsqrt(x);
  if (exponent == -1) return reciprocal(x);
  return binary("pow", floating(x.dtype()), x, Tensor::full({}, static_cast<float>(exponent), x.device()), fn::Pow{});
}

Tensor pow(const Tensor& x, const Tensor& exponent) {
  return binary("pow", floating(type_of(x, exponent)), x, exponent, fn::Pow{});
}

Tensor xlogy(const Tensor& x, const Tensor& y) { return binary("xlogy", floating(type_of(x, y)), x, y, fn::Xlogy{}); }

Tensor maximum(const Tensor& a, const TensorOrNumber& b) { return extreme("maximum", a, b.beside(a), true); }
Tensor minimum(const Tensor& a, const TensorOrNumber& b) { return extreme("minimum", a, b.beside(a), false); }

Tensor floor_divide(const Tensor& a, const TensorOrNumber& b) {
  return whole_division("floor_divide", fn::FloorDivide{}, a, b.beside(a));
}

Tensor remainder(const Tensor& a, const TensorOrNumber& b) {
  const Tensor divisor = b.beside(a);
  return record(whole_division("remainder", fn::Remainder{}, a, divisor), {a, divisor},
                [=](const Tensor& dy, Gradients d) {
                  d[0].set(dy);
                  if (d[1]) d[1].set(-dy * floor_divide(a, divisor));
                });
}

}  // namespace lockstep
