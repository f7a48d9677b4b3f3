#include <algorithm>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/integers.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kBlockLength = 1024;
constexpr int kMaxOperands = Iteration::kMaxOperands;

using Inputs = std::array<const float*, kMaxArity>;

/// A function's one loop, over dense fp32. A copy has none.
struct DenseLoop {
  const void* function = nullptr;
  void (*run)(const void* function, float* out, const Inputs& inputs, int length) = nullptr;
};

template <class F>
void run_dense(const void* function, float* out, const Inputs& inputs, int length) {
  vectorised([=] {
    const F f = *static_cast<const F*>(function);  // In the closure, a setting that only one branch reads stays scalar.
#pragma omp simd
    for (int i = 0; i < length; ++i) out[i] = evaluate(f, inputs, i);
  });
}

/// Cuts two axes of a nest into blocks, so that loops are long even if its innermost axis is short. If an input lies
/// the other way round from the output, the blocks are squares, which use whole cache lines of both.
class Blocks {
 public:
  explicit Blocks(const Iteration& nest) : nest_(nest), grid_(nest) {
    constexpr int64_t kSide = 32;
    if (nest_.rank == 1) nest_.sizes[nest_.rank++] = 1;
    const int64_t widest = bring_crossing_axis_in() ? std::max(kSide, kBlockLength / nest_.sizes[1]) : kBlockLength;
    size_.columns = std::min(nest_.sizes[0], widest);
    size_.rows = std::min(nest_.sizes[1], kBlockLength / size_.columns);
    grid_ = nest_;
    for (const int axis : {0, 1}) {
      const int64_t step = axis == 0 ? size_.columns : size_.rows;
      grid_.sizes[axis] = ceil_div(nest_.sizes[axis], step);
      grid_.count = grid_.count / nest_.sizes[axis] * grid_.sizes[axis];
      for (auto& strides : grid_.strides) strides[axis] *= step;
    }
  }

  int64_t count() const { return grid_.count; }
  int64_t in_task() const { return kTaskSize / (size_.rows * size_.columns); }

  /// Operands that are not dense fp32 pass through a buffer, so that each function needs only one loop.
  void map(DenseLoop loop, int64_t first, int64_t end) const {
    Buffer buffers[kMaxOperands];
    for (int64_t index = first; index < end; ++index) {
      int64_t offsets[kMaxOperands];
      grid_.locate(index, offsets);
      const BlockSize size = size_at(index);
      const auto block = [&](int k) {
        return Block{nest_.operands[k] + offsets[k], nest_.strides[k][1], nest_.strides[k][0]};
      };
      const Block out = block(0);
      if (loop.run == nullptr) {
        const bool direct = out.start.dtype == DType::kFloat32;
        copy_block(direct ? block(1) : dense(buffers[1].read(block(1), size), size), out, size);
        continue;
      }
      Inputs inputs{};
      for (int k = 1; k < nest_.operand_count; ++k) inputs[k - 1] = buffers[k].read(block(k), size);
      float* results = is_plain(out, size) ? out.start.as<float>() : buffers[0].values;
      loop.run(loop.function, results, inputs, static_cast<int>(size.rows * size.columns));
      if (!is_plain(out, size)) copy_block(dense(results, size), out, size);
    }
  }

 private:
  static bool is_plain(Block block, BlockSize size) {
    return block.start.dtype == DType::kFloat32 && block.is_dense(size);
  }
  static Block dense(float* values, BlockSize size) { return {{values}, size.columns, 1}; }

  struct Buffer {
    alignas(64) float values[kBlockLength];
    const void* source = nullptr;
    BlockSize held = {};

    /// An input that is broadcast is often here already.
    float* read(Block block, BlockSize size) {
      if (is_plain(block, size)) return block.start.as<float>();
      if (block.start.data != source || size != held) copy_block(block, dense(values, size), size);
      source = block.start.data;
      held = size;
      return values;
    }
  };

  /// If an input is dense along another axis than the innermost, makes that the second.
  bool bring_crossing_axis_in() {
    for (int k = 1; k < nest_.operand_count; ++k) {
      for (int axis = 1; axis < nest_.rank; ++axis) {
        if (nest_.strides[k][0] <= 1 || nest_.strides[k][axis] != 1) continue;
        std::swap(nest_.sizes[1], nest_.sizes[axis]);
        for (auto& strides : nest_.strides) std::swap(strides[1], strides[axis]);
        return true;
      }
    }
    return false;
  }

  BlockSize size_at(int64_t index) const {
    const auto [rest, across] = divide(index, grid_.sizes[0]);
    const int64_t down = divide(rest, grid_.sizes[1]).remainder;
    return {std::min(size_.rows, nest_.sizes[1] - down * size_.rows),
            std::min(size_.columns, nest_.sizes[0] - across * size_.columns)};
  }

  Iteration nest_, grid_;  ///< Over the elements, and over the blocks.
  BlockSize size_ = {};
};

void map_floats(DenseLoop loop, const Iteration& nest) {
  const Blocks blocks(nest);
  parallel_for(ceil_div(blocks.count(), blocks.in_task()), [&](int64_t task) {
    blocks.map(loop, task * blocks.in_task(), std::min(blocks.count(), (task + 1) * blocks.in_task()));
  });
}

template <class F>
void map_integers(const MapIntegers<F>& job) {
  const Iteration& nest = job.nest;
  parallel_for(ceil_div(nest.count, kTaskSize), [&](int64_t task) {
    const int64_t end = std::min(nest.count, (task + 1) * kTaskSize);
    for (int64_t index = task * kTaskSize; index < end;) {
      int64_t offsets[kArity<F> + 1];
      nest.locate(index, offsets);
      for (const int64_t row_end = std::min(end, round_up(index + 1, nest.sizes[0])); index < row_end; ++index) {
        job.apply(offsets);
        for (int k = 0; k <= kArity<F>; ++k) offsets[k] += nest.strides[k][0];
      }
    }
  });
}

}  // namespace

void CpuBackend::map(const Pointwise& function, const Iteration& iteration) {
  std::visit(
      [&]<class F>(const F& f) {
        if constexpr (kTakesIntegers<F>) {
          if (has_only_integers(iteration)) return map_integers(MapIntegers<F>{f, iteration});
        }
        if constexpr (std::is_same_v<F, fn::Identity>) {
          map_floats({}, iteration);
        } else {
          with_function(f, [&](auto chosen) { map_floats({&chosen, run_dense<decltype(chosen)>}, iteration); });
        }
      },
      function);
}

}  // namespace lockstep::kernels::cpu
