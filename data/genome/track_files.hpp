#pragma once

#include "lockstep/data/genome/regions.hpp"

namespace lockstep::data::genome {

/// Turns the bins of windows into a bigWig file for each track. Where windows overlap, a base gets their mean.
/// The bins wait in a scratch file, so memory and open files do not grow with the windows or the tracks.
class TrackFiles {
 public:
  /// One track goes to `file`, and several to names like predicted.plus.bw. Throws if one of them exists already.
  /// `genome` must outlive it.
  TrackFiles(const std::filesystem::path& file, std::span<const std::string> tracks, const Chromosomes& genome);

  /// `values` are (tracks, bins), from the region's start. Those that are not finite are passed over.
  void add(const Region& region, std::span<const float> values);
  /// Gives the files' names.
  std::vector<std::string> finish();

 private:
  struct Stored {
    const Chromosome* chromosome;
    int64_t start, end, offset;
  };

  void write(size_t track) const;

  std::vector<std::string> files_;
  const Chromosomes& genome_;
  NamelessFile scratch_;
  std::vector<Stored> windows_;
  int64_t bins_ = 0;
};

}  // namespace lockstep::data::genome
