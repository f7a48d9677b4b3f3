#pragma once

#include <functional>

#include "lockstep/train/metrics/metric.hpp"

// The metrics of tracks along a genome. docs/genomics.md defines them.
namespace lockstep {

/// A batch's tracks, each (batch, tracks, bins).
struct TrackValues {
  Tensor predicted, observed;
  /// These two may be undefined. The first is what the input alone would predict.
  Tensor input, losses;
};
using AsTracks = std::function<TrackValues(const ScoredBatch&)>;

/// For outputs that are log rates, and inputs that are tracks too. The input alone is each target's own input track if
/// there are as many of both, and otherwise the mean of the input tracks.
TrackValues rates_from_tracks(const ScoredBatch& batch);

struct TrackScoring {
  AsTracks values;
  /// What scores call the tracks. With `aliases`, each is there under both.
  std::vector<std::string> tracks, aliases = {};
  /// Whether `pearson` is over all values together. Otherwise it is the mean over the tracks.
  bool pools = false;
  /// Whether the values have `input`.
  bool has_input = false;
  /// If there are any, the values have `losses`, and the second target is an index into these.
  std::vector<std::string> individuals = {};
};

/// Pearson's correlation: of the whole, of the input alone, for each individual and for each track. `prefix` is as in
/// "val".
std::unique_ptr<Metric> track_scores(TrackScoring scoring, std::string prefix);

/// A profile's logits and the counts that were observed, both (batch, profiles, positions); and the logarithm of one
/// more than each profile's total, as predicted.
struct ProfileValues {
  Tensor logits, observed, log_totals;
};
/// `profile_loss` and `count_pearson`, each a mean over so many profiles.
std::unique_ptr<Metric> profile_scores(std::function<ProfileValues(const ScoredBatch&)> values, int64_t profiles,
                                       std::string prefix);

}  // namespace lockstep
