// Softmax and the norms, with rows of each length that the back ends treat in a way of its own.

#include "lockstep/engine/ops.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Real;
using Table = std::vector<OpCase>;

constexpr float kInfinity = kernels::kInfinity;

Array standardised(const Array& x, const Dims& axes, bool centres = true) {
  const Array centred = centres ? ref::map(x, ref::reduce(x, axes, true, ref::average), std::minus()) : x;
  const Array variance = ref::reduce(ref::map(centred, centred, std::multiplies()), axes, true, ref::average);
  return ref::map(centred, variance, [](Real value, Real v) { return value / sqrt(v + 1e-5); });
}

Array scaled(const Array& z, const Array& weight, const Array& bias) {
  return ref::map(ref::map(z, weight, std::multiplies()), bias, std::plus());
}

void add_softmax(Table& table, const std::string& name, const Input& input, int axis) {
  table.push_back(
      {"softmax_" + name,
       {input},
       [=](const Tensors& x) { return softmax(x[0], axis); },
       [=](const Arrays& x) { return ref::map(ref::log_softmax(x[0], axis), [](Real v) { return exp(v); }); }});
  table.push_back({"log_softmax_" + name,
                   {input},
                   [=](const Tensors& x) { return log_softmax(x[0], axis); },
                   [=](const Arrays& x) { return ref::log_softmax(x[0], axis); }});
}

void add_layer_norm(Table& table, const std::string& name, const Shape& shape, int first) {
  const Shape normalized = shape.slice(first, shape.size());
  const Dims axes = Dims::iota(shape.size()).slice(first, shape.size());
  table.push_back({"layer_norm_" + name,
                   {{shape}, parameter(normalized), parameter(normalized)},
                   [=](const Tensors& x) { return layer_norm(x[0], normalized, x[1], x[2]); },
                   [=](const Arrays& x) { return scaled(standardised(x[0], axes), x[1], x[2]); }});
  table.push_back(
      {"rms_norm_" + name,
       {{shape}, parameter(normalized)},
       [=](const Tensors& x) { return rms_norm(x[0], normalized, x[1], 1e-5); },
       [=](const Arrays& x) { return ref::map(standardised(x[0], axes, false), x[1], std::multiplies()); }});
}

void add_group_norm(Table& table, const std::string& name, const Shape& shape, int64_t groups) {
  const auto definition = [=](const Arrays& x) {
    const Shape grouped{shape[0], groups, shape.slice(1, shape.size()).product() / groups};
    const Shape channels = Shape{shape[1]}.joined(Dims::filled(shape.size() - 2, 1));
    return scaled({shape, standardised({grouped, x[0].values}, {2}).values}, {channels, x[1].values},
                  {channels, x[2].values});
  };
  table.push_back({"group_norm_" + name,
                   {{shape}, parameter({shape[1]}), parameter({shape[1]})},
                   [=](const Tensors& x) { return group_norm(x[0], groups, x[1], x[2]); },
                   definition});
}

void add_vector_norm(Table& table, const std::string& name, const Input& input, double order, const Dims& axes) {
  const auto norm = [=](std::vector<Real> values) {
    std::erase_if(values, [](Real v) { return v.value() == 0; });
    if (values.empty()) return Real();
    for (Real& v : values) v = v.value() < 0 ? 0 - v : v;
    if (order == kInfinity) return ref::greatest(values);
    for (Real& v : values) v = exp(log(v) * order);
    return exp(log(ref::total(values)) / order);
  };
  table.push_back({"vector_norm_" + name,
                   {input},
                   [=](const Tensors& x) { return vector_norm(x[0], order, axes); },
                   [=](const Arrays& x) { return ref::reduce(x[0], axes, false, norm); }});
}

}  // namespace

void add_row_cases(Table& table) {
  add_softmax(table, "of_pairs", {{2, 35, 2}}, 2);
  add_softmax(table, "of_channels", {{2, 3, 37}}, 1);
  add_softmax(table, "of_fours", {{67, 4}}, 1);
  add_softmax(table, "of_columns", {{3, 70}}, 0);
  add_softmax(table, "of_vectors", {{18, 32}}, 1);
  add_softmax(table, "odd", {{3, 37}, -30, 30}, 1);
  add_softmax(table, "long", {{1030, 2}}, 0);
  add_softmax(table, "of_many_channels", {{2, 21, 3}}, 1);
  add_softmax(table, "of_pairs_of_rows", {{3, 2, 12}}, 1);
  add_softmax(table, "of_one", {.shape = {2, 1}, .values = {0, 0}}, 1);
  add_softmax(table, "no_rows", {{0, 5}}, 1);

  add_layer_norm(table, "short", {66, 5}, 1);
  add_layer_norm(table, "odd", {2, 9, 21}, 2);
  add_layer_norm(table, "of_planes", {3, 4, 8}, 1);
  add_layer_norm(table, "long", {2, 1030}, 1);
  add_layer_norm(table, "longer", {2, 4104}, 1);
  add_layer_norm(table, "no_rows", {0, 6}, 1);
  table.push_back({"layer_norm_plain",
                   {{{4, 19}}},
                   [](const Tensors& x) { return layer_norm(x[0], {19}); },
                   [](const Arrays& x) { return standardised(x[0], {1}); }});

  add_group_norm(table, "odd", {3, 6, 5, 3}, 2);
  add_group_norm(table, "wide", {2, 16, 7}, 4);
  add_group_norm(table, "long", {2, 2, 300}, 1);
  add_group_norm(table, "of_vectors", {5, 12}, 3);
  add_group_norm(table, "no_rows", {0, 4, 3}, 2);
  table.push_back({"instance_norm",
                   {{{2, 3, 4, 2, 3}}},
                   [](const Tensors& x) { return instance_norm(x[0]); },
                   [](const Arrays& x) {
                     return standardised(x[0], {2, 3, 4});
                   }});

  const Input with_zeros{.shape = {3, 2}, .values = {0, 0, 3, -4, 0, 2}};
  add_vector_norm(table, "of_rows", {{3, 2, 20}}, 2, {2});
  add_vector_norm(table, "of_planes", {{2, 3, 4, 5}}, 2, {2, 3});
  add_vector_norm(table, "of_zeros", with_zeros, 2, {1});
  add_vector_norm(table, "no_rows", {{0, 4}}, 2, {1});
  add_vector_norm(table, "one", {{3, 5}}, 1, {0});
  add_vector_norm(table, "three", with_zeros, 3, {1});
  add_vector_norm(table, "half", with_zeros, 0.5, {1});
  add_vector_norm(table, "infinite", {{3, 5}}, kInfinity, {1});
}

}  // namespace lockstep::test
