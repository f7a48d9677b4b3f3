#pragma once

#include "lockstep/kernels/portable.hpp"

// Copies small two-dimensional blocks between any type and fp32, with any strides.
namespace lockstep::kernels::cpu {

struct BlockSize {
  int64_t rows, columns;
  bool operator==(const BlockSize&) const = default;
};

/// Where a block lies.
struct Block {
  Elements start;
  int64_t row_stride, column_stride;

  bool is_dense(BlockSize size) const { return column_stride == 1 && (size.rows == 1 || row_stride == size.columns); }
};

/// One of the two is fp32.
void copy_block(Block from, Block to, BlockSize size);

}  // namespace lockstep::kernels::cpu
