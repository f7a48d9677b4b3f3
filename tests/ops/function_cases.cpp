#include <numbers>

#include "lockstep/engine/ops.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
namespace fn = kernels::fn;
using ref::Real;
using Table = std::vector<OpCase>;
using Op = std::function<Tensor(const Tensor&)>;
using Definition = std::function<Real(Real)>;

const std::vector<float> kWide = {-1e4, -100, -87, -20, -1, -0.2, -1e-4, 1e-20, 1e-4, 0.24, 0.26, 1, 20, 88, 100, 1e4};
const std::vector<float> kPositive = {1e-37, 1e-20, 1e-3, 0.7, 0.9999, 1, 1.0001, 1.5, 1e3, 1e20, 3e38};
const std::vector<float> kModerate = {1e-12, 1e-3, 0.7, 1, 1.5, 1e3, 1e12};
const std::vector<float> kKinks = {-1e4, -6, -3, -2.5, -1, -0.5, -1e-4, 0, 1e-20, 0.5, 1, 1.5, 2.5, 3, 6, 20, 100, 1e4};

/// For a function that Real lacks. The table checks the slope against differences of the value.
Real through(Real x, double value, double slope) { return value + (x - x.value()) * slope; }

Real logistic(Real x) { return exp(0 - ref::softplus(0 - x)); }
Real between(Real x, double low, double high) { return x.value() <= low ? low : x.value() >= high ? high : x; }
Real exp_less_one(Real x) { return through(x, std::expm1(x.value()), std::exp(x.value())); }
Real sine(Real x) { return through(x, std::sin(x.value()), std::cos(x.value())); }
Real cosine(Real x) { return through(x, std::cos(x.value()), -std::sin(x.value())); }
Real bell(Real x) { return exp(0 - x * x) * 2 / std::sqrt(std::numbers::pi); }
Real error_function(Real x) { return through(x, std::erf(x.value()), bell(x).value()); }
Real normal(Real x) {
  const Real u = x / std::numbers::sqrt2;
  return through(u, std::erfc(-u.value()), bell(u).value()) / 2;
}
Real log_gamma(Real x) {
  const double at = x.value(), step = 1e-5 * std::abs(at);
  return through(x, std::lgamma(at), (std::lgamma(at + step) - std::lgamma(at - step)) / (2 * step));
}
Definition exponential_unit(double alpha, double scale, double input_scale) {
  return [=](Real x) { return scale * (x.value() > 0 ? x : alpha * exp_less_one(x * input_scale)); };
}

void add_unary(Table& table, const std::string& name, const Op& op, const Definition& definition,
               const std::vector<float>& extremes, double low = -3) {
  const auto add = [&](const char* suffix, const Input& input) {
    table.push_back({name + suffix,
                     {input},
                     [=](const Tensors& x) { return op(x[0]); },
                     [=](const Arrays& x) { return ref::map(x[0], definition); },
                     !input.values.empty()});
  };
  add("_odd", {{3, 5, 7}, low, 3});
  add("_empty", {{0, 4}});
  add("_extreme", {.shape = {std::ssize(extremes)}, .values = extremes});
}

void add_elementwise(Table& table) {
  const auto ramp = [](double below) { return [=](Real x) { return x.value() > 0 ? x : x * below; }; };
  const auto bounded = [](Real x) { return x.value() < -1 ? -1 : x.value() > 0.5 ? 0.5 : x; };
  // clang-format off
  add_unary(table, "exp", [](const Tensor& x) { return exp(x); }, [](Real x) { return exp(x); },
            {-1e4, -100, -87, -20, -1e-4, 0, 1e-4, 20, 88, 100});
  add_unary(table, "log", [](const Tensor& x) { return log(x); }, [](Real x) { return log(x); }, kPositive, 0.1);
  add_unary(table, "sqrt", [](const Tensor& x) { return sqrt(x); }, [](Real x) { return sqrt(x); }, kPositive, 0.1);
  add_unary(table, "tanh", [](const Tensor& x) { return tanh(x); }, [](Real x) { return tanh(x); }, kWide);
  add_unary(table, "abs", [](const Tensor& x) { return abs(x); }, ramp(-1), kWide);
  add_unary(table, "relu", relu, ramp(0), kWide);
  add_unary(table, "leaky_relu", [](const Tensor& x) { return leaky_relu(x, 0.2); }, ramp(0.2), kWide);
  add_unary(table, "softplus", softplus, ref::softplus, kWide);
  add_unary(table, "sigmoid", sigmoid, logistic, kWide);
  add_unary(table, "clamp", [](const Tensor& x) { return clamp(x, -1, 0.5); }, bounded, {-1e4, -0.9, 0.4, 1e4});
  add_unary(table, "scalars", [](const Tensor& x) { return (3 - x * 2) / 4 + 5 / (x + 4); },
            [](Real x) { return (3 - x * 2) / 4 + 5 / (x + 4); }, {-1e4, 0, 1e4});
  // clang-format on
}

