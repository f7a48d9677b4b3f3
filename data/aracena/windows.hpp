#pragma once

#include "lockstep/data/aracena/sides.hpp"

namespace lockstep::data::aracena {

/// All that the data sets of one run share.
struct Files {
  explicit Files(const Options& options);

  /// The reference's, and then the targets' if there are any.
  std::vector<const Side*> sides() const;

  std::shared_ptr<Cache> cache;
  std::shared_ptr<genome::TileCache> tiles;
  /// Empty unless there are several.
  std::vector<std::string> individuals;
  Side reference;
  std::optional<Side> targets;
  /// Those of the bigWig files.
  genome::Chromosomes chromosomes;
  /// Set by `list_windows`.
  int64_t bins = 0;
  std::atomic<bool> met_negative_target = false;
};

/// All samples, for training or not, each with its split. It also warns of what looks wrong with them.
std::vector<Window> list_windows(Files& files, const Options& options);

}  // namespace lockstep::data::aracena
