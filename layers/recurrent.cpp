#include "lockstep/layers/recurrent.hpp"

#include <cmath>

#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

Recurrent::Recurrent(Cell cell, int64_t input_size, int64_t hidden_size, const RNNOptions& options)
    : cell_(cell), options_{options.bias,        options.num_layers,
                            options.dropout,     options.bidirectional,
                            options.batch_first, static_cast<uint32_t>(default_generator().bits())} {
  if (input_size < 1 || hidden_size < 1 || options.num_layers < 1) {
    fail("a recurrent net cannot map {} features to {} layers of {}", input_size, options.num_layers, hidden_size);
  }
  if (!(options.dropout >= 0 && options.dropout <= 1)) fail("dropout must be in [0, 1], not {}", options.dropout);
  const int64_t directions = options.bidirectional ? 2 : 1, rows = gates_of(cell) * hidden_size;
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  for (int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int64_t direction = 0; direction < directions; ++direction) {
      const auto draw = [&](std::string_view kind, const Shape& shape) {
        const std::string name = fmt::format("{}_l{}{}", kind, layer, direction == 1 ? "_reverse" : "");
        weights_.push_back(add_parameter(name, random_uniform(shape, -bound, bound)));
      };
      draw("weight_ih", {rows, layer == 0 ? input_size : directions * hidden_size});
      draw("weight_hh", {rows, hidden_size});
      if (!options.bias) continue;
      draw("bias_ih", {rows});
      draw("bias_hh", {rows});
    }
  }
}

std::vector<Tensor> Recurrent::run(const Tensor& x, const std::vector<Tensor>& state) const {
  RecurrentOptions options = options_;
  if (!is_training()) options.dropout = 0;
  return recurrent(cell_, x, state, weights_, options);
}

}  // namespace lockstep::nn
