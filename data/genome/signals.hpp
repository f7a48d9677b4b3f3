#pragma once

#include "lockstep/data/genome/bigwig.hpp"
#include "lockstep/data/genome/regions.hpp"
#include "lockstep/data/genome/tile_cache.hpp"
#include "lockstep/data/genome/track.hpp"

namespace lockstep::data::genome {

/// The values of tracks, in bins, through a cache. Any thread may use it.
class Signals {
 public:
  Signals(std::vector<Track> tracks, std::shared_ptr<TileCache> tiles);

  const std::vector<Track>& tracks() const { return tracks_; }
  /// Adds those that `all` lacks and any of the files has.
  void add_chromosomes(Chromosomes& all) const;
  /// Throws if a file has none of the regions' chromosomes, or gives one another length than `genome` does. Warns if it
  /// lacks some.
  void require_fit(std::span<const Region> regions, const Chromosomes& genome, Cache& cache) const;
  /// Throws if a file says that it has values which make targets below zero, or may make them over `most`.
  void require_within(double most, int64_t bin_size) const;
  /// It changes with the files' values, and with what is made of them.
  uint64_t checksum() const;

  /// Divides a region into as many bins as `out` has, from its start. Bases that the file has no entry for are 0.
  void read(size_t track, const Region& region, std::span<float> out) const;

 private:
  struct File {
    std::unique_ptr<BigWig> bigwig;
    /// The bases that are read at a time.
    int64_t tile;
  };

  /// Adds each base, times `factor`, to its bin.
  void add_up(const File& file, const Region& region, double factor, std::span<float> bins) const;

  std::vector<Track> tracks_;
  std::vector<File> files_;
  std::shared_ptr<TileCache> tiles_;
};

}  // namespace lockstep::data::genome
