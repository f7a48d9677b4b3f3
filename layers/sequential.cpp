#include "lockstep/layers/sequential.hpp"

#include <algorithm>

namespace lockstep::nn {

void Sequential::schedule(Module& layer) {
  const auto* fusable = dynamic_cast<const Fusable*>(&layer);
  const bool continues = fusable != nullptr && !runs_.empty() && !runs_.back().stages.empty() &&
                         runs_.back().stages.back()->stage() < fusable->stage();
  if (!continues) runs_.push_back({&layer, {}});
  if (fusable != nullptr) runs_.back().stages.push_back(fusable);
}

Tensor Sequential::forward(const Tensor& x) {
  const Tensor folded = fold_leading_norm(x);
  Tensor y = folded.defined() ? folded : x;
  for (const Run& run : std::span(runs_).subspan(folded.defined() ? 2 : 0)) {
    FusedOptions later;
    for (size_t i = 1; i < run.stages.size(); ++i) run.stages[i]->configure(later);
    y = run.stages.empty() ? run.layer->forward(y) : run.stages[0]->fuse(y, later);
  }
  return y;
}

Tensor Sequential::fold_leading_norm(const Tensor& x) const {
  if (runs_.size() < 2 || runs_[0].stages.size() != 1) return {};
  const auto* norm = dynamic_cast<const BatchNorm*>(runs_[0].layer);
  Module& next = *runs_[1].layer;
  if (norm == nullptr || typeid(next) != typeid(Linear)) return {};  // A subclass may have a forward of its own.
  return norm->fold_into(static_cast<const Linear&>(next), x);
}

bool Sequential::is_static() const {
  return std::all_of(runs_.begin(), runs_.end(), [](const Run& run) { return run.layer->is_static(); });
}

}  // namespace lockstep::nn
