#pragma once

#include <variant>

#include "lockstep/kernels/attention.hpp"
#include "lockstep/kernels/math.hpp"

// Elementwise jobs with more float32 arrays than `map` takes, written once for both back ends. `job.in_row(row)` gives
// a function that is called for each column. Those calls are independent, and have no branches, so they vectorise.
namespace lockstep::kernels {

/// Sets to minus infinity the scores of keys that come after their query. The first `queries` columns of each
/// (queries, keys) matrix are the keys at the same positions as its queries.
struct HideLaterKeys {
  float* scores;
  int64_t queries, keys;

  LOCKSTEP_PORTABLE auto in_row(int64_t row) const {
    return [own = scores + row * keys, query = static_cast<int>(divide(row, queries).remainder)](int key) {
      own[key] = key > query ? -kInfinity : own[key];
    };
  }
};

/// The dropout factors of some rows of attention weights, as (rows, columns, kDraws). A column is one block of draws.
struct DrawFactors {
  DropoutMask mask;  ///< Its `sample_size` counts rows.
  float* factors;
  int64_t first_row, columns;
  /// The rows are `queries` of each matrix's `all_queries`.
  int64_t queries, all_queries;

  LOCKSTEP_PORTABLE auto in_row(int64_t row) const {
    const auto [matrix, query] = divide(row, queries);
    const auto draws_of = draws_of_scores(mask, first_row + matrix * all_queries + query, columns);
    return [=, *this, own = factors + row * DropoutMask::kDraws * columns](int column) {
      const auto put = [&](int word, uint32_t draws) {
        own[DropoutMask::kDraws * column + 2 * word] = mask.factor(draws & 0xffff);
        own[DropoutMask::kDraws * column + 2 * word + 1] = mask.factor(draws >> 16);
      };
      const PhiloxBlock block = draws_of(column);
      put(0, block.a);
      put(1, block.b);
      put(2, block.c);
      put(3, block.d);
    };
  }
};

/// One time step of a recurrent layer, forward or backward. Its rows are samples, and its columns are units.
struct RecurrentStep {
  int64_t units;
  // These are (rows, gates, units). Forward takes the products of the input and of the last state with their weights.
  // It leaves in `gates` what backward needs, which replaces that with the gradient of the state's product.
  float* from_input;  ///< A GRU's backward writes its gradient. For other cells, that is the same as in `gates`.
  float* gates;
  const float* bias;  ///< (gates, units), for the state's product.
  // These are (rows, units).
  const float *last_h, *last_c;
  float *h, *c;  ///< A GRU keeps its candidate state in `c`.
  const float* dy = nullptr;
  /// From the next step. Backward replaces them with what reaches the last step other than through the weights.
  float *dh = nullptr, *dc = nullptr;

  /// A unit of one row.
  struct Unit {
    int64_t index, first_gate, column, units;
    LOCKSTEP_PORTABLE int64_t gate(int which) const { return first_gate + which * units; }
  };
  LOCKSTEP_PORTABLE float from_state(Unit at, int gate) const {
    return gates[at.gate(gate)] + bias[gate * units + at.column];
  }
  LOCKSTEP_PORTABLE float sum(Unit at, int gate) const { return from_input[at.gate(gate)] + from_state(at, gate); }
};

namespace cell {

using Unit = RecurrentStep::Unit;

struct Lstm {
  enum Gate { kInput, kForget, kCandidate, kOutput, kGates };

  static LOCKSTEP_PORTABLE void forward(const RecurrentStep& s, Unit at) {
    const float i = math::sigmoid(s.sum(at, kInput)), f = math::sigmoid(s.sum(at, kForget));
    const float g = math::tanh(s.sum(at, kCandidate)), o = math::sigmoid(s.sum(at, kOutput));
    const float c = f * s.last_c[at.index] + i * g;
    s.gates[at.gate(kInput)] = i;
    s.gates[at.gate(kForget)] = f;
    s.gates[at.gate(kCandidate)] = g;
    s.gates[at.gate(kOutput)] = o;
    s.c[at.index] = c;
    s.h[at.index] = o * math::tanh(c);
  }

