#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lockstep::data::genome {

/// How the bases of a bin become one value.
enum class Pooling { kSum, kMean, kMax, kMedian };
/// Basenji's tables have meant two things. docs/genomics.md has both.
enum class Convention { kCurrent, kBorzoi };

/// A bigWig file, and how its values become targets.
struct Track {
  /// What follows the pooling.
  enum class Squash { kNone, kRoot, kThreeQuarters, kPeak };

  std::string name;
  std::filesystem::path file;
  /// The place, in their list, of the track that this one becomes under a reverse complement.
  size_t partner = 0;
  Pooling pooling = Pooling::kSum;
  Squash squash = Squash::kNone;
  double scale = 1;
  std::optional<double> clip_soft = {}, clip = {};
  Convention convention = Convention::kCurrent;

  /// What each base is multiplied by, before the pooling.
  double scale_of_bases() const { return convention == Convention::kCurrent ? scale : 1; }
  /// Does the rest, to values that have been pooled.
  void transform(std::span<float> values) const;
  /// All that decides its values, but for the file.
  std::string recipe() const;
};

struct TrackOptions {
  /// Unless a table says otherwise, tracks have this pooling, and if they are `stranded`, each two are partners.
  Pooling pooling = Pooling::kSum;
  bool stranded = false;
  Convention convention = Convention::kCurrent;
};

/// Whether a list of files is of bigWig files or is a table, by the first one's name.
bool lists_tracks(const std::string& files);
/// From a list of bigWig files, which give the tracks their names, or from one table like Basenji's targets.txt.
std::vector<Track> list_tracks(const std::string& files, const TrackOptions& options);
/// A warning if the names suggest that tracks are of one strand, but they have no partners.
std::string unpaired_strands(std::span<const Track> tracks);

}  // namespace lockstep::data::genome
