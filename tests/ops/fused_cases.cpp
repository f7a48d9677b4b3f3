// BatchNorm, with the ops that are fused with it.

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/ops.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
namespace fn = kernels::fn;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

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

/// Over the tensors from `first` on: a weight, a bias, a running mean and a running variance.
Normalization norm_of(const Tensors& x, size_t first, Norm kind) {
  const auto statistics = std::make_shared<RunningStatistics>(0, 0.1);
  statistics->mean = contiguous(x[first + 2]);
  statistics->variance = contiguous(x[first + 3]);
  return {contiguous(x[first]), contiguous(x[first + 1]), statistics, 1e-5, kind != Norm::kRunning};
}

Array normalised(const Array& input, const Arrays& x, size_t first, Norm kind) {
  return kind == Norm::kBatch ? ref::batch_norm(input, x[first], x[first + 1])
                              : ref::normalise(input, x[first + 2], x[first + 3], x[first], x[first + 1]);
}

/// The inputs, followed by what each of so many norms takes. Some of its weights are negative.
std::vector<Input> with_norms(std::vector<Input> inputs, int norms = 1) {
  const Shape channels{inputs[0].shape[1]};
  for (int i = 0; i < norms; ++i) {
    inputs.insert(inputs.end(), {parameter(channels, -1.5, 1.5), parameter(channels), buffer(channels, -1, 1),
                                 buffer(channels, 0.5, 2)});
  }
  return inputs;
}

Array activated(const kernels::Activation& activation, const Array& z) {
  return ref::map(z, [&](Real value) { return activate(activation, value); });
}

OpCase& add_fused(Table& table, const char* name, const Input& input, const Stages& stages) {
  enum { kX, kResidual, kWeight };
  ref::DropoutKey key{0x123456789abcdef, 7, 42, {}};
  for (int64_t row = 0; row < input.shape[0]; ++row) key.places.push_back(3 + 2 * row);

  const auto op = [=](const Tensors& x) {
    FusedOptions options{{}, stages.residual ? x[kResidual] : Tensor(), stages.activation, stages.dropout, key.layer};
    if (stages.norm != Norm::kNone) options.norm = norm_of(x, kWeight, stages.norm);
    const Tensor words = Tensor::empty({random_word_count(input.shape[0])}, Device::cpu(), DType::kInt32);
    write_random_words(words.data<int32_t>(), key.seed, key.step, key.places);
    const BatchScope scope({words.to(x[kX].device())});
    return fused(stages.norm == Norm::kNone ? channels_last(x[kX]) : x[kX], options);
  };
  const auto definition = [=](const Arrays& x) {
    Array z = stages.norm == Norm::kNone ? x[kX] : normalised(x[kX], x, kWeight, stages.norm);
    if (stages.residual) z = ref::map(z, x[kResidual], std::plus());
    return ref::dropout(activated(stages.activation, z), stages.dropout, key);
  };
  const Shape channels{input.shape[1]};
  return table.emplace_back(OpCase{name,
                                   {input,
                                    {input.shape},
                                    parameter(channels, 0.5, 1.5),
                                    parameter(channels),
                                    buffer(channels, -1, 1),
                                    buffer(channels, 0.5, 2)},
                                   op,
                                   definition});
}

void add_two_norms(Table& table, const char* name, const Shape& shape, kernels::Activation activation,
                   Norm second = Norm::kBatch) {
  const auto op = [=](const Tensors& x) {
    return fused(x[0], {.norm = norm_of(x, 2, Norm::kBatch),
                        .residual = x[1],
                        .activation = activation,
                        .residual_norm = norm_of(x, 6, second)});
  };
  const auto definition = [=](const Arrays& x) {
    return activated(activation,
                     ref::map(normalised(x[0], x, 2, Norm::kBatch), normalised(x[1], x, 6, second), std::plus()));
  };
  table.push_back({name, with_norms({{shape}, {shape, 0, 3}}, 2), op, definition});
}

