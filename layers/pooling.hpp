#pragma once

#include "lockstep/engine/ops/resize.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/ops/window.hpp"
#include "lockstep/layers/module.hpp"

namespace lockstep::nn {

template <int Rank, Tensor (*Function)(const Tensor&, const PerAxis&, const PoolOptions&)>
class Pool : public Module {
 public:
  explicit Pool(PerAxis kernel, const PoolOptions& options = {}) : kernel_(kernel), options_(options) {
    kernel_.values = kernel.resolve("kernel", Rank, 1);
  }
  Tensor forward(const Tensor& x) override { return Function(x, kernel_, options_); }
  bool is_static() const override { return true; }

 private:
  PerAxis kernel_;
  PoolOptions options_;
};

using MaxPool1d = Pool<1, max_pool>;
using MaxPool2d = Pool<2, max_pool>;
using MaxPool3d = Pool<3, max_pool>;
using AvgPool1d = Pool<1, avg_pool>;
using AvgPool2d = Pool<2, avg_pool>;
using AvgPool3d = Pool<3, avg_pool>;

template <int Rank, Tensor (*Function)(const Tensor&, const PerAxis&)>
class AdaptivePool : public Module {
 public:
  explicit AdaptivePool(const PerAxis& size) : size_(PerAxis::of(size.resolve("size", Rank, 1))) {}
  Tensor forward(const Tensor& x) override { return Function(x, size_); }
  bool is_static() const override { return true; }

 private:
  PerAxis size_;
};

using AdaptiveMaxPool1d = AdaptivePool<1, adaptive_max_pool>;
using AdaptiveMaxPool2d = AdaptivePool<2, adaptive_max_pool>;
using AdaptiveMaxPool3d = AdaptivePool<3, adaptive_max_pool>;
using AdaptiveAvgPool1d = AdaptivePool<1, adaptive_avg_pool>;
using AdaptiveAvgPool2d = AdaptivePool<2, adaptive_avg_pool>;
using AdaptiveAvgPool3d = AdaptivePool<3, adaptive_avg_pool>;

/// Joins all axes but the batch, in PyTorch's order.
class Flatten : public Module {
 public:
  Tensor forward(const Tensor& x) override { return flatten(x); }
  bool is_static() const override { return true; }
};

}  // namespace lockstep::nn
