#pragma once

#include "lockstep/layers/module.hpp"

namespace lockstep::nn {

/// Wraps a part of a model so that its activations are not kept, but computed again in backward. That changes neither
/// the results nor the names in the `state_dict`. See `recompute`.
class Recomputed : public Module {
 public:
  template <std::derived_from<Module> M>
  explicit Recomputed(M part) : Recomputed(std::make_shared<M>(std::move(part))) {}
  explicit Recomputed(std::shared_ptr<Module> part) : part_(std::move(part)) { add("", part_); }

  Tensor forward(const Tensor& x) override;
  Tensors forward_many(const Tensors& inputs) override;
  Tensor forward_with(const Tensor& x, const std::vector<Tensor>& structure) override;
  bool is_static() const override { return part_->is_static(); }
  std::string title() const override { return part_->title(); }

 private:
  std::shared_ptr<Module> part_;
};

}  // namespace lockstep::nn
