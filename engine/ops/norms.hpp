#pragma once

#include "lockstep/engine/tensor.hpp"

// The norms that take each sample by itself. `weight` and `bias` may be undefined. BatchNorm is in fused.hpp.
namespace lockstep {

/// Over the last axes, whose shape is `normalized`, as is that of the weight and the bias.
Tensor layer_norm(const Tensor& x, const Shape& normalized, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
/// For a result that only products read. A GPU writes it in the type to which they would round it.
Tensor layer_norm_for_products(const Tensor& x, const Shape& normalized, const Tensor& weight, const Tensor& bias,
                               double eps);
/// As layer_norm, but it only divides by the root mean square. The default `eps` is float32's, as in PyTorch.
Tensor rms_norm(const Tensor& x, const Shape& normalized, const Tensor& weight = {}, double eps = 0x1p-23);

/// Over each group of channels of (batch, channels, ...), with a weight and a bias for each channel.
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
/// Each channel is a group.
Tensor instance_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// As torch.linalg.vector_norm, over `axes` or else everything. `order` may be infinite. The result is float32.
Tensor vector_norm(const Tensor& x, double order = 2, const Dims& axes = {}, bool keep_dims = false);

}  // namespace lockstep
