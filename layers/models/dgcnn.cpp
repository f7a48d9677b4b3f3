#include "lockstep/layers/models/dgcnn.hpp"

namespace lockstep::models {

Dgcnn::Dgcnn(int64_t outputs, const DgcnnOptions& options) {
  constexpr double kSlope = 0.2;
  const int64_t width = options.width, features = 16 * width;
  int64_t in = 3;
  for (const int64_t out : {width, width, 2 * width, 4 * width}) {
    const std::string name = "conv" + std::to_string(edge_layers_.size() + 1);
    edge_layers_.push_back(&add(name, nn::EdgeConv(in, out, options.k, kSlope)));
    in = out;
  }
  embedding_ = &add("conv5", nn::Sequential{nn::Conv1d(8 * width, features, 1, {.bias = false}),
                                            nn::BatchNorm1d(features), nn::LeakyReLU(kSlope)});
  dense_ = &add("dense", nn::Sequential());
  in = 2 * features;
  for (const int64_t out : {8 * width, 4 * width}) {
    dense_->append(nn::Linear(in, out));
    dense_->append(nn::BatchNorm1d(out));
    dense_->append(nn::LeakyReLU(kSlope));
    dense_->append(nn::Dropout(options.dropout));
    in = out;
  }
  dense_->append(nn::Linear(in, features));
  add_head(features, outputs);
}

Tensor Dgcnn::forward(const Tensor& x) {
  std::vector<Tensor> stages;
  stages.reserve(edge_layers_.size());
  for (nn::EdgeConv* layer : edge_layers_) stages.push_back(layer->forward(stages.empty() ? x : stages.back()));
  const Tensor points = embedding_->forward(concat(stages, 1));
  const Tensor peak = amax(points, {2}), average = mean(points, {2});
  return head(dense_->forward(concat({peak, average}, 1)));
}

}  // namespace lockstep::models
