// Einsum, attention, embeddings and recurrent nets.

#include <array>
#include <utility>

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/philox.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

/// `terms` and `output` spell the equation out.
void add_einsum(Table& table, const std::string& name, const std::string& equation, const std::vector<Shape>& shapes,
                const std::vector<std::string>& terms, const std::string& output) {
  const auto definition = [=](const Arrays& x) {
    std::string letters = output;
    Shape sizes = Dims::filled(static_cast<int>(output.size()), 1);
    for (size_t i = 0; i < terms.size(); ++i) {
      for (int axis = 0; axis < shapes[i].size(); ++axis) {
        if (letters.find(terms[i][axis]) == std::string::npos) letters += terms[i][axis], sizes.push_back(1);
        if (shapes[i][axis] != 1) sizes[static_cast<int64_t>(letters.find(terms[i][axis]))] = shapes[i][axis];
      }
    }
    const Array products = ref::generate(sizes, [&](const Index& at) {
      Real product = 1;
      for (size_t i = 0; i < terms.size(); ++i) {
        Index own;
        for (const char letter : terms[i]) own.push_back(at[static_cast<int64_t>(letters.find(letter))]);
        product = product * x[i][own];
      }
      return product;
    });
    return ref::reduce(products, Dims::iota(sizes.size()).slice(static_cast<int>(output.size()), sizes.size()), false,
                       ref::total);
  };
  std::vector<Input> inputs(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) inputs[i].shape = shapes[i];
  table.push_back({"einsum_" + name, inputs, [=](const Tensors& x) { return einsum(equation, x); }, definition});
}

constexpr uint64_t kSeed = 0x123456789abcdef;
constexpr uint32_t kStep = 7, kLayer = 42;

/// The dropout factor of a weight, for samples at places 3 and 5.
double factor_of(const Shape& scores, const Index& at, double probability) {
  int64_t row = 0;
  for (int axis = 0; axis + 1 < at.size(); ++axis) row = row * scores[axis] + at[axis];
  const int64_t rows = scores.product() / scores.back() / 2, blocks = (scores.back() + 7) / 8, draw = at.back() % 8;
  const auto block = kernels::philox({static_cast<uint32_t>(row % rows * blocks + at.back() / 8),
                                      static_cast<uint32_t>(3 + 2 * (row / rows)), kLayer, kStep},
                                     static_cast<uint32_t>(kSeed), static_cast<uint32_t>(kSeed >> 32));
  const uint32_t word = std::array{block.a, block.b, block.c, block.d}[draw / 2];
  return (draw % 2 == 0 ? word % 65536 : word / 65536) < std::round(probability * 65536) ? 0 : 1 / (1 - probability);
}

/// A fourth input is the mask: a constant one is true where it is positive.
void add_attention(Table& table, const std::string& name, const std::vector<Input>& inputs,
                   const AttentionOptions& options = {}) {
  const bool masks = inputs.size() > 3 && inputs[3].role == Input::Role::kConstant, adds = inputs.size() > 3 && !masks;
  const auto op = [=](const Tensors& x) {
    const Tensor words = Tensor::empty({random_word_count(2)}, Device::cpu(), DType::kInt32);
    write_random_words(words.data<int32_t>(), kSeed, kStep, std::vector<int64_t>{3, 5});
    const BatchScope scope({words.to(x[0].device())});
    const Tensor mask = masks ? gt(x[3], 0) : adds ? x[3] : Tensor();
    return scaled_dot_product_attention(x[0], x[1], x[2],
                                        {mask, options.dropout, options.is_causal, options.scale, kLayer});
  };
  const auto definition = [=](const Arrays& x) {
    const auto swapped = [](Dims dims) { return std::swap(dims[dims.size() - 2], dims.back()), dims; };
    const Array scores =
        ref::matmul(x[0], ref::generate(swapped(x[1].shape), [&](const Index& at) { return x[1][swapped(at)]; }));
    const double scale = options.scale.value_or(1 / std::sqrt(x[0].shape.back()));
    const Array powers = ref::generate(scores.shape, [&](const Index& at) {
      const bool hidden = (masks && x[3][at].value() <= 0) || (options.is_causal && at.back() > at[at.size() - 2]);
      return hidden ? Real() : exp(scores[at] * scale + (adds ? x[3][at] : Real()));
    });
    const Array totals = ref::reduce(powers, {scores.shape.size() - 1}, true, ref::total);
    const auto weight = [&](const Index& at) {
      const double factor = options.dropout > 0 ? factor_of(scores.shape, at, options.dropout) : 1;
      return totals[at].value() == 0 ? Real() : powers[at] / totals[at] * factor;
    };
    return ref::matmul(ref::generate(scores.shape, weight), x[2]);
  };
  table.push_back({"attention_" + name, inputs, op, definition});
}

