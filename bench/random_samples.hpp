#pragma once

#include <algorithm>

#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/train/cli/imported.hpp"
#include "lockstep/train/cli/supervision.hpp"

// Made-up data for a PyTorch model.
namespace lockstep::bench {

/// Floats are between 0 and 1. Whole numbers are 0 or 1, which any embedding has, or labels if their range is known.
inline Tensor random_samples(const Supervision::Target& wanted, int64_t samples) {
  const importer::Port& port = wanted.port;
  if (std::ranges::count(port.shape, importer::Port::kAnySize) > 0) {
    fail("{} has shape {}; to make up data, the model must be exported with all sizes but the batch's fixed", port.name,
         describe_shape(port.shape));
  }
  const Shape shape = Shape{samples}.joined(port.shape);
  const bool has_labels = wanted.range && wanted.range->is_whole;
  if (is_floating(port.dtype) && !has_labels) return random_uniform(shape, 0, 1);
  const Tensor whole = cast(random_uniform(shape, 0, (has_labels ? wanted.range->most : 1) + 0.999), DType::kInt32);
  return is_floating(port.dtype) ? whole : cast(whole, port.dtype);
}

}  // namespace lockstep::bench
