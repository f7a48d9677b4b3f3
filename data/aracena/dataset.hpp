#pragma once

#include "lockstep/data/cache/cache.hpp"
#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/genome/regions.hpp"

// Epigenome tracks in the layout of Aracena et al.'s data, or in bigWig files: see docs/apps.md.
namespace lockstep::data::aracena {

struct Options {
  /// This and `targets` may be lists of files.
  std::string reference;
  /// If it is empty, samples have no target, and the reference needs no regions.
  std::string targets;
  /// Without a table, windows are paired by their regions.
  /// A list of individuals pairs each with one file of `targets`, or with an equal share of its bigWig files.
  std::string mapping, individual;
  std::string val_mapping;
  double val_fraction = 0;
  /// Like "0,3,10-12" or "all". If empty, the input is track 4766, or 0 if there are fewer.
  std::string input_tracks;
  std::string target_tracks = "0";
  /// Multiplies inputs and targets.
  double scale = 1;
  /// If it is null, the files get one of their own.
  std::shared_ptr<Cache> cache;
  uint64_t seed = 0;
  /// Is told of the first negative target that this process reads, on the thread that reads it.
  std::function<void(const std::string& line)> on_negative_target = {};
  std::vector<std::string> val_chromosomes = {}, test_chromosomes = {};

  // For bigWig files, whose bins are means.

  /// A BED file of the windows. Beside an HDF5 file it is not needed.
  std::string regions = {};
  int64_t bin_size = 128;
  /// Centres so many bases on each region. Otherwise they must be equally long.
  std::optional<int64_t> window_size = {};
  /// Whether a longer region then gets as many windows as cover it.
  bool covers_regions = false;
  /// Whether the BED file's fourth column holds windows out.
  bool heeds_splits = true;
};

/// Inputs are (input tracks, bins) and targets (target tracks, bins). With several individuals, a second target says
/// whose each window is.
struct Splits {
  std::shared_ptr<Dataset> train;
  std::shared_ptr<Dataset> validation;  ///< May be null.
  std::vector<int64_t> target_tracks, input_tracks;
  std::shared_ptr<Dataset> test = {};  ///< May be null.
  /// Each is empty if the files have no names, or there is only one individual.
  std::vector<std::string> track_names = {}, individuals = {};
  /// Of all the windows. Those of one split are in that data set's order.
  std::vector<genome::Region> regions = {};
  /// Those of the bigWig files.
  genome::Chromosomes chromosomes{};
};

Splits open(const Options& options);

}  // namespace lockstep::data::aracena
