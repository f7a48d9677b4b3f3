#pragma once

#include "lockstep/layers/module.hpp"

// The norms that take each sample by itself, and so need nothing from other ranks.
namespace lockstep::nn {

/// Perhaps a weight of ones, and a bias of zeros.
class SampleNorm : public Module {
 public:
  bool is_static() const override { return true; }

 protected:
  SampleNorm(const Shape& shape, double eps, bool has_weight, bool has_bias);

  Shape shape_;
  double eps_;
  Tensor weight_, bias_;
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

class LayerNorm : public SampleNorm {
 public:
  explicit LayerNorm(int64_t size, const LayerNormOptions& options = {}) : LayerNorm(Shape{size}, options) {}
  LayerNorm(std::initializer_list<int64_t> normalized, const LayerNormOptions& options = {})
      : LayerNorm(Shape(normalized), options) {}
  explicit LayerNorm(const Shape& normalized, const LayerNormOptions& options = {})
      : SampleNorm(normalized, options.eps, options.elementwise_affine, options.elementwise_affine && options.bias) {}
  Tensor forward(const Tensor& x) override;
};

struct RMSNormOptions {
  double eps = 0x1p-23;
  bool elementwise_affine = true;
};

class RMSNorm : public SampleNorm {
 public:
  explicit RMSNorm(int64_t size, const RMSNormOptions& options = {}) : RMSNorm(Shape{size}, options) {}
  RMSNorm(std::initializer_list<int64_t> normalized, const RMSNormOptions& options = {})
      : RMSNorm(Shape(normalized), options) {}
  explicit RMSNorm(const Shape& normalized, const RMSNormOptions& options = {})
      : SampleNorm(normalized, options.eps, options.elementwise_affine, false) {}
  Tensor forward(const Tensor& x) override;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

class GroupNorm : public SampleNorm {
 public:
  GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options = {});
  Tensor forward(const Tensor& x) override;

 private:
  int64_t groups_;
};

struct InstanceNormOptions {
  double eps = 1e-5;
  bool affine = false;
};

/// It keeps no running statistics.
class InstanceNorm : public SampleNorm {
 public:
  explicit InstanceNorm(int64_t channels, const InstanceNormOptions& options = {})
      : SampleNorm({channels}, options.eps, options.affine, options.affine) {}
  Tensor forward(const Tensor& x) override;
};

using InstanceNorm1d = InstanceNorm;
using InstanceNorm2d = InstanceNorm;
using InstanceNorm3d = InstanceNorm;

}  // namespace lockstep::nn