using Vector = std::vector<Real>;

/// One step of one sample. `w` is a direction's four weights.
void advance(Cell cell, const std::array<Array, 4>& w, const Vector& x, Vector& h, Vector& c) {
  const auto sigmoid = [](Real v) { return 1 / (1 + exp(0 - v)); };
  const Vector last = h;
  for (int64_t unit = 0; unit < std::ssize(h); ++unit) {
    const auto product = [&](int side, int gate) {
      const Vector& from = side == 0 ? x : last;
      const int64_t row = gate * std::ssize(h) + unit;
      Real total = w[2 + side].values.empty() ? Real() : w[2 + side].values[row];
      for (size_t i = 0; i < from.size(); ++i) total = total + w[side].values[row * from.size() + i] * from[i];
      return total;
    };
    const auto both = [&](int gate) { return product(0, gate) + product(1, gate); };
    if (cell == Cell::kLstm) {
      c[unit] = sigmoid(both(1)) * c[unit] + sigmoid(both(0)) * tanh(both(2));
      h[unit] = sigmoid(both(3)) * tanh(c[unit]);
    } else if (cell == Cell::kGru) {
      const Real update = sigmoid(both(1));
      h[unit] = (1 - update) * tanh(product(0, 2) + sigmoid(both(0)) * product(1, 2)) + update * last[unit];
    } else {
      h[unit] = cell == Cell::kTanh ? tanh(both(0)) : ref::greatest({both(0), 0});
    }
  }
}

/// The inputs are x, h, c and the weights. Gives a row for each sample: its outputs, and each last h and c.
Array recurrence(Cell cell, const RecurrentOptions& options, const Arrays& x) {
  const int64_t directions = options.bidirectional ? 2 : 1, batch = x[1].shape[1], units = x[1].shape[2];
  const int64_t steps = x[0].shape[options.batch_first ? 1 : 0];
  Array result{{batch, (steps + options.layers * (cell == Cell::kLstm ? 2 : 1)) * directions * units}, {}};
  const auto append = [](Vector& to, const Vector& more) { to.insert(to.end(), more.begin(), more.end()); };
  const auto line = [](const Array& a, int64_t i, int64_t j) {
    return ref::generate({a.shape[2]}, [&](const Index& at) { return a[{i, j, at[0]}]; }).values;
  };
  for (int64_t sample = 0; sample < batch; ++sample) {
    std::vector<Vector> sequence(steps), outputs(steps);
    for (int64_t t = 0; t < steps; ++t)
      sequence[t] = options.batch_first ? line(x[0], sample, t) : line(x[0], t, sample);
    Vector last_h, last_c;
    for (int64_t scan = 0; scan < options.layers * directions; ++scan) {
      const Array* w = &x[3 + scan * (options.has_biases ? 4 : 2)];
      Vector h = line(x[1], scan, sample), c = line(x[2], scan, sample);
      for (int64_t turn = 0; turn < steps; ++turn) {
        const int64_t t = scan % directions == 0 ? turn : steps - 1 - turn;
        advance(cell, {w[0], w[1], options.has_biases ? w[2] : Array{}, options.has_biases ? w[3] : Array{}},
                sequence[t], h, c);
        append(outputs[t], h);
      }
      append(last_h, h);
      if (cell == Cell::kLstm) append(last_c, c);
      if ((scan + 1) % directions == 0) sequence = std::exchange(outputs, std::vector<Vector>(steps));
    }
    for (const Vector& each : sequence) append(result.values, each);
    append(result.values, last_h);
    append(result.values, last_c);
  }
  return result;
}

