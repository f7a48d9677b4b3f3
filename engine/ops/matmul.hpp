#pragma once

#include "lockstep/engine/normalization.hpp"

namespace lockstep {

/// As torch.matmul: the last two axes are matrices, the others broadcast, and a 1-D argument is a vector.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x (..., in) times the transpose of weight (out, in), plus bias (out) if that is defined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// linear(norm(input), weight, bias). If the input needs no gradient, the weight and bias of the norm are folded into
/// the others, which spares backward a product as large as forward's, and the input is written once.
Tensor normalized_linear(const Tensor& input, const Normalization& norm, const Tensor& weight, const Tensor& bias = {});

}  // namespace lockstep
