#pragma once

#include "lockstep/engine/ops/fused.hpp"
#include "lockstep/layers/linear.hpp"

// BatchNorm, activations and dropout: the layers that are stages of the fused op.
namespace lockstep::nn {

class Fusable : public Module {
 public:
  /// In the order that the op applies them.
  enum class Stage { kNorm, kActivation, kDropout };

  virtual Stage stage() const = 0;
  /// Adds this layer's part.
  virtual void configure(FusedOptions& options) const = 0;

  /// This layer, followed in the same pass by whatever else `options` has.
  Tensor fuse(const Tensor& x, FusedOptions options) const;
  Tensor forward(const Tensor& x) final { return fuse(x, {}); }
  bool is_static() const final { return true; }
};

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
};

/// Normalises axis 1 of (batch, channels, ...). Batch statistics are each rank's own, unless `share_statistics` has
/// been called. Running statistics are averaged over the ranks, and move once a step, with the optimizer's update.
class BatchNorm : public Fusable {
 public:
  explicit BatchNorm(int64_t channels, const BatchNormOptions& options = {});
  /// With no tensors of its own: another module saves those of `statistics`, and supplies any weight and bias.
  explicit BatchNorm(std::shared_ptr<RunningStatistics> statistics);

  Stage stage() const override { return Stage::kNorm; }
  void configure(FusedOptions& options) const override { options.norm = normalization(); }
  /// This layer in its present mode, as ops take it.
  Normalization normalization() const;
  /// `next` of this layer's output, for a (rows, channels) `x`. The scale and shift go into that layer's weights, so
  /// that their gradients come from its weight's. If `x` needs none, that saves a matrix product in backward.
  Tensor fold_into(const Linear& next, const Tensor& x) const;
  void share_statistics(const std::shared_ptr<Collective>& ranks) { collective_ = ranks; }

 private:
  Normalization norm_;
  std::weak_ptr<Collective> collective_;  ///< A model may outlive its job.
};

using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

/// A BatchNorm that DataParallel always connects to its ranks.
class SyncBatchNorm : public BatchNorm {
 public:
  using BatchNorm::BatchNorm;
};

class Activation : public Fusable {
 public:
  Stage stage() const override { return Stage::kActivation; }
  void configure(FusedOptions& options) const override { options.activation = function_; }

 protected:
  explicit Activation(kernels::Activation function) : function_(function) {}

 private:
  kernels::Activation function_;
};

struct ReLU : Activation {
  ReLU() : Activation(kernels::fn::Relu{}) {}
};

struct LeakyReLU : Activation {
  explicit LeakyReLU(double negative_slope = 0.01)
      : Activation(kernels::fn::LeakyRelu{static_cast<float>(negative_slope)}) {}
};

struct Softplus : Activation {
  Softplus() : Activation(kernels::fn::Softplus{}) {}
};

/// The probability is rounded to a multiple of 1/65536.
class Dropout : public Fusable {
 public:
  explicit Dropout(double probability = 0.5);

  Stage stage() const override { return Stage::kDropout; }
  void configure(FusedOptions& options) const override;

 private:
  double probability_;
  uint32_t layer_;
};

}  // namespace lockstep::nn