void add_recurrent(Table& table, const std::string& name, Cell cell, const Shape& shape, int64_t units,
                   const RecurrentOptions& options) {
  const int64_t directions = options.bidirectional ? 2 : 1, rows = gates_of(cell) * units;
  const Input state{{options.layers * directions, shape[options.batch_first ? 0 : 1], units}, -1, 1};
  std::vector<Input> inputs{{shape, -1, 1}, state, state};
  for (int64_t scan = 0; scan < options.layers * directions; ++scan) {
    const std::array<Shape, 4> shapes{
        {{rows, scan < directions ? shape[2] : directions * units}, {rows, units}, {rows}, {rows}}};
    for (int i = 0; i < (options.has_biases ? 4 : 2); ++i)
      inputs.push_back({.shape = shapes[i], .low = -0.5, .high = 0.5, .is_parameter = true});
  }
  const auto op = [=](const Tensors& x) {
    const auto end_of_state = x.begin() + (cell == Cell::kLstm ? 3 : 2);
    Tensors results = recurrent(cell, x[0], {x.begin() + 1, end_of_state}, {x.begin() + 3, x.end()}, options);
    if (options.batch_first) results[0] = transpose(results[0], 0, 1);
    for (Tensor& each : results) each = flatten(transpose(each, 0, 1));
    return concat(results, 1);
  };
  table.push_back({name, inputs, op, [=](const Arrays& x) { return recurrence(cell, options, x); }});
}

void add_embedding(Table& table, const std::string& name, const Shape& shape, std::optional<int64_t> padding) {
  const auto definition = [=](const Arrays& x) {
    return ref::generate(shape.joined({3}), [&](const Index& at) {
      const auto row = static_cast<int64_t>(x[1][at.slice(0, shape.size())].value());
      const Real value = x[0][{row, at.back()}];
      return padding && row == 4 + *padding ? Real(value.value()) : value;
    });
  };
  // Given values spare it the check by differences, which would see the padding row move.
  const Input weight{.shape = {4, 3}, .values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, .is_parameter = true};
  table.push_back({name,
                   {weight, {.shape = shape, .low = 0, .high = 4, .role = Input::Role::kLabels}},
                   [=](const Tensors& x) { return embedding(x[0], x[1], padding); },
                   definition});
}

}  // namespace

