#include "lockstep/kernels/cpu/blocks.hpp"

#include <cstring>
#include <utility>

#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/half.hpp"

namespace lockstep::kernels::cpu {
namespace {

template <class From, class To, class Convert>
void convert(Block from, Block to, BlockSize size, Convert each) {
  vectorised([=] {
    // A store of bytes could change what the closure holds, but not these copies.
    const int64_t columns = size.columns, in_step = from.column_stride, out_step = to.column_stride;
    const From* in = from.start.as<From>();
    To* out = to.start.as<To>();
    const auto for_each = [&](const auto& copy) {
      for (int64_t row = 0; row < size.rows; ++row) {
        const From* source = in + row * from.row_stride;
        To* target = out + row * to.row_stride;
#pragma omp simd
        for (int64_t i = 0; i < columns; ++i) copy(source, target, i);
      }
    };
    if (in_step == 0 && out_step == 1) return for_each([=](const From* a, To* b, int64_t i) { b[i] = each(*a); });
    if (in_step == 1 && out_step == 1) return for_each([=](const From* a, To* b, int64_t i) { b[i] = each(a[i]); });
    for_each([=](const From* a, To* b, int64_t i) { b[i * out_step] = each(a[i * in_step]); });
  });
}

/// With the processor's own instructions, if it has them and the rows are dense.
template <class From, class To>
bool convert_rows(Block from, Block to, BlockSize size, void (*each_row)(const From*, To*, int64_t)) {
  if (from.column_stride != 1 || to.column_stride != 1 || !has_bf16()) return false;
  for (int64_t row = 0; row < size.rows; ++row)
    each_row(from.start.as<From>() + row * from.row_stride, to.start.as<To>() + row * to.row_stride, size.columns);
  return true;
}

void widen(Block from, Block to, BlockSize size) {
  const auto as_float = [](auto x) { return static_cast<float>(x); };
  switch (from.start.dtype) {
    case DType::kFloat16:
      return convert<uint16_t, float>(from, to, size, [](uint16_t x) { return from_float16(x); });
    case DType::kBFloat16:
      if (convert_rows(from, to, size, widen_bf16)) return;
      return convert<uint16_t, float>(from, to, size, [](uint16_t x) { return from_bfloat16(x); });
    case DType::kInt32:
      return convert<int32_t, float>(from, to, size, as_float);
    case DType::kInt64:
      return convert<int64_t, float>(from, to, size, as_float);
    case DType::kUInt8:
    case DType::kBool:
      return convert<uint8_t, float>(from, to, size, as_float);
    case DType::kFloat32:
      return convert<float, float>(from, to, size, as_float);
  }
}

void narrow(Block from, Block to, BlockSize size) {
  switch (to.start.dtype) {
    case DType::kFloat16:
      return convert<float, uint16_t>(from, to, size, [](float x) { return to_float16(x); });
    case DType::kBFloat16:
      if (convert_rows(from, to, size, narrow_to_bf16)) return;
      return convert<float, uint16_t>(from, to, size, [](float x) { return to_bfloat16(x); });
    case DType::kInt32:
      return convert<float, int32_t>(from, to, size, [](float x) { return static_cast<int32_t>(x); });
    case DType::kInt64:
      return convert<float, int64_t>(from, to, size, [](float x) { return static_cast<int64_t>(x); });
    case DType::kUInt8:
      return convert<float, uint8_t>(from, to, size, [](float x) { return static_cast<int32_t>(x); });
    case DType::kBool:
      return convert<float, uint8_t>(from, to, size, [](float x) { return x != 0; });
    case DType::kFloat32:
      return widen(from, to, size);
  }
}

/// From dense columns to dense rows of fp32, in squares of four by four, each of which is turned in registers.
void transpose(Block from, Block to, BlockSize size) {
  using Four = float __attribute__((vector_size(16)));
  const auto first_halves = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto second_halves = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  for (int64_t column = 0; column < size.columns; column += 4) {
    for (int64_t row = 0; row < size.rows; row += 4) {
      const auto load = [&](int i) {
        Four line;
        std::memcpy(&line, from.start.as<float>() + (column + i) * from.column_stride + row, sizeof line);
        return line;
      };
      const auto store = [&](int i, Four line) {
        std::memcpy(to.start.as<float>() + (row + i) * to.row_stride + column, &line, sizeof line);
      };
      const Four a = first_halves(load(0), load(2)), b = first_halves(load(1), load(3));
      const Four c = second_halves(load(0), load(2)), d = second_halves(load(1), load(3));
      store(0, first_halves(a, b));
      store(1, second_halves(a, b));
      store(2, first_halves(c, d));
      store(3, second_halves(c, d));
    }
  }
}

Block moved(Block block, int64_t rows, int64_t columns) {
  block.start = block.start + (rows * block.row_stride + columns * block.column_stride);
  return block;
}

}  // namespace

void copy_block(Block from, Block to, BlockSize size) {
  constexpr int64_t kShortRow = 8;
  if (size.rows == 0 || size.columns == 0) return;
  if (from.start.dtype == to.start.dtype && from.row_stride == 1 && from.column_stride > 1 && to.column_stride == 1 &&
      size.rows >= 4 && size.columns >= 4) {
    const BlockSize whole{size.rows / 4 * 4, size.columns / 4 * 4};
    transpose(from, to, whole);
    copy_block(moved(from, 0, whole.columns), moved(to, 0, whole.columns), {whole.rows, size.columns % 4});
    return copy_block(moved(from, whole.rows, 0), moved(to, whole.rows, 0), {size.rows % 4, size.columns});
  }
  if (from.is_dense(size) && to.is_dense(size)) size = {1, size.rows * size.columns};
  if (size.columns < kShortRow && size.rows > size.columns) {
    std::swap(size.rows, size.columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  narrow(from, to, size);
}

}  // namespace lockstep::kernels::cpu
