#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/layers/losses.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
namespace fn = kernels::fn;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

Input parameter(const Shape& shape, double low = -1, double high = 1) {
  return {.shape = shape, .low = low, .high = high, .is_parameter = true};
}

Input constant(const Shape& shape, double low, double high) {
  return {.shape = shape, .low = low, .high = high, .role = Input::Role::kConstant, .is_parameter = true};
}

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

enum class Norm { kNone, kBatch, kRunning, kOneValue };

struct Stages {
  Norm norm = Norm::kNone;
  bool residual = false;
  kernels::Activation activation;
  double dropout = 0;
};

Real activate(const kernels::Activation& activation, Real z) {
  if (std::holds_alternative<fn::Softplus>(activation)) return ref::softplus(z);
  if (z.value() > 0 || std::holds_alternative<fn::Identity>(activation)) return z;
  return std::holds_alternative<fn::Relu>(activation) ? 0 : z * std::get<fn::LeakyRelu>(activation).negative_slope;
}

OpCase& add_fused(Table& table, const char* name, const Input& input, const Stages& stages) {
  enum { kX, kResidual, kWeight, kBias, kMean, kVariance };
  ref::DropoutKey key{0x123456789abcdef, 7, 42, {}};
  for (int64_t row = 0; row < input.shape[0]; ++row) key.places.push_back(3 + 2 * row);

  const auto op = [=](const Tensors& x) {
    FusedOptions options{{}, stages.residual ? x[kResidual] : Tensor(), stages.activation, stages.dropout, key.layer};
    if (stages.norm != Norm::kNone) {
      const auto statistics = std::make_shared<RunningStatistics>(0, 0.1);
      statistics->mean = contiguous(x[kMean]);
      statistics->variance = contiguous(x[kVariance]);
      options.norm = {contiguous(x[kWeight]), contiguous(x[kBias]), statistics, 1e-5, stages.norm != Norm::kRunning};
    }
    const Tensor words = Tensor::empty({random_word_count(input.shape[0])}, Device::cpu(), DType::kInt32);
    write_random_words(words.data<int32_t>(), key.seed, key.step, key.places);
    const BatchScope scope({words.to(x[kX].device())});
    return fused(stages.norm == Norm::kNone ? channels_last(x[kX]) : x[kX], options);
  };
  const auto definition = [=](const Arrays& x) {
    Array z = stages.norm == Norm::kNone    ? x[kX]
              : stages.norm == Norm::kBatch ? ref::batch_norm(x[kX], x[kWeight], x[kBias])
                                            : ref::normalise(x[kX], x[kMean], x[kVariance], x[kWeight], x[kBias]);
    if (stages.residual) z = ref::map(z, x[kResidual], std::plus());
    return ref::dropout(ref::map(z, [&](Real value) { return activate(stages.activation, value); }), stages.dropout,
                        key);
  };
  const Shape channels{input.shape[1]};
  return table.emplace_back(OpCase{name,
                                   {input,
                                    {input.shape},
                                    parameter(channels, 0.5, 1.5),
                                    parameter(channels),
                                    constant(channels, -1, 1),
                                    constant(channels, 0.5, 2)},
                                   op,
                                   definition});
}

void add_fused_cases(Table& table) {
  const fn::LeakyRelu leaky{0.25};
  add_fused(table, "batch_norm_rows", {{9, 5}}, {Norm::kBatch});
  add_fused(table, "batch_norm_3d", {{2, 8, 3, 2, 3}}, {Norm::kBatch});
  add_fused(table, "batch_norm_one_channel", {{3, 1, 700}}, {Norm::kBatch});
  add_fused(table, "batch_norm_many_channels", {{6, 520}}, {Norm::kBatch, false, leaky});
  add_fused(table, "batch_norm_running", {{3, 8, 5}}, {Norm::kRunning, false, fn::Relu{}});
  add_fused(table, "batch_norm_one_value", {{1, 5}}, {Norm::kOneValue});
  add_fused(table, "batch_norm_empty", {{0, 8, 3}}, {Norm::kBatch, true, fn::Softplus{}, 0.1});
  // Raw sums of squares would lose this variance. The weight is left out: its gradient multiplies the half unit by
  // which a float32 mean must be off by the number of rows.
  OpCase& far = add_fused(table, "batch_norm_far_from_zero", {{50, 3, 9}, 29, 31}, {Norm::kBatch});
  far.fp32_only = true;
  far.inputs[2].role = Input::Role::kConstant;
  add_fused(table, "fused_residual", {{3, 16, 4, 3}}, {Norm::kBatch, true, fn::Relu{}});
  add_fused(table, "fused_residual_odd", {{3, 5, 7}}, {Norm::kBatch, true, fn::Relu{}});
  add_fused(table, "fused_all_odd", {{3, 5, 7}}, {Norm::kBatch, true, leaky, 0.3});
  add_fused(table, "fused_all_long", {{3, 32, 401}}, {Norm::kBatch, false, fn::Softplus{}, 0.1});
  add_fused(table, "fused_without_norm", {{4, 24}}, {Norm::kNone, true, fn::Softplus{}, 0.5});
  add_fused(table, "dropout_odd", {{8, 3, 199}}, {.dropout = 0.4});
  add_fused(table, "dropout_of_everything", {{2, 5}}, {.dropout = 1});
  const Input extremes{.shape = {1, 8}, .values = {-1e4, -100, -80, -20, 1e-9, 20, 100, 1e4}};
  add_fused(table, "fused_softplus_extreme", extremes, {.activation = fn::Softplus{}}).fp32_only = true;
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
             {logits, labels, constant({classes}, 0.2, 3)},
             [=](const Tensors& x) { return cross_entropy(x[0], x[1], weighted ? x[2] : Tensor()); },
             [=](const Arrays& x) { return ref::cross_entropy(x[0], x[1], weighted ? &x[2] : nullptr); }});
}

}  // namespace

void add_layer_cases(Table& table) {
  add_linear(table, "linear_odd", {5, 7}, 3);
  add_linear(table, "linear_wide", {2, 4, 16}, 24);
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
  add_pools(table, "_empty", {0, 2, 4}, {2}, {2}, {0});

  add_fused_cases(table);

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
