#pragma once

#include "lockstep/layers/fusable.hpp"

namespace lockstep::nn {

/// Runs its layers in turn, and names them 0, 1, 2 and so on. A run of BatchNorm, activation and dropout, in that
/// order and with any left out, becomes one fused op. In training, a leading BatchNorm folds into a Linear after it.
///
/// List the layers in braces: they draw their weights as they are made, and only braces fix the order of that.
class Sequential : public Module {
 public:
  Sequential() = default;
  template <class... Layers>
  explicit Sequential(Layers... layers) {
    (append(std::move(layers)), ...);
  }

  /// Takes a module, or a shared_ptr to one.
  template <class Layer>
  void append(Layer layer) {  // NOLINT(performance-unnecessary-value-param): a module is moved.
    schedule(add(std::to_string(size_++), std::move(layer)));
  }

  Tensor forward(const Tensor& x) override;
  bool is_static() const override;

 private:
  /// A layer, and those that run in the same pass.
  struct Run {
    Module* layer;
    std::vector<const Fusable*> stages;
  };

  void schedule(Module& layer);
  /// The output of the first two layers, if they fold into one. Otherwise undefined.
  Tensor fold_leading_norm(const Tensor& x) const;

  int size_ = 0;
  std::vector<Run> runs_;
};

}  // namespace lockstep::nn