// An op by its name, whatever else has that name.
#define LOCKSTEP_OP(name, ...) [](const Tensor& x) { return name(x __VA_OPT__(, ) __VA_ARGS__); }

void add_functions(Table& table) {
  const auto flat = [](double (*f)(double)) { return [=](Real x) { return Real(f(x.value())); }; };
  const auto power = [](double y) { return [=](Real x) { return exp(y * log(x)); }; };
  // clang-format off
  add_unary(table, "sign", sign, [](Real x) { return Real((x.value() > 0) - (x.value() < 0)); }, kKinks);
  add_unary(table, "floor", LOCKSTEP_OP(floor), flat(std::floor), kKinks);
  add_unary(table, "ceil", LOCKSTEP_OP(ceil), flat(std::ceil), kKinks);
  add_unary(table, "round", LOCKSTEP_OP(round), flat(std::nearbyint), kKinks);
  add_unary(table, "trunc", LOCKSTEP_OP(trunc), flat(std::trunc), kKinks);
  add_unary(table, "square", square, [](Real x) { return x * x; }, kKinks);
  add_unary(table, "cube", cube, [](Real x) { return x * x * x; }, kKinks);
  add_unary(table, "rsqrt", rsqrt, power(-0.5), kModerate, 0.1);
  add_unary(table, "reciprocal", reciprocal, power(-1), kModerate, 0.1);
  add_unary(table, "pow_fraction", LOCKSTEP_OP(pow, 1.7), power(1.7), kModerate, 0.1);
  add_unary(table, "pow_whole", LOCKSTEP_OP(pow, 5), [](Real x) { return x * x * x * x * x; }, kKinks);
  add_unary(table, "pow_zero", LOCKSTEP_OP(pow, 0), [](Real) { return Real(1); }, kKinks);
  add_unary(table, "expm1", LOCKSTEP_OP(expm1), exp_less_one, {-1e4, -20, -0.51, -1e-4, 0, 1e-20, 0.49, 20, 88});
  add_unary(table, "log1p", LOCKSTEP_OP(log1p), [](Real x) { return log1p(x); }, kPositive, -0.9);
  add_unary(table, "erf", LOCKSTEP_OP(erf), error_function, kWide);
  add_unary(table, "lgamma", LOCKSTEP_OP(lgamma), log_gamma, {-7.3, -0.7, 1e-6, 0.5, 1, 2, 3, 50, 1e9}, 0.1);
  add_unary(table, "sin", LOCKSTEP_OP(sin), sine, kPositive);
  add_unary(table, "cos", LOCKSTEP_OP(cos), cosine, kWide);
  add_unary(table, "atan", LOCKSTEP_OP(atan), [](Real x) { return through(x, std::atan(x.value()), 1 / (1 + x * x).value()); }, kWide);
  add_unary(table, "log_sigmoid", log_sigmoid, [](Real x) { return 0 - ref::softplus(0 - x); }, kWide);
  // clang-format on
}

/// After a norm and a residual, in wide packs and narrow ones.
void add_fused(Table& table, const std::string& name, const kernels::Activation& activation,
               const Definition& definition) {
  const auto op = [=](const Tensors& x) {
    const Normalization norm{contiguous(x[2]), contiguous(x[3]), std::make_shared<RunningStatistics>(0, 0.1)};
    norm.statistics->mean = norm.statistics->variance = Tensor::zeros(x[2].shape(), x[0].device());
    return fused(x[0], {.norm = norm, .residual = x[1], .activation = activation});
  };
  const auto reference = [=](const Arrays& x) {
    return ref::map(ref::map(ref::batch_norm(x[0], x[2], x[3]), x[1], std::plus()), definition);
  };
  for (const int64_t channels : {3, 8}) {
    const Input x{{4, channels, 5}}, parameter{.shape = {channels}, .low = 1, .high = 2, .is_parameter = true};
    table.push_back({"fused_" + name + "_" + std::to_string(channels), {x, x, parameter, parameter}, op, reference});
  }
}

