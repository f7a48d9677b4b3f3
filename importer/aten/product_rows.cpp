// Matrix products, attention and recurrent layers.

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

/// A product may sum over the samples.
Row product(const char* names, const char* arguments, Tensor (*run)(const Call&)) {
  return {names, arguments, [run](const Call& c) { return c.node.across_ranks ? sum_over_ranks(run(c)) : run(c); },
          Kind::kReduction};
}

Tensor of_two(const Call& c) { return matmul(c.x(), c.values[1].tensor()); }

Tensor added_to(const Call& c) {
  const auto scaled = [&](const Tensor& x, const char* factor) { return c.real(factor) == 1 ? x : x * c.real(factor); };
  const Tensor y = scaled(matmul(c.values[1].tensor(), c.values[2].tensor()), "alpha");
  return c.real("beta") == 0 ? y : y + scaled(c.x(), "beta");
}

Tensor affine(const Call& c) {
  const Tensor weight = c.tensor("weight"), bias = c.tensor("bias");
  if (!c.node.inner) return linear(c.x(), weight, bias);
  return normalized_linear(c.x(), stages_of(c.inner()).norm.value(), weight, bias);
}

Tensor bilinear(const Call& c) {
  const Tensor y = einsum("...i,oij,...j->...o", {c.x(), c.tensor("weight"), c.tensor("input2")});
  return c.has("bias") ? y + c.tensor("bias") : y;
}

/// Repeats each head of the keys or values for the heads of the queries that share it.
Tensor for_each_head(const Tensor& x, int64_t heads) {
  const int axis = x.dim() - 3;
  Shape copies = unsqueeze(x, -3).shape(), shape = x.shape();
  copies[axis + 1] = heads / x.size(axis);
  shape[axis] = heads;
  return reshape(expand(unsqueeze(x, -3), copies), shape);
}

Tensor attention(const Call& c) {
  const auto shared = [&](const char* name) {
    return c.flag("enable_gqa") ? for_each_head(c.tensor(name), c.x().size(-3)) : c.tensor(name);
  };
  return scaled_dot_product_attention(c.x(), shared("key"), shared("value"),
                                      {.mask = c.tensor("attn_mask"),
                                       .dropout = c.real("dropout_p"),
                                       .is_causal = c.flag("is_causal"),
                                       .scale = c.has("scale") ? std::optional(c.real("scale")) : std::nullopt,
                                       .dropout_layer = c.node.key});
}

Row recurrent_layer(const char* names, Cell cell) {
  return {names, "self hx params has_biases num_layers dropout train bidirectional batch_first", [cell](const Call& c) {
            return recurrent(cell, c.x(), c["hx"].tensors(), c["params"].tensors(),
                             {.has_biases = c.flag("has_biases"),
                              .layers = c.integer("num_layers"),
                              .dropout = c.flag("train") ? c.real("dropout") : 0,
                              .bidirectional = c.flag("bidirectional"),
                              .batch_first = c.flag("batch_first"),
                              .dropout_layer = c.node.key});
          }};
}

/// A sequence of one step.
Row recurrent_cell(const char* names, Cell cell) {
  return {names, "self hx w_ih w_hh b_ih b_hh", [cell](const Call& c) {
            std::vector<Tensor> state = c["hx"].tensors(), weights = {c.tensor("w_ih"), c.tensor("w_hh")};
            for (Tensor& each : state) each = unsqueeze(each, 0);
            if (c.has("b_ih")) weights.insert(weights.end(), {c.tensor("b_ih"), c.tensor("b_hh")});
            state = recurrent(cell, unsqueeze(c.x(), 0), state, weights, {.has_biases = c.has("b_ih"), .layers = 1});
            state.erase(state.begin());
            for (Tensor& each : state) each = squeeze(each, 0);
            return state;
          }};
}

}  // namespace

Rows product_rows() {
  return {
      {"linear", "self weight bias", affine},
      {"bilinear", "input1 input2 weight bias", bilinear},
      product("matmul", "self other", of_two),
      product("mm bmm", "self mat2", of_two),
      product("mv", "self vec", of_two),
      product("dot", "self tensor", of_two),
      product("einsum", "equation tensors path",
              [](const Call& c) { return einsum(c["equation"].text(), c["tensors"].tensors()); }),
      {"outer ger", "self vec2", [](const Call& c) { return unsqueeze(c.x(), 1) * c.tensor("vec2"); }},
      {"addmm", "self mat1 mat2 beta=1 alpha=1", added_to},
      {"baddbmm", "self batch1 batch2 beta=1 alpha=1", added_to},
      {"scaled_dot_product_attention", "query key value attn_mask dropout_p=0 is_causal scale enable_gqa", attention,
       Kind::kPlain, "-2"},
      recurrent_layer("lstm.input", Cell::kLstm),
      recurrent_layer("gru.input", Cell::kGru),
      recurrent_layer("rnn_tanh.input", Cell::kTanh),
      recurrent_layer("rnn_relu.input", Cell::kRelu),
      recurrent_cell("lstm_cell", Cell::kLstm),
      recurrent_cell("gru_cell", Cell::kGru),
      recurrent_cell("rnn_tanh_cell", Cell::kTanh),
      recurrent_cell("rnn_relu_cell", Cell::kRelu),
  };
}

}  // namespace lockstep::importer
