#pragma once

#include "lockstep/data/aracena/dataset.hpp"
#include "lockstep/data/aracena/pairing.hpp"
#include "lockstep/data/genome/signals.hpp"

namespace lockstep::data::aracena {

/// One sample.
struct Window {
  /// Its chromosome is empty if the files have no regions.
  genome::Region region;
  /// Its place in the files that are HDF5.
  Pair rows{};
  int32_t individual = 0;
};

struct Caches {
  std::shared_ptr<Cache> arrays;
  std::shared_ptr<genome::TileCache> tiles;
};

/// The chosen tracks of the reference, or of the targets. They are in `file`, or else in the bigWig files of `signals`.
struct Side {
  static Side reference(const Options& options, const Caches& caches);
  /// A list of bigWig files is divided evenly among so many individuals.
  static Side targets(const Options& options, int64_t individuals, const Caches& caches);

  /// Writes (windows, bins, tracks) to `out`.
  void read(std::span<const Window> windows, int64_t bins, WorkerPool& workers, float* out) const;

  int64_t Pair::*row;
  std::string description = {};
  std::optional<TrackFile> file = {};
  std::optional<genome::Signals> signals = {};
  std::vector<int64_t> tracks = {};
  /// Empty if the files have none.
  std::vector<std::string> names = {};
};

}  // namespace lockstep::data::aracena
