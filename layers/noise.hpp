#pragma once

#include "lockstep/engine/ops/noise.hpp"
#include "lockstep/layers/module.hpp"

// Layers that drop whole channels or samples in training, and do nothing in evaluation.
namespace lockstep::nn {

class Dropping : public Module {
 public:
  bool is_static() const override { return true; }

 protected:
  explicit Dropping(double probability);

  double probability() const { return is_training() ? probability_ : 0; }
  uint32_t layer() const { return layer_; }

 private:
  double probability_;
  uint32_t layer_;
};

/// Takes (batch, channels, ...), with any number of further axes.
class ChannelDropout : public Dropping {
 public:
  explicit ChannelDropout(double probability = 0.5) : Dropping(probability) {}
  Tensor forward(const Tensor& x) override { return channel_dropout(x, probability(), layer()); }
};

using Dropout1d = ChannelDropout;
using Dropout2d = ChannelDropout;
using Dropout3d = ChannelDropout;

/// As torchvision's. It goes at the end of a residual branch.
class StochasticDepth : public Dropping {
 public:
  /// `mode` is "row" to draw for each sample, or "batch" to draw once for the global batch.
  explicit StochasticDepth(double probability, std::string_view mode = "row");
  Tensor forward(const Tensor& x) override { return stochastic_depth(x, probability(), layer(), by_sample_); }

 private:
  bool by_sample_;
};

}  // namespace lockstep::nn
