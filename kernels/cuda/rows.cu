#include "lockstep/kernels/cuda/norm_sums.cuh"
#include "lockstep/kernels/cuda/team.cuh"
#include "lockstep/kernels/rows.hpp"

namespace lockstep::kernels::cuda {
namespace {

struct RowArrays {
  int64_t rows, length, inner;
  Elements x, dy, out;
  unsigned team;
  int team_bits;
};

/// One thread's part of a row, of which it holds so many `Packs` in registers. Unless that is the `Whole` of its part,
/// each sweep fetches piece by piece. A pack lies along the row, or `Across` neighbouring rows, which are then the
/// thread's lanes. Threads beyond the last row have no elements, but take part in shuffles.
template <int Packs, int Width, bool Across, bool Whole>
class TeamRow {
 public:
  static constexpr int kLanes = Across ? Width : 1, kAlong = Width / kLanes;
  using Values = Pack<kLanes>;

  __device__ explicit TeamRow(const RowArrays& arrays) : length(arrays.length), arrays_(arrays) {
    row_ = ((int64_t{blockIdx.x} * kBlockSize + threadIdx.x) >> arrays.team_bits) * kLanes;
    const auto [outer, column] = kAlong > 1 ? Division{row_, 0} : divide(row_, inner());
    start_ = outer * length * inner() + column;
    first_ = row_ < arrays.rows ? (threadIdx.x & (arrays.team - 1)) * kAlong : length;
    if constexpr (Whole) fetch(first_);
  }

  __device__ float x(Place at) const { return x_.lanes[at.index]; }
  __device__ float dy(Place at) const { return dy_.lanes[at.index]; }
  __device__ float out(Place at) const { return out_.lanes[at.index]; }

  template <class Op, class Term>
  __device__ Values reduce(Op /*op*/, const Term& term) const {
    auto totals = Values::filled(Op::kIdentity);
    sweep(false, [&](Place at) { totals[at.lane] = Op::merge(totals[at.lane], term(at)); });
    return per_row([&](int lane) { return Across ? totals[lane] : across_team<Op>(totals[lane], arrays_.team); });
  }
  template <class Value>
  __device__ Values write_and_sum(const Value& value) const {
    Values totals = {};
    sweep(!Whole, [&](Place at) { totals[at.lane] += out_.lanes[at.index] = value(at); });
    return per_row([&](int lane) { return Across ? totals[lane] : across_team<fn::Sum>(totals[lane], arrays_.team); });
  }
  template <class Value>
  __device__ void write(const Value& value) const {
    sweep(true, [&](Place at) { out_.lanes[at.index] = value(at); });
  }

  template <class Value>
  __device__ Values per_row(const Value& value) const {
    Values values;
    LOCKSTEP_LANES
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = value(lane);
    return values;
  }
  __device__ void save(float* array, Values values) const {
    LOCKSTEP_LANES
    for (int lane = 0; lane < kLanes; ++lane) {
      if (first_ == 0) array[row_ + lane] = values[lane];
    }
  }
  __device__ Values load(const float* array) const {
    return per_row([&](int lane) { return row_ < arrays_.rows ? array[row_ + lane] : 0.F; });
  }

  const int64_t length;

 private:
  __device__ int64_t inner() const { return kAlong > 1 ? 1 : arrays_.inner; }
  __device__ int step() const { return static_cast<int>(arrays_.team) * kAlong; }

  /// The compiler drops the loads that a sweep does not use.
  __device__ void fetch(int64_t position) const {
    const auto packs = static_cast<int>(std::min<int64_t>(length - position, Packs * step())) / kAlong;
    piece_ = {start_ + position * inner(), step() * inner(), (packs + step() / kAlong - 1) >> arrays_.team_bits};
    x_ = piece_.load(arrays_.x);
    if (arrays_.dy) dy_ = piece_.load(arrays_.dy);
    if (!Whole && arrays_.out) out_ = piece_.load(arrays_.out);
  }

  template <class Visit>
  __device__ void sweep(bool stores, const Visit& visit) const {
    for (int64_t position = first_; Whole || position < length; position += Packs * step()) {
      if constexpr (!Whole) fetch(position);
      piece_.each([&](int i, int64_t /*index*/) {
        LOCKSTEP_LANES
        for (int k = 0; k < Width; ++k) visit(Place{k % kLanes, position + i * step() + k % kAlong, i * Width + k});
      });
      if (stores) piece_.store(arrays_.out, out_);
      if constexpr (Whole) break;
    }
  }

  const RowArrays& arrays_;
  int64_t row_, start_, first_;
  mutable Spaced<Packs, Width> piece_ = {};
  mutable typename Spaced<Packs, Width>::Values x_ = {}, dy_ = {}, out_ = {};
};

template <class Row, class Function>
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    rows_kernel(const __grid_constant__ RowArrays arrays, const __grid_constant__ Function function) {
  begin_kernel();
  function(Row(arrays));
}

/// Neighbouring threads read neighbouring elements: of one row if that is contiguous, and otherwise of the next rows.
template <class Function>
void launch_rows(CudaBackend& backend, const RowPass& problem, const Function& function) {
  constexpr int kFew = 4, kMany = kFew * kFew;
  const unsigned team = team_for(problem.length, kMany, problem.inner > 1 ? 1 : kBlockSize);
  const RowArrays arrays{problem.rows(), problem.length, problem.inner, problem.x,
                         problem.dy,     problem.out,    team,          std::countr_zero(team)};
  const auto launch_as = [&]<class Row>(std::type_identity<Row> /*row*/) {
    launch(backend, rows_kernel<Row, Function>, geometry_of_teams(arrays.rows / Row::kLanes, team), arrays, function);
  };
  using std::type_identity;
  const bool aligned = fits_wide(0, {problem.x, problem.dy, problem.out});
  if (problem.length > int64_t{kMany} * team) return launch_as(type_identity<TeamRow<kFew, 1, false, false>>{});
  if (aligned && problem.inner == 1 && problem.length % kFew == 0)
    return launch_as(type_identity<TeamRow<kFew, kFew, false, true>>{});
  if (problem.length > kFew) return launch_as(type_identity<TeamRow<kMany, 1, false, true>>{});
  if (aligned && problem.inner % kFew == 0) return launch_as(type_identity<TeamRow<kFew, kFew, true, true>>{});
  launch_as(type_identity<TeamRow<kFew, 1, false, true>>{});
}

}  // namespace

void CudaBackend::along_rows(const RowPass& problem) {
  const auto* norm = std::get_if<row::NormBackward>(&problem.function);
  if (norm != nullptr && norm->weight_gradient != nullptr) {
    sum_for_norm(*this, {1, problem.rows(), problem.length},
                 {problem.x, problem.dy, norm->saved, 0, norm->weight_gradient, norm->bias_gradient});
  }
  std::visit([&](const auto& function) { launch_rows(*this, problem, function); }, problem.function);
}

}  // namespace lockstep::kernels::cuda