void add_sequence_cases(Table& table) {
  add_einsum(table, "heads", "b h i d, b h j d -> b h i j", {{3, 2, 4, 5}, {3, 2, 3, 5}}, {"bhid", "bhjd"}, "bhij");
  add_einsum(table, "shared", "bhid,hjd->bhij", {{3, 2, 4, 5}, {2, 7, 5}}, {"bhid", "hjd"}, "bhij");
  add_einsum(table, "implicit", "kj,jA", {{3, 4}, {4, 2}}, {"kj", "jA"}, "Ak");
  add_einsum(table, "ellipses", "...ij,...jk", {{2, 1, 3, 4}, {3, 4, 2}}, {"abij", "bjk"}, "abik");
  add_einsum(table, "summed_ellipsis", "i...->i", {{2, 3, 4}}, {"iab"}, "i");
  add_einsum(table, "diagonal", "iji->ji", {{3, 2, 3}}, {"iji"}, "ji");
  add_einsum(table, "trace", "ii", {{4, 4}}, {"ii"}, "");
  add_einsum(table, "outer", "i,j,->ji", {{3}, {4}, {}}, {"i", "j", ""}, "ji");
  add_einsum(table, "dots", "bi,bi->b", {{3, 5}, {3, 5}}, {"bi", "bi"}, "b");
  add_einsum(table, "broadcast_sum", "ij,jk->ik", {{3, 1}, {4, 2}}, {"ij", "jk"}, "ik");
  add_einsum(table, "bilinear", "bn,anm,bm->ba", {{2, 5}, {3, 5, 4}, {2, 4}}, {"bn", "anm", "bm"}, "ba");
  add_einsum(table, "no_rows", "bid,bjd->bij", {{0, 4, 5}, {0, 3, 5}}, {"bid", "bjd"}, "bij");

  const Input q{{2, 3, 5, 4}, -1, 1}, k{{2, 3, 6, 4}, -1, 1}, v{{2, 3, 6, 2}};
  const auto boolean = [](const Shape& shape) { return Input{.shape = shape, .role = Input::Role::kConstant}; };
  add_attention(table, "plain", {q, k, v});
  add_attention(table, "of_one_matrix", {{{3, 4}}, {{19, 4}}, {{19, 5}}}, {.scale = 0.3});
  add_attention(table, "broadcast", {{{3, 2, 2, 3, 4}}, {{3, 2, 1, 5, 4}}, {{5, 2}}, {{2, 1, 3, 5}}});
  add_attention(table, "causal", {q, k, v}, {.is_causal = true});
  add_attention(table, "causal_with_few_keys", {k, q, q}, {.is_causal = true});
  add_attention(table, "padded", {q, k, v, boolean({2, 1, 1, 6})});
  add_attention(table, "with_hidden_queries", {q, k, v, boolean({3, 5, 1})});
  add_attention(table, "biased", {q, k, v, {{3, 5, 6}}});
  add_attention(table, "dropout", {{{4, 3, 2}}, {{4, 19, 2}}, {{4, 19, 3}}}, {.dropout = 0.3});
  // In 16 bits, a GPU has one kernel for heads whose width is a multiple of eight.
  const auto heads = [](int64_t rows, int64_t width) { return Input{{2, 2, rows, width}, -1, 1}; };
  const auto one = [](int64_t rows, int64_t width) { return Input{{rows, width}, -1, 1}; };
  add_attention(table, "in_tiles", {heads(19, 24), heads(35, 24), heads(35, 8)});
  add_attention(table, "in_wide_tiles", {one(5, 8), one(18, 8), one(18, 72)});
  add_attention(table, "in_tiles_causal", {one(150, 8), one(133, 8), one(133, 8)}, {.is_causal = true});
  add_attention(table, "in_tiles_with_unseen_keys", {one(3, 8), one(130, 8), one(130, 8)}, {.is_causal = true});
  add_attention(table, "in_tiles_masked", {heads(5, 8), heads(18, 8), heads(18, 8), boolean({2, 1, 5, 18})});
  add_attention(table, "in_tiles_with_hidden_queries", {heads(5, 8), heads(6, 8), heads(6, 8), boolean({2, 5, 1})});
  add_attention(table, "in_tiles_dropout", {heads(18, 8), heads(27, 8), heads(27, 8)}, {.dropout = 0.3});
  add_attention(table, "no_rows", {{{0, 2, 3, 4}}, {{0, 2, 3, 4}}, {{0, 2, 3, 4}}, {{3, 3}}}, {.dropout = 0.3});
  add_attention(table, "no_keys", {{{2, 3, 4}}, {{2, 0, 4}}, {{2, 0, 4}}});

  add_embedding(table, "embedding", {2, 7}, {});
  add_embedding(table, "embedding_padded", {15}, -2);
  add_embedding(table, "embedding_no_rows", {0, 3}, {});

  add_recurrent(table, "lstm", Cell::kLstm, {3, 2, 2}, 17, {});
  add_recurrent(table, "lstm_stacked", Cell::kLstm, {2, 3, 4}, 3,
                {.layers = 2, .bidirectional = true, .batch_first = true});
  add_recurrent(table, "lstm_no_rows", Cell::kLstm, {3, 0, 2}, 2, {});
  add_recurrent(table, "gru", Cell::kGru, {1, 2, 3}, 17, {.has_biases = false});
  add_recurrent(table, "gru_stacked", Cell::kGru, {3, 2, 4}, 3, {.layers = 2, .bidirectional = true});
  add_recurrent(table, "rnn_tanh", Cell::kTanh, {4, 2, 3}, 5, {.bidirectional = true});
  add_recurrent(table, "rnn_relu", Cell::kRelu, {4, 2, 3}, 5, {});
}

}  // namespace lockstep::test
