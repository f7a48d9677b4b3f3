#pragma once

#include <string_view>

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

/// As torch.einsum, as in "bhid,bhjd->bhij". It multiplies the operands from left to right.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace lockstep