  static LOCKSTEP_PORTABLE void backward(const RecurrentStep& s, Unit at) {
    const float i = s.gates[at.gate(kInput)], f = s.gates[at.gate(kForget)];
    const float g = s.gates[at.gate(kCandidate)], o = s.gates[at.gate(kOutput)];
    const float squashed = math::tanh(s.c[at.index]), dh = s.dy[at.index] + s.dh[at.index];
    const float dc = s.dc[at.index] + dh * o * (1 - squashed * squashed);
    s.gates[at.gate(kInput)] = dc * g * i * (1 - i);
    s.gates[at.gate(kForget)] = dc * s.last_c[at.index] * f * (1 - f);
    s.gates[at.gate(kCandidate)] = dc * i * (1 - g * g);
    s.gates[at.gate(kOutput)] = dh * squashed * o * (1 - o);
    s.dc[at.index] = dc * f;
    s.dh[at.index] = 0;
  }
};

struct Gru {
  enum Gate { kReset, kUpdate, kCandidate, kGates };

  static LOCKSTEP_PORTABLE void forward(const RecurrentStep& s, Unit at) {
    const float r = math::sigmoid(s.sum(at, kReset)), z = math::sigmoid(s.sum(at, kUpdate));
    const float recalled = s.from_state(at, kCandidate);
    const float n = math::tanh(s.from_input[at.gate(kCandidate)] + r * recalled);
    s.gates[at.gate(kReset)] = r;
    s.gates[at.gate(kUpdate)] = z;
    s.gates[at.gate(kCandidate)] = recalled;
    s.c[at.index] = n;
    s.h[at.index] = n + z * (s.last_h[at.index] - n);
  }

  static LOCKSTEP_PORTABLE void backward(const RecurrentStep& s, Unit at) {
    const float r = s.gates[at.gate(kReset)], z = s.gates[at.gate(kUpdate)], recalled = s.gates[at.gate(kCandidate)];
    const float n = s.c[at.index], dh = s.dy[at.index] + s.dh[at.index], dn = dh * (1 - z) * (1 - n * n);
    s.from_input[at.gate(kReset)] = s.gates[at.gate(kReset)] = dn * recalled * r * (1 - r);
    s.from_input[at.gate(kUpdate)] = s.gates[at.gate(kUpdate)] = dh * (s.last_h[at.index] - n) * z * (1 - z);
    s.from_input[at.gate(kCandidate)] = dn;
    s.gates[at.gate(kCandidate)] = dn * r;
    s.dh[at.index] = dh * z;
  }
};

template <bool Rectifies>
struct Plain {
  static constexpr int kGates = 1;

  static LOCKSTEP_PORTABLE void forward(const RecurrentStep& s, Unit at) {
    s.h[at.index] = Rectifies ? math::max(s.sum(at, 0), 0) : math::tanh(s.sum(at, 0));
  }

  static LOCKSTEP_PORTABLE void backward(const RecurrentStep& s, Unit at) {
    const float h = s.h[at.index], slope = Rectifies ? (h > 0 ? 1.F : 0.F) : 1 - h * h;
    s.gates[at.gate(0)] = (s.dy[at.index] + s.dh[at.index]) * slope;
    s.dh[at.index] = 0;
  }
};

}  // namespace cell

template <class Cell, bool IsBackward>
struct StepOf {
  RecurrentStep step;

  LOCKSTEP_PORTABLE auto in_row(int64_t row) const {
    return [s = step, row](int column) {
      const cell::Unit at{row * s.units + column, row * Cell::kGates * s.units + column, column, s.units};
      IsBackward ? Cell::backward(s, at) : Cell::forward(s, at);
    };
  }
};

/// A job, and the extent to call it over.
struct CellJob {
  template <class... Cells>
  using Jobs = std::variant<HideLaterKeys, DrawFactors, StepOf<Cells, false>..., StepOf<Cells, true>...>;

  int64_t rows, columns;
  Jobs<cell::Lstm, cell::Gru, cell::Plain<false>, cell::Plain<true>> job;
};

}  // namespace lockstep::kernels
