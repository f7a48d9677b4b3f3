#pragma once

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/points/inventory.hpp"
#include "lockstep/data/points/sampling.hpp"

namespace lockstep::data::points {

struct Options {
  /// In a sample.
  int64_t points = 5120;
  /// If given, each batch has the tensors of its Octree as its structure.
  std::optional<int> octree_depth;
  /// Threads that read, sample and build.
  int64_t workers = 1;
  /// For the points of plots that have been read once.
  int64_t cache_bytes = 0;
  Augmentation augmentation;
};

/// Plots as samples of (3, points), with their biomass as the target. For training, each read draws points at random
/// and augments them. Otherwise it takes the farthest points.
std::shared_ptr<Dataset> open(std::vector<Plot> plots, bool for_training, const Options& options);

}  // namespace lockstep::data::points
