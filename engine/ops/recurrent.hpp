#pragma once

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

/// The last two are the cells of a plain RNN.
enum class Cell : std::uint8_t { kLstm, kGru, kTanh, kRelu };

/// How many rows a cell's weights have for each of its units.
constexpr int64_t gates_of(Cell cell) { return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1; }

struct RecurrentOptions {
  bool has_biases = true;
  int64_t layers = 1;
  /// Between the layers.
  double dropout = 0;
  bool bidirectional = false;
  bool batch_first = false;
  /// Tells these dropout masks from those of other layers.
  uint32_t dropout_layer = 0;
};

/// As PyTorch's LSTM, GRU and RNN, over x (steps, batch, features), or (batch, steps, features) with `batch_first`.
/// `state` is {h}, or {h, c} for an LSTM, each (layers * directions, batch, units). If it is empty, they are zeros.
/// `weights` has, for each layer and then each direction: weight_ih, weight_hh, and perhaps bias_ih and bias_hh.
/// Gives the last layer's outputs, followed by the final state, all as float32.
std::vector<Tensor> recurrent(Cell cell, const Tensor& x, const std::vector<Tensor>& state,
                              const std::vector<Tensor>& weights, const RecurrentOptions& options = {});

}  // namespace lockstep
