#pragma once

#include "lockstep/engine/tensor.hpp"

namespace lockstep {

using Recomputable = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

/// Gives `part(inputs)`, but keeps only the inputs for backward, which runs `part` a second time. The gradients have
/// the same bits as without it. `part` may use parameters that it captures, and must run the same ops both times.
std::vector<Tensor> recompute(const Recomputable& part, const std::vector<Tensor>& inputs);

/// For a step of an op that must happen only once, such as a sum over the ranks. Gives `make()`, which the second run
/// of a part gets back without a call. `make` must record nothing, and its result should be small.
Tensor without_recomputing(const std::function<Tensor()>& make);

}  // namespace lockstep
