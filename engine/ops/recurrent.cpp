#include "lockstep/engine/ops/recurrent.hpp"

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/product.hpp"
#include "lockstep/kernels/cells.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Gradients;
using compute::product_into;
using compute::transposed;

/// The order of each direction's weights.
enum Weight { kInputWeight, kStateWeight, kInputBias, kStateBias };

Tensor dense(const Tensor& x) { return to_layout(x, Dims::iota(x.dim()), DType::kFloat32); }

/// Steps [first, first + count) of a dense (steps, batch, size) tensor, as one matrix.
Tensor rows_of(const Tensor& x, int64_t first, int64_t count = 1) {
  return x.view({count * x.size(1), x.size(2)}, {x.size(2), 1}, first * x.size(1) * x.size(2));
}

template <bool IsBackward>
decltype(kernels::CellJob::job) job_of(Cell cell, const kernels::RecurrentStep& step) {
  using kernels::StepOf;
  if (cell == Cell::kLstm) return StepOf<kernels::cell::Lstm, IsBackward>{step};
  if (cell == Cell::kGru) return StepOf<kernels::cell::Gru, IsBackward>{step};
  if (cell == Cell::kTanh) return StepOf<kernels::cell::Plain<false>, IsBackward>{step};
  return StepOf<kernels::cell::Plain<true>, IsBackward>{step};
}

/// One direction of one layer: the part that must go step by step, as one op.
class Scan {
 public:
  enum Input { kFromInput, kWeight, kBias, kFirstH, kFirstC };

  /// `inputs` are dense float32, with the first as (steps, batch, gates * units). Gives the state after each step, and
  /// then an LSTM's last c.
  static Tensor run(Cell cell, bool reversed, const std::vector<Tensor>& inputs) {
    const Scan scan(cell, reversed, inputs);
    scan.forward(inputs[kFromInput]);
    return autograd::record(scan.h_, inputs, [scan](const Tensor& dy, Gradients d) { scan.backward(dense(dy), d); });
  }

 private:
  Scan(Cell cell, bool reversed, const std::vector<Tensor>& inputs)
      : cell_(cell),
        reversed_(reversed),
        steps_(inputs[kFromInput].size(0)),
        precision_(Autocast::on(inputs[kWeight].device())),
        weight_(Autocast::converted(inputs[kWeight])),
        bias_(inputs[kBias]),
        first_h_(inputs[kFirstH]),
        first_c_(inputs[kFirstC]),
        gates_(Tensor::empty(inputs[kFromInput].shape(), bias_.device())),
        h_(Tensor::empty(Shape{steps_ + (cell == Cell::kLstm ? 1 : 0)}.joined(first_h_.shape()), bias_.device())),
        c_(gates_of(cell) > 1 ? Tensor::empty(Shape{steps_}.joined(first_h_.shape()), bias_.device()) : h_) {}

  int64_t time_of(int64_t turn) const { return reversed_ ? steps_ - 1 - turn : turn; }
  Tensor before(int64_t turn, const Tensor& all, const Tensor& first) const {
    return turn == 0 ? first : rows_of(all, time_of(turn - 1));
  }

  kernels::RecurrentStep step_of(int64_t turn, const Tensor& from_input) const {
    const auto now = [&](const Tensor& all) { return rows_of(all, time_of(turn)).data(); };
    return {h_.size(2),
            now(from_input),
            now(gates_),
            bias_.data(),
            before(turn, h_, first_h_).data(),
            before(turn, c_, first_c_).data(),
            now(h_),
            now(c_)};
  }

  void forward(const Tensor& from_input) const {
    if (h_.numel() == 0) return;
    // With few rows, oneDNN takes twice as long over a transposed matrix.
    const Tensor weight = h_.device().is_cuda() ? transposed(weight_) : dense(transposed(weight_));
    for (int64_t turn = 0; turn < steps_; ++turn) {
      product_into(rows_of(gates_, time_of(turn)), before(turn, h_, first_h_), weight, {precision_});
      h_.backend().for_each_cell({h_.size(1), h_.size(2), job_of<false>(cell_, step_of(turn, from_input))});
    }
    if (cell_ == Cell::kLstm) rows_of(h_, steps_).copy_from(before(steps_, c_, first_c_));
  }

  void backward(const Tensor& dy, Gradients d) const {
    const Tensor d_from_input = cell_ == Cell::kGru ? Tensor::empty(gates_.shape(), h_.device()) : gates_;
    const Tensor dh = Tensor::zeros(first_h_.shape(), h_.device());
    const Tensor dc = cell_ == Cell::kLstm ? rows_of(dy, steps_).clone() : Tensor();
    for (int64_t turn = steps_ - 1; turn >= 0 && h_.numel() > 0; --turn) {
      kernels::RecurrentStep step = step_of(turn, d_from_input);
      step.dy = rows_of(dy, time_of(turn)).data();
      step.dh = dh.data();
      step.dc = dc.data();
      h_.backend().for_each_cell({h_.size(1), h_.size(2), job_of<true>(cell_, step)});
      product_into(dh, rows_of(gates_, time_of(turn)), weight_, {.precision = precision_, .accumulates = true});
    }
    if (d[kWeight]) d[kWeight].write_aside([scan = *this](const Tensor& dw) { scan.write_weight_gradient(dw); });
    if (d[kBias]) d[kBias].write_aside([gates = gates_](const Tensor& db) { compute::sum_rows_into(db, gates); });
    d[kFromInput].set(d_from_input);
    d[kFirstH].set(dh);
    d[kFirstC].set(dc);
  }

