#include <vector>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/row_lanes.hpp"
#include "lockstep/kernels/cpu/tiling.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kTileRows = TiledRows::kLanes;

/// Copies rows between one of the problem's arrays and a tile.
template <bool ToTile>
void copy_rows(const RowPass& problem, int64_t first, int64_t count, float* array, float* tile) {
  const int64_t length = problem.length, inner = problem.inner;
  const auto copy = [=](int64_t in_array, int64_t in_tile) {
    ToTile ? tile[in_tile] = array[in_array] : array[in_array] = tile[in_tile];
  };
  const auto transpose = [=](auto row_length) {  // A constant length makes it a few shuffles.
#pragma omp simd
    for (int64_t lane = 0; lane < count; ++lane) {
      for (int64_t i = 0; i < row_length; ++i) copy((first + lane) * row_length + i, i * kTileRows + lane);
    }
  };
  vectorised([=] {
    if (inner == 1 && length == 2) return transpose(std::integral_constant<int, 2>());
    if (inner == 1 && length == 3) return transpose(std::integral_constant<int, 3>());
    if (inner == 1 && length == 4) return transpose(std::integral_constant<int, 4>());
    if (inner == 1) return transpose(length);
    for (int64_t done = 0; done < count;) {
      const auto [outer, column] = divide(first + done, inner);
      const int64_t run = std::min(count - done, inner - column), start = outer * length * inner + column;
      for (int64_t i = 0; i < length; ++i) {
#pragma omp simd
        for (int64_t lane = 0; lane < run; ++lane) copy(start + i * inner + lane, i * kTileRows + done + lane);
      }
      done += run;
    }
  });
}

template <class Rows>
void call_function(const RowFunction& function, const Rows& rows) {
  std::visit([&](const auto& each) { vectorised([&] { std::decay_t<decltype(each)>{each}(Rows{rows}); }); }, function);
}

/// Calls the problem's function on rows [first, end), a few at a time, and then `after(first, count)` on those few.
template <class After>
void run_task(const RowPass& problem, int64_t first, int64_t end, const After& after) {
  const int64_t length = problem.length;
  if (problem.inner == 1 && length >= LongRows::kVector) {
    constexpr int64_t kElementsAtOnce = 2048;  // Of each array, within the L1 cache.
    const int64_t step = std::clamp<int64_t>(kElementsAtOnce / length, 1, LongRows::kLanes);
    for (; first < end; first += step) {
      const int64_t count = std::min(step, end - first);
      const auto at = [&](Elements array) { return array ? array.as<float>() + first * length : nullptr; };
      call_function(problem.function, LongRows{{first, count, length, at(problem.x), at(problem.dy), at(problem.out)}});
      after(first, count);
    }
    return;
  }
  const Lanes x(length * kTileRows, 0), dy(problem.dy ? length * kTileRows : 0, 0);
  for (; first < end; first += kTileRows) {
    const int64_t count = std::min(kTileRows, end - first);
    copy_rows<true>(problem, first, count, problem.x.as<float>(), x.data());
    if (problem.dy) copy_rows<true>(problem, first, count, problem.dy.as<float>(), dy.data());
    call_function(problem.function, TiledRows{{first, count, length, x.data(), dy.data(), x.data()}});
    if (problem.out) copy_rows<false>(problem, first, count, problem.out.as<float>(), x.data());
    after(first, count);
  }
}

/// Adds some rows' terms of the weight's and the bias's gradients to `sums`, which is (2, length).
void add_terms(const RowPass& problem, Standardisation saved, int64_t first, int64_t count, float* sums) {
  vectorised([=, length = problem.length, xs = problem.x.as<float>(), dys = problem.dy.as<float>()] {
    for (int64_t row = first; row < first + count; ++row) {
      const float *x = xs + row * length, *dy = dys + row * length;
      const float mean = saved.mean[row], scale = saved.inverse_std[row];
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) {
        sums[i] += dy[i] * ((x[i] - mean) * scale);
        sums[length + i] += dy[i];
      }
    }
  });
}

}  // namespace

void CpuBackend::along_rows(const RowPass& problem) {
  const int64_t rows = problem.rows(), length = problem.length;
  const auto* norm = std::get_if<row::NormBackward>(&problem.function);
  const bool sums = norm != nullptr && norm->weight_gradient != nullptr;
  const bool fills_tiles = sums || problem.inner > 1;  // A task's sums must be small beside its rows.
  const int64_t rows_in_task = round_up(ceil_div(kTaskSize, length), fills_tiles ? kTileRows : 1);
  const int64_t tasks = ceil_div(rows, rows_in_task);
  const Buffer buffer = allocator().allocate(sums ? tasks * 2 * length * int64_t{sizeof(float)} : 0);
  auto* partials = reinterpret_cast<float*>(buffer.get());
  parallel_for(tasks, [&](int64_t task) {
    if (sums) std::fill_n(partials + task * 2 * length, 2 * length, 0.F);
    run_task(problem, task * rows_in_task, std::min(rows, (task + 1) * rows_in_task), [&](int64_t row, int64_t count) {
      if (sums) add_terms(problem, norm->saved, row, count, partials + task * 2 * length);
    });
  });
  if (!sums) return;
  Tiling::fold_rows<fn::Sum>(partials, tasks, 2 * length);
  std::copy_n(partials, length, norm->weight_gradient);
  std::copy_n(partials + length, length, norm->bias_gradient);
}

}  // namespace lockstep::kernels::cpu
