#pragma once

#include "lockstep/engine/ops/recurrent.hpp"
#include "lockstep/layers/module.hpp"

namespace lockstep::nn {

struct RNNOptions {
  int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
};

/// On (steps, batch, features), or (batch, steps, features) with `batch_first`.
class Recurrent : public Module {
 public:
  Recurrent(Cell cell, int64_t input_size, int64_t hidden_size, const RNNOptions& options = {});

  /// The last layer's output at each step, from a state of zeros.
  Tensor forward(const Tensor& x) override { return run(x)[0]; }
  /// That, and then the final state: h, and c for an LSTM. `state` is the first, or empty for zeros.
  std::vector<Tensor> run(const Tensor& x, const std::vector<Tensor>& state = {}) const;
  bool is_static() const override { return true; }

 private:
  Cell cell_;
  RecurrentOptions options_;
  std::vector<Tensor> weights_;
};

struct LSTM : Recurrent {
  LSTM(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {})
      : Recurrent(Cell::kLstm, input_size, hidden_size, options) {}
};

struct GRU : Recurrent {
  GRU(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {})
      : Recurrent(Cell::kGru, input_size, hidden_size, options) {}
};

struct RNN : Recurrent {
  RNN(int64_t input_size, int64_t hidden_size, const RNNOptions& options = {})
      : Recurrent(Cell::kTanh, input_size, hidden_size, options) {}
};

}  // namespace lockstep::nn
