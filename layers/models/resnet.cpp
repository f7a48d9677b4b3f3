#include "lockstep/layers/models/resnet.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::models {
namespace {

constexpr kernels::fn::Relu kRelu;

/// With He's weights, for the fan out.
nn::Conv2d make_convolution(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  nn::Conv2d layer(inputs, outputs, kernel, {.stride = stride, .padding = kernel / 2, .bias = false});
  const double deviation = std::sqrt(2 / static_cast<double>(outputs * kernel * kernel));
  layer.weight().copy_from(random_normal(layer.weight().shape(), deviation));
  return layer;
}

class Block : public nn::Module {
 public:
  Block(int64_t inputs, int64_t width, int64_t stride, bool bottleneck) {
    if (bottleneck) {
      add_layer(inputs, width, 1, 1);
      add_layer(width, width, 3, stride);
      add_layer(width, 4 * width, 1, 1);
    } else {
      add_layer(inputs, width, 3, stride);
      add_layer(width, width, 3, 1);
    }
    if (stride == 1 && inputs == outputs()) return;
    const auto convolution = std::make_shared<nn::Conv2d>(make_convolution(inputs, outputs(), 1, stride));
    const auto norm = std::make_shared<nn::BatchNorm2d>(outputs());
    add("downsample", nn::Sequential{convolution, norm});
    shortcut_ = {convolution.get(), norm.get()};
  }

  int64_t outputs() const { return layers_.back().convolution->weight().size(0); }

  Tensor forward(const Tensor& x) override {
    Tensor y = x;
    for (const Layer& layer : std::span(layers_).first(layers_.size() - 1)) {
      y = layer.norm->fuse((*layer.convolution)(y), {.activation = kRelu});
    }
    y = (*layers_.back().convolution)(y);
    FusedOptions options{.residual = x, .activation = kRelu};
    if (shortcut_) {
      options.residual = (*shortcut_->convolution)(x);
      options.residual_norm = shortcut_->norm->normalization();
    }
    return layers_.back().norm->fuse(y, options);
  }

 private:
  struct Layer {
    nn::Conv2d* convolution;
    nn::BatchNorm2d* norm;
  };

  void add_layer(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
    const std::string number = std::to_string(layers_.size() + 1);
    layers_.push_back({&add("conv" + number, make_convolution(inputs, outputs, kernel, stride)),
                       &add("bn" + number, nn::BatchNorm2d(outputs))});
  }

  std::vector<Layer> layers_;
  std::optional<Layer> shortcut_;
};

}  // namespace

ResNet::Plan ResNet::Plan::of_depth(int depth) {
  if (depth == 18) return {{2, 2, 2, 2}};
  if (depth == 34 || depth == 50) return {{3, 4, 6, 3}, depth == 50};
  if (depth == 101) return {{3, 4, 23, 3}, true};
  if (depth == 152) return {{3, 8, 36, 3}, true};
  if (depth == 20 || depth == 56) return {std::vector(3, (depth - 2) / 6), false, 16, true};
  fail("there is no ResNet of depth {}; the depths are 18, 34, 50, 101, 152, 20 and 56", depth);
}

ResNet::ResNet(const Plan& plan, int64_t classes, int64_t channels)
    : depth_(2 + (plan.bottleneck ? 3 : 2) * std::accumulate(plan.blocks.begin(), plan.blocks.end(), 0)),
      pools_stem_(!plan.small_images),
      stem_(add("conv1", make_convolution(channels, plan.width, plan.small_images ? 3 : 7, plan.small_images ? 1 : 2))),
      stem_norm_(add("bn1", nn::BatchNorm2d(plan.width))) {
  int64_t features = plan.width;
  for (size_t stage = 0; stage < plan.blocks.size(); ++stage) {
    stages_.push_back(&add("layer" + std::to_string(stage + 1), nn::Sequential()));
    for (int i = 0; i < plan.blocks[stage]; ++i) {
      Block block(features, plan.width << stage, stage > 0 && i == 0 ? 2 : 1, plan.bottleneck);
      features = block.outputs();
      stages_.back()->append(std::move(block));
    }
  }
  head_ = &add("fc", nn::Linear(features, classes));
}

Tensor ResNet::forward(const Tensor& x) {
  const FusedOptions stem{.norm = stem_norm_.normalization(), .activation = kRelu};
  Tensor y = pools_stem_ ? fused_max_pool(stem_(x), stem, 3, {.stride = 2, .padding = 1}) : fused(stem_(x), stem);
  for (nn::Sequential* stage : stages_) y = (*stage)(y);
  return (*head_)(mean(y, {2, 3}));
}

}  // namespace lockstep::models
