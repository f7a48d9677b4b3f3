#pragma once

#include "lockstep/kernels/dropout.hpp"

namespace lockstep::kernels::cpu {

/// Writes the factors of elements [offset, offset + length) of a batch.
void draw_factors(const DropoutMask& mask, int64_t offset, int64_t length, float* factors);

}  // namespace lockstep::kernels::cpu