/// Windows of three, two apart.
OpCase& add_norm_pool(Table& table, const char* name, const Shape& shape, kernels::Activation activation,
                      Norm kind = Norm::kBatch) {
  const auto all = [rank = shape.size() - 2](int64_t value) { return Dims::filled(rank, value); };
  const auto op = [=](const Tensors& x) {
    return fused_max_pool(x[0], {.norm = norm_of(x, 1, kind), .activation = activation}, 3,
                          {.stride = 2, .padding = 1});
  };
  const auto definition = [=](const Arrays& x) {
    return ref::max_pool(activated(activation, normalised(x[0], x, 1, kind)), all(3), {all(2), all(1), all(1)});
  };
  return table.emplace_back(OpCase{name, with_norms({{shape}}), op, definition});
}

OpCase& add_norm_linear(Table& table, const char* name, const Input& input, int64_t outputs, Norm kind = Norm::kBatch) {
  const int64_t width = input.shape[1];
  const auto op = [=](const Tensors& x) { return normalized_linear(x[0], norm_of(x, 3, kind), x[1], x[2]); };
  const auto definition = [=](const Arrays& x) {
    const Array w = ref::generate({width, outputs}, [&](const Index& at) { return x[1][at.pick({1, 0})]; });
    return ref::map(ref::matmul(normalised(x[0], x, 3, kind), w), x[2], std::plus());
  };
  return table.emplace_back(
      OpCase{name, with_norms({input, parameter({outputs, width}), parameter({outputs})}), op, definition});
}

void add_absorbed_norms(Table& table) {
  add_two_norms(table, "two_norms", {3, 16, 10, 9}, fn::Relu{});
  add_two_norms(table, "two_norms_odd", {3, 5, 7}, fn::Relu{});
  add_two_norms(table, "two_norms_one_running", {4, 8}, fn::Relu{}, Norm::kRunning);
  add_two_norms(table, "two_norms_softplus", {3, 8, 5}, fn::Softplus{});
  add_two_norms(table, "two_norms_empty", {0, 8, 5}, fn::Relu{});

  add_norm_pool(table, "norm_pool", {3, 40, 7, 6}, fn::Relu{});
  add_norm_pool(table, "norm_pool_3d_odd", {2, 3, 5, 4, 5}, fn::LeakyRelu{0.25});
  add_norm_pool(table, "norm_pool_running", {2, 8, 9}, fn::Identity{}, Norm::kRunning);
  add_norm_pool(table, "norm_pool_empty", {0, 8, 9}, fn::Relu{});
  // In 16 bits, values that differ would be rounded to one before this pool, and tie.
  add_norm_pool(table, "norm_pool_unordered", {2, 4, 9}, fn::LeakyRelu{-0.5}).fp32_only = true;

  add_norm_linear(table, "norm_linear", buffer({300, 21}, -2, 2), 5);
  add_norm_linear(table, "norm_linear_wide", buffer({5, 1100}, -2, 2), 3);
  add_norm_linear(table, "norm_linear_many_outputs", buffer({9, 8}, -2, 2), 270);
  // In 16 bits, these must be centred before they are rounded. The norm's weight is left out, as it is below.
  add_norm_linear(table, "norm_linear_far_from_zero", buffer({40, 6}, 29, 31), 4).inputs[3].role =
      Input::Role::kConstant;
  add_norm_linear(table, "norm_linear_beyond_fp16", buffer({40, 6}, -1e6, 1e6), 4);
  add_norm_linear(table, "norm_linear_running", buffer({7, 9}, -2, 2), 4, Norm::kRunning);
  add_norm_linear(table, "norm_linear_one_row", buffer({1, 9}, -2, 2), 4, Norm::kOneValue);
  add_norm_linear(table, "norm_linear_empty", buffer({0, 9}, -2, 2), 4);
}

}  // namespace

void add_fused_cases(Table& table) {
  add_absorbed_norms(table);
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

}  // namespace lockstep::test
