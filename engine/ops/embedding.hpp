#pragma once

#include <optional>

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

/// The rows of weight (count, size) that `indices` name, as (indices' shape..., size). The row at `padding_index` gets
/// no gradient. An index that is no row is an error on the CPU, and gives NaN on a GPU.
Tensor embedding(const Tensor& weight, const Tensor& indices, std::optional<int64_t> padding_index = {});

}  // namespace lockstep
