#pragma once

#include "lockstep/kernels/dropout.hpp"

namespace lockstep::kernels::cpu {

/// For elements [offset, offset + length) of a batch, writes one if it is kept, and otherwise zero.
void draw_kept(const DropoutMask& mask, int64_t offset, int64_t length, uint8_t* kept);

}  // namespace lockstep::kernels::cpu