void add_activations(Table& table) {
  const auto add = [&](const char* name, const Op& op, const kernels::Activation& fusable, const Definition& f) {
    add_unary(table, name, op, f, kKinks, -4);
    add_fused(table, name, fusable, f);
  };
  const auto hard = [](Real x) { return between(x, -3, 3) / 6 + 0.5; };
  const double steepness = std::sqrt(8 / std::numbers::pi);
  // clang-format off
  add("gelu", gelu, fn::Gelu{}, [](Real x) { return x * normal(x); });
  add("gelu_tanh", gelu_tanh, fn::GeluTanh{}, [=](Real x) { return x * logistic(steepness * (x + 0.044715 * x * x * x)); });
  add("silu", LOCKSTEP_OP(silu), fn::Silu{}, [](Real x) { return x * logistic(x); });
  add("silu_steep", LOCKSTEP_OP(silu, 1.702), fn::Silu{1.702}, [](Real x) { return x * logistic(1.702 * x); });
  add("mish", mish, fn::Mish{}, [](Real x) { return x * tanh(ref::softplus(x)); });
  add("elu", LOCKSTEP_OP(elu, 0.7, 2, 0.5), fn::Elu{0.7, 2, 0.5}, exponential_unit(0.7, 2, 0.5));
  add("selu", selu, fn::kSelu, exponential_unit(1.6732632423543772, 1.0507009873554805, 1));
  add("hardswish", hardswish, fn::Hardswish{}, [=](Real x) { return x * hard(x); });
  add("hardsigmoid", hardsigmoid, fn::Hardsigmoid{}, hard);
  add("relu6", relu6, fn::Relu6{}, [](Real x) { return between(x, 0, 6); });
  add("hardtanh", LOCKSTEP_OP(hardtanh, -1, 2.5), fn::Hardtanh{-1, 2.5}, [](Real x) { return between(x, -1, 2.5); });
  // clang-format on
  add_fused(table, "sigmoid", fn::Sigmoid{}, logistic);
  add_fused(table, "tanh", fn::Tanh{}, [](Real x) { return tanh(x); });
}

void add_functions_of_two(Table& table) {
  const auto add = [&](const std::string& name, const std::function<Tensor(const Tensor&, const Tensor&)>& op,
                       const std::function<Real(Real, Real)>& definition, double low) {
    for (const Shape& shape : {Shape{3, 4, 8}, Shape{4, 1}}) {
      table.push_back({name + (shape.size() == 3 ? "_alike" : "_broadcast"),
                       {{{3, 4, 8}, low, 3}, {shape, 0.5, 2}},
                       [=](const Tensors& x) { return op(x[0], x[1]); },
                       [=](const Arrays& x) { return ref::map(x[0], x[1], definition); }});
    }
  };
  const auto greater = [](Real a, Real b) { return ref::greatest({a, b}); };
  const auto quotient = [](Real a, Real b) { return Real(std::floor(a.value() / b.value())); };
  // clang-format off
  add("pow", [](const Tensor& a, const Tensor& b) { return pow(a, b); }, [](Real a, Real b) { return exp(b * log(a)); }, 0.1);
  add("xlogy", xlogy, [](Real a, Real b) { return a * log(b); }, -3);
  add("maximum", maximum, greater, -1);
  add("minimum", minimum, [=](Real a, Real b) { return 0 - greater(0 - a, 0 - b); }, -1);
  add("floor_divide", floor_divide, quotient, -3);
  add("remainder", [](const Tensor& a, const Tensor& b) { return remainder(a, b); },
      [=](Real a, Real b) { return a - b * quotient(a, b); }, -3);
  // clang-format on
}

void add_prelu(Table& table, const char* name, const Shape& shape, int64_t weights) {
  table.push_back({name,
                   {{shape}, {.shape = {weights}, .is_parameter = true}},
                   [](const Tensors& x) { return prelu(x[0], x[1]); },
                   [=](const Arrays& x) {
                     return ref::generate(
                         shape, [&](const Dims& at) { return x[0][at] * (x[0][at].value() > 0 ? 1 : x[1][{at[1]}]); });
                   }});
}

}  // namespace

void add_function_cases(Table& table) {
  add_elementwise(table);
  add_functions(table);
  add_activations(table);
  add_functions_of_two(table);
  add_prelu(table, "prelu_one", {3, 8, 5, 7}, 1);
  add_prelu(table, "prelu_channels", {3, 5, 40}, 5);
  add_prelu(table, "prelu_empty", {0, 5}, 5);
}

}  // namespace lockstep::test
