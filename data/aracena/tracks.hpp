#pragma once

#include <compare>

#include "lockstep/data/cache/samples.hpp"

namespace lockstep::data::aracena {

struct Region {
  /// The number of a chromosome that has only a name.
  static constexpr int64_t kNamed = -1;

  int64_t chromosome, start, end;
  /// Of such a chromosome, without "chr": "X" or "2L".
  std::string name = {};

  /// As in "chr1" or "chrX".
  std::string chromosome_name() const;
  /// As in "chr1:0-114688".
  std::string str() const;
  auto operator<=>(const Region&) const = default;
};

/// From a list like "0,3,10-12" or "all", of the `count` tracks of `source`. `flag` is for the error message.
std::vector<int64_t> choose_tracks(std::string_view list, std::string_view flag, int64_t count,
                                   std::string_view source);

/// Some of the tracks of files in the Aracena layout: signal as (bins, tracks, windows), and `regions` beside it.
class TrackFile {
 public:
  /// Opens a file, or a list of files whose windows are joined, and reads the regions.
  /// Files that are `only_inputs` need no regions, and their one array of three axes may have any name.
  TrackFile(const std::string& files, const std::string& dataset, bool only_inputs = false);

  const std::string& description() const { return description_; }
  int64_t bins() const { return bins_; }
  int64_t stored_tracks() const { return stored_tracks_; }
  int64_t windows() const { return ends_.back(); }
  /// Of each window, or empty.
  const std::vector<Region>& regions() const { return regions_; }
  const std::vector<ArrayName>& arrays() const { return arrays_; }
  /// The place in `arrays` of the one that has a window.
  size_t file_of(int64_t window) const;

  /// Chooses the tracks to read, as `choose_tracks` does.
  void select(std::string_view list, std::string_view flag, std::shared_ptr<Cache> cache);

  // These need `select`.

  const std::vector<int64_t>& tracks() const { return tracks_; }
  CachedSamples& samples() const { return *samples_; }
  /// Writes (windows, bins, tracks) to `out`. Any thread may call it.
  void read(std::span<const int64_t> wanted, float* out) const;

 private:
  std::vector<ArrayName> arrays_;
  std::string description_;
  bool is_reversed_ = false;
  int64_t bins_ = 0, stored_tracks_ = 0;
  std::vector<Region> regions_;
  /// Where each file's windows end.
  std::vector<int64_t> ends_;
  /// What `select` says, and warns of.
  std::string remark_;
  std::vector<std::string> gaps_;
  /// As they were listed, and as they are read: ascending, and each once.
  std::vector<int64_t> tracks_, distinct_tracks_;
  std::unique_ptr<CachedSamples> samples_;
};

}  // namespace lockstep::data::aracena
