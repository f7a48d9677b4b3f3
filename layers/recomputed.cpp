#include "lockstep/layers/recomputed.hpp"

#include "lockstep/engine/recompute.hpp"

namespace lockstep::nn {
namespace {

/// Whether each module inside `part` is training, parents first.
std::vector<bool> modes_of(Module& part) {
  std::vector<bool> modes;
  part.for_each_module([&](const Module& module) { modes.push_back(module.is_training()); });
  return modes;
}

void set_modes(Module& part, const std::vector<bool>& modes) {
  size_t next = 0;
  part.for_each_module([&](Module& module) {
    if (const bool training = modes[next++]; module.is_training() != training) module.train(training);
  });
}

/// The second call finds the part training or evaluating as the first did.
Tensors recomputed(const std::shared_ptr<Module>& part, const std::function<Tensors(Module&)>& call) {
  const auto names = std::make_shared<std::vector<std::string>>();
  const auto run = [part, call, names, then = modes_of(*part)](const std::vector<Tensor>& /*inputs*/) {
    const std::vector<bool> now = modes_of(*part);
    set_modes(*part, then);
    const Tensors outputs = call(*part);
    set_modes(*part, now);
    for (size_t i = names->size(); i < outputs.size(); ++i) names->push_back(outputs.name(i));
    return std::vector(outputs.begin(), outputs.end());
  };
  Tensors named;
  for (const Tensor& output : recompute(run, {})) named.add({(*names)[named.size()], output});
  return named;
}

}  // namespace

Tensor Recomputed::forward(const Tensor& x) {
  return recomputed(part_, [x](Module& part) { return Tensors{part.forward(x)}; })[0];
}

Tensors Recomputed::forward_many(const Tensors& inputs) {
  return recomputed(part_, [inputs](Module& part) { return part.forward_many(inputs); });
}

Tensor Recomputed::forward_with(const Tensor& x, const std::vector<Tensor>& structure) {
  return recomputed(part_, [x, structure](Module& part) { return Tensors{part.forward_with(x, structure)}; })[0];
}

}  // namespace lockstep::nn
