#pragma once

#include "lockstep/data/genome/regions.hpp"

namespace lockstep::data::genome {

/// Which regions are not for training, besides those whose `split` says so already.
struct Holdout {
  /// Each list, unless it is empty, makes its part of exactly those chromosomes.
  std::vector<std::string> val_chromosomes, test_chromosomes;
  /// A random part of what is left for training.
  double val_fraction = 0;
  uint64_t seed = 0;
};

/// Sets each region's `split`. Throws if that leaves none for training.
void hold_out(std::span<Region> regions, const Holdout& holdout, Cache& cache);

/// A warning if regions for validation or the test overlap those for training, once these are moved by up to `shift`.
std::string overlaps(std::span<const Region> regions, Split held, int64_t shift = 0);

}  // namespace lockstep::data::genome
