#include "lockstep/engine/ops.hpp"
#include "lockstep/layers/losses.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

PerAxis each(const Dims& values) {
  PerAxis result = {};
  result.values = values;
  return result;
}

void add_linear(Table& table, const char* name, const Shape& input, int64_t outputs) {
  const int64_t inputs = input.back();
  table.push_back(
      {name,
       {{input}, parameter({outputs, inputs}), parameter({outputs})},
       [](const Tensors& x) { return linear(x[0], x[1], x[2]); },
       [=](const Arrays& x) {
         const Array w = ref::generate({inputs, outputs}, [&](const Index& at) { return x[1][at.pick({1, 0})]; });
         return ref::map(ref::matmul(x[0], w), x[2], std::plus());
       }});
}

void add_convolution(Table& table, const char* name, const Shape& input, const Shape& weight,
                     const ref::Sliding& sliding, bool has_bias = true) {
  std::vector<Input> inputs = {{input}, parameter(weight)};
  if (has_bias) inputs.push_back(parameter({weight[0]}));
  const ConvolutionOptions options{each(sliding.stride), each(sliding.padding), each(sliding.dilation)};
  table.push_back({name, inputs,
                   [=](const Tensors& x) { return convolution(x[0], x[1], has_bias ? x[2] : Tensor(), options); },
                   [=](const Arrays& x) { return ref::convolution(x[0], x[1], has_bias ? &x[2] : nullptr, sliding); }});
}

void add_pools(Table& table, const std::string& name, const Shape& input, const Dims& kernel, const Dims& stride,
               const Dims& padding) {
  const ref::Sliding sliding{stride, padding, Dims::filled(kernel.size(), 1)};
  const auto add = [&](const char* kind, auto op, auto definition) {
    table.push_back({kind + name,
                     {{input}},
                     [=](const Tensors& x) {
                       return op(x[0], each(kernel), {each(stride), each(padding)});
                     },
                     [=](const Arrays& x) { return definition(x[0], kernel, sliding); }});
  };
  add("max_pool", max_pool, ref::max_pool);
  add("avg_pool", avg_pool, ref::avg_pool);
}

void add_mean_losses(Table& table, const std::string& name, Tensor (*op)(const Tensor&, const Tensor&),
                     const std::function<Real(Real, Real)>& term) {
  const auto add = [&](const char* suffix, const Input& output) {
    table.push_back({name + suffix,
                     {output, {output.shape, 0, 3}},
                     [=](const Tensors& x) { return op(x[0], x[1]); },
                     [=](const Arrays& x) {
                       return Array{{}, {ref::average(ref::map(x[0], x[1], term).values)}};
                     },
                     !output.values.empty()});
  };
  add("_odd", {{3, 2, 37}});
  add("_empty", {{0, 2}});
  add("_extreme", {.shape = {4}, .values = {-100, -30, 30, 80}});
}

OpCase& add_cross_entropy(Table& table, const char* name, const Input& logits, bool weighted) {
  const int64_t classes = logits.shape[1];
  const Input labels{.shape = Shape{logits.shape[0]}.joined(logits.shape.slice(2, logits.shape.size())),
                     .low = 0,
                     .high = static_cast<double>(classes),
                     .role = Input::Role::kLabels};
  return table.emplace_back(
      OpCase{name,
             {logits, labels, buffer({classes}, 0.2, 3)},
             [=](const Tensors& x) { return cross_entropy(x[0], x[1], weighted ? x[2] : Tensor()); },
             [=](const Arrays& x) { return ref::cross_entropy(x[0], x[1], weighted ? &x[2] : nullptr); }});
}

}  // namespace

void add_layer_cases(Table& table) {
  add_linear(table, "linear_odd", {5, 7}, 3);
  add_linear(table, "linear_wide", {2, 4, 16}, 24);
  table.push_back(
      {"linear_of_transposed_sequences",
       {{{3, 2, 4}}, parameter({5, 4})},
       [](const Tensors& x) { return transpose(linear(transpose(x[0], 0, 1), x[1]), 0, 1); },
       [](const Arrays& x) {
         return ref::matmul(x[0], ref::generate({4, 5}, [&](const Index& at) { return x[1][at.pick({1, 0})]; }));
       }});
  add_linear(table, "linear_one_row", {1, 6}, 1);
  add_linear(table, "linear_empty", {0, 6}, 4);

  add_convolution(table, "conv1d_one_track", {2, 1, 40}, {32, 1, 15}, {{1}, {7}, {1}}, false);
  add_convolution(table, "conv1d_dilated", {2, 16, 21}, {16, 16, 5}, {{1}, {8}, {4}}, false);
  add_convolution(table, "conv1d_head", {3, 32, 11}, {1, 32, 1}, {{1}, {0}, {1}});
  add_convolution(table, "conv1d_odd", {3, 3, 17}, {5, 3, 4}, {{3}, {2}, {2}});
  add_convolution(table, "conv2d_uneven", {2, 3, 9, 8}, {4, 3, 3, 2}, {{2, 1}, {1, 0}, {1, 2}});
  add_convolution(table, "conv2d_stem", {2, 3, 9, 8}, {4, 3, 5, 7}, {{2, 2}, {2, 3}, {1, 1}});
  add_convolution(table, "conv2d_stem_unstrided", {1, 4, 4, 9}, {2, 4, 3, 4}, {{1, 2}, {0, 2}, {1, 2}});
  add_convolution(table, "conv2d_strided_1x1", {2, 8, 6, 5}, {16, 8, 1, 1}, {{2, 2}, {0, 0}, {1, 1}}, false);
  add_convolution(table, "conv2d_empty", {0, 2, 5, 5}, {3, 2, 3, 3}, {{1, 1}, {1, 1}, {1, 1}});
  add_convolution(table, "conv3d", {2, 2, 5, 4, 6}, {3, 2, 3, 2, 3}, {{1, 2, 2}, {1, 0, 2}, {1, 1, 2}});

  add_pools(table, "1d_gaps", {2, 3, 11}, {2}, {3}, {0});
  add_pools(table, "2d_overlapping", {2, 24, 7, 6}, {3, 3}, {2, 2}, {1, 1});
  add_pools(table, "2d_uneven", {1, 19, 5, 8}, {2, 4}, {1, 3}, {0, 2});
  add_pools(table, "3d", {2, 8, 5, 4, 3}, {2, 2, 2}, {2, 2, 2}, {0, 0, 0});
  add_pools(table, "2d_many_taps", {3, 33, 6, 7}, {4, 3}, {1, 1}, {2, 1});
  add_pools(table, "_empty", {0, 2, 4}, {2}, {2}, {0});

  add_mean_losses(table, "mse", mse_loss, [](Real x, Real t) { return (x - t) * (x - t); });
  add_mean_losses(table, "poisson", poisson_nll_loss, [](Real x, Real t) { return exp(x) - t * x; });
  add_cross_entropy(table, "cross_entropy", {{11, 5}}, false);
  add_cross_entropy(table, "cross_entropy_weighted", {{9, 70}}, true);
  add_cross_entropy(table, "cross_entropy_many", {{2, 4100}}, false);
  add_cross_entropy(table, "cross_entropy_spatial", {{2, 3, 4, 2}}, true);
  add_cross_entropy(table, "cross_entropy_empty", {{0, 3}}, true);
  add_cross_entropy(table, "cross_entropy_extreme", {{6, 4}, -300, 300}, false).fp32_only = true;
}

}  // namespace lockstep::test
