#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/row_lanes.hpp"
#include "lockstep/kernels/cpu/widening.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kTileRows = TiledRows::kLanes;

/// How many elements of an array are worked on at once, within the L1 cache.
constexpr int64_t kAtOnce = 1024;

/// Copies rows between one of the problem's arrays and a (length, kTileRows) tile.
template <bool ToTile>
[[gnu::noinline]] void copy_rows(const RowPass& problem, int64_t first, int64_t count, float* array, float* tile) {
  const int64_t length = problem.length, inner = problem.inner;
  if (inner > 1) {
    for (int64_t done = 0; done < count;) {
      const auto [outer, column] = divide(first + done, inner);
      const int64_t run = std::min(count - done, inner - column);
      const Block in_array{{array + outer * length * inner + column}, inner, 1}, in_tile{{tile + done}, kTileRows, 1};
      copy_block(ToTile ? in_array : in_tile, ToTile ? in_tile : in_array, {length, run});
      done += run;
    }
    return;
  }
  float* own = array + first * length;
  for (int64_t i = 0; i < count * length; i += kLine) prefetch_line(own + 2 * kAtOnce + i);
  const auto shuffle = [=]<int Length>(std::integral_constant<int, Length>) {
    vectorised([=] {
#pragma omp simd
      for (int64_t lane = 0; lane < count; ++lane) {
        for (int64_t i = 0; i < Length; ++i) {
          float &in_array = own[lane * Length + i], &in_tile = tile[i * kTileRows + lane];
          ToTile ? in_tile = in_array : in_array = in_tile;
        }
      }
    });
  };
  if (length == 2) return shuffle(std::integral_constant<int, 2>());
  if (length == 3) return shuffle(std::integral_constant<int, 3>());
  if (length == 4) return shuffle(std::integral_constant<int, 4>());
  if (ToTile) return copy_block({{own}, 1, length}, {{tile}, kTileRows, 1}, {length, count});
  copy_block({{tile}, 1, kTileRows}, {{own}, length, 1}, {count, length});
}

/// Adds some rows' terms of the weight's and the bias's gradients to `sums`, which is (2, length).
void add_terms(const RowPass& problem, Standardisation saved, int64_t first, int64_t count, float* sums) {
  const int64_t length = problem.length;
  for (int64_t row = first; row < first + count; ++row) {
    const float *x = problem.x.as<float>() + row * length, *dy = problem.dy.as<float>() + row * length;
    const float mean = saved.mean[row], scale = saved.inverse_std[row];
#pragma omp simd
    for (int64_t i = 0; i < length; ++i) {
      sums[i] += dy[i] * ((x[i] - mean) * scale);
      sums[length + i] += dy[i];
    }
  }
}

/// Calls a function on rows [begin, end), a few at a time. `sums` may be null.
template <class Function>
void run_task(const RowPass& problem, Function function, int64_t begin, int64_t end, float* sums) {
  const int64_t length = problem.length, inner = problem.inner;
  float* x = problem.x.as<float>();
  float *dy = problem.dy ? problem.dy.as<float>() : x, *out = problem.out ? problem.out.as<float>() : x;
  const auto finish = [&](int64_t first, int64_t count) {
    if constexpr (std::is_same_v<Function, row::NormBackward>) {
      if (sums != nullptr) add_terms(problem, function.saved, first, count, sums);
    }
  };
  if (inner == 1 && length >= LongRows::kVector) {
    const int64_t step = std::clamp<int64_t>(kAtOnce / length, 1, LongRows::kLanes);
    for (int64_t first = begin; first < end; first += step) {
      const int64_t count = std::min(step, end - first), start = first * length;
      function(LongRows{{first, count, length, x + start, dy + start, out + start, count * length}});
      finish(first, count);
    }
    return;
  }
  const Lanes x_tile(length * kTileRows, 0), dy_tile(length * kTileRows, 0);
  const int64_t ahead = inner >= kAtOnce ? kTileRows : round_up(kAtOnce, length * inner);
  for (int64_t first = begin; first < end; first += kTileRows) {
    const auto [outer, column] = divide(first, inner);
    const int64_t count = std::min(kTileRows, end - first), start = outer * length * inner + column;
    const bool copies = column + kTileRows > inner;
    if (copies) copy_rows<true>(problem, first, count, x, x_tile.data());
    if (copies && problem.dy) copy_rows<true>(problem, first, count, dy, dy_tile.data());
    const auto at = [=](float* array, const Lanes& tile) { return copies ? tile.data() : array + start; };
    function(TiledRows{{first, count, length, at(x, x_tile), at(dy, dy_tile), at(out, x_tile), copies ? 0 : ahead},
                       copies ? kTileRows : inner});
    if (copies && problem.out) copy_rows<false>(problem, first, count, out, x_tile.data());
    finish(first, count);
  }
}

}  // namespace

void CpuBackend::along_rows(const RowPass& given) {
  const int64_t rows = given.rows(), length = given.length;
  Whole32 wide(allocator_);
  RowPass problem = given;
  problem.x = wide.input(given.x, rows * length);
  problem.dy = wide.input(given.dy, rows * length);
  problem.out = wide.output(given.out, rows * length);
  const auto* norm = std::get_if<row::NormBackward>(&problem.function);
  const bool has_sums = norm != nullptr && norm->weight_gradient != nullptr;
  // Tiles are to be full, and a task's sums small beside its rows.
  const bool takes_many = has_sums || problem.inner > 1 || length < LongRows::kVector;
  const int64_t rows_in_task = round_up(ceil_div(kTaskSize, length), takes_many ? kTileRows : 1);
  const int64_t tasks = ceil_div(rows, rows_in_task);
  const Buffer buffer = allocator().allocate(has_sums ? tasks * 2 * length * int64_t{sizeof(float)} : 0);
  auto* partials = reinterpret_cast<float*>(buffer.get());
  const auto run_function = [&](const auto& function) {
    parallel_simd(tasks, [&](int64_t task) {
      float* sums = has_sums ? partials + task * 2 * length : nullptr;
      if (has_sums) std::fill_n(sums, 2 * length, 0.F);
      run_task(problem, function, task * rows_in_task, std::min(rows, (task + 1) * rows_in_task), sums);
    });
  };
  std::visit(run_function, problem.function);
  wide.finish();
  if (!has_sums) return;
  Tiling::fold_rows<fn::Sum>(partials, tasks, 2 * length);
  std::copy_n(partials, length, norm->weight_gradient);
  std::copy_n(partials + length, length, norm->bias_gradient);
}

}  // namespace lockstep::kernels::cpu
