#pragma once

#include "lockstep/data/genome/regions.hpp"
#include "lockstep/train/metrics/tracks.hpp"
#include "lockstep/train/report/picture.hpp"

namespace lockstep::report {

struct TrackView {
  AsTracks values;
  /// Of all the tracks. If there are none, tracks go by their numbers.
  std::vector<std::string> names = {};
  /// The window to show is the first that has this base. Otherwise it is whichever of the first few has most signal.
  std::optional<data::genome::Region> position = {};
  /// What the time between two validations is called.
  std::string round = "epoch";
};

/// The first few tracks of one window, as observed, as predicted now and as predicted earlier in this job; and the mean
/// loss along all windows. A window whose description starts as "chr1:0-512" does is drawn in those coordinates.
Picture track_picture(TrackView view);

}  // namespace lockstep::report