  /// All turns but the first read an output, and make one product.
  void write_weight_gradient(const Tensor& dw) const {
    const Tensor later = rows_of(gates_, reversed_ ? 0 : 1, steps_ - 1);
    product_into(dw, transposed(later), rows_of(h_, reversed_ ? 1 : 0, steps_ - 1), {precision_});
    product_into(dw, transposed(rows_of(gates_, time_of(0))), first_h_, {.precision = precision_, .accumulates = true});
  }

  Cell cell_;
  bool reversed_;
  int64_t steps_;
  Precision precision_;
  Tensor weight_, bias_, first_h_, first_c_, gates_, h_, c_;
};

/// The sizes of a call, once they are known to fit each other.
struct Sizes {
  Sizes(Cell cell, const Tensor& x, const std::vector<Tensor>& state, const std::vector<Tensor>& weights,
        const RecurrentOptions& options)
      : directions(options.bidirectional ? 2 : 1),
        per_scan(options.has_biases ? 4 : 2),
        states(cell == Cell::kLstm ? 2 : 1) {
    if (x.dim() != 3 || x.size(options.batch_first ? 1 : 0) == 0) {
      fail("recurrent: shape {} is not a batch of sequences with at least one step", x.shape().str());
    }
    if (options.layers < 1 || std::ssize(weights) != options.layers * directions * per_scan) {
      fail(
          "recurrent: {} layers take {} weights and biases each, but there are {} in all. Projections are not "
          "supported",
          options.layers, directions * per_scan, weights.size());
    }
    if (!state.empty() && std::ssize(state) != states) {
      fail("recurrent: this cell's state is {} tensors, not {}", states, state.size());
    }
    const auto require = [&](std::string_view what, const Tensor& tensor, const Shape& shape) {
      compute::require_one_device("recurrent", {x, tensor});
      if (tensor.shape() == shape) return;
      fail("recurrent: for an input of shape {}, a {} must have shape {}, not {}", x.shape().str(), what, shape.str(),
           tensor.shape().str());
    };
    const int64_t units = weights[kStateWeight].size(-1), rows = gates_of(cell) * units;
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t features = i < directions * per_scan ? x.size(2) : directions * units, kind = i % per_scan;
      require("weight", weights[i],
              kind >= kInputBias ? Shape{rows} : Shape{rows, kind == kInputWeight ? features : units});
    }
    one_state = {x.size(options.batch_first ? 0 : 1), units};
    for (const Tensor& each : state) require("state", each, Shape{options.layers * directions}.joined(one_state));
  }

  int64_t directions, per_scan, states;
  Shape one_state;
};

}  // namespace

std::vector<Tensor> recurrent(Cell cell, const Tensor& x, const std::vector<Tensor>& state,
                              const std::vector<Tensor>& weights, const RecurrentOptions& options) {
  const Sizes sizes(cell, x, state, weights, options);
  const auto first_state = [&](int64_t which, int64_t index) {
    if (which >= sizes.states) return Tensor();
    if (state.empty()) return Tensor::zeros(sizes.one_state, x.device());
    return dense(select(state[which], 0, index));
  };
  Tensor sequence = options.batch_first ? transpose(x, 0, 1) : x;
  const int64_t steps = sequence.size(0);
  std::vector<Tensor> last_h, last_c;
  for (int64_t layer = 0; layer < options.layers; ++layer) {
    if (layer > 0 && options.dropout != 0) {
      const FusedOptions dropout{.dropout = options.dropout, .dropout_layer = options.dropout_layer};
      sequence = transpose(fused(transpose(sequence, 0, 1), dropout), 0, 1);
    }
    sequence = contiguous(sequence);
    std::vector<Tensor> outputs;
    for (int64_t direction = 0; direction < sizes.directions; ++direction) {
      const int64_t index = layer * sizes.directions + direction, last = direction == 0 ? steps - 1 : 0;
      const Tensor* own = &weights[index * sizes.per_scan];
      const Tensor from_input = linear(sequence, own[kInputWeight], options.has_biases ? own[kInputBias] : Tensor());
      const Tensor bias = options.has_biases ? own[kStateBias] : Tensor::zeros({from_input.size(2)}, x.device());
      const Tensor all = Scan::run(
          cell, direction == 1,
          {dense(from_input), dense(own[kStateWeight]), dense(bias), first_state(0, index), first_state(1, index)});
      const std::vector<Tensor> parts = cell == Cell::kLstm ? split(all, {steps, 1}) : std::vector{all};
      outputs.push_back(parts[0]);
      last_h.push_back(slice(parts[0], 0, last, last + 1));
      if (cell == Cell::kLstm) last_c.push_back(parts[1]);
    }
    sequence = options.bidirectional ? concat(outputs, 2) : outputs[0];
  }
  std::vector<Tensor> results{options.batch_first ? transpose(sequence, 0, 1) : sequence, concat(last_h, 0)};
  if (cell == Cell::kLstm) results.push_back(concat(last_c, 0));
  return results;
}

}  // namespace lockstep
