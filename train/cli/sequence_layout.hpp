#pragma once

#include "lockstep/data/genome/windows.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/train/metrics/by_name.hpp"
#include "lockstep/train/metrics/tracks.hpp"

namespace lockstep {

/// How the tensors of a model stand for DNA and for tracks. It has one output of tracks, and perhaps one of counts,
/// which makes the other a profile.
struct SequenceLayout {
  /// Throws unless the model fits so many tracks. Without `bin_size`, a bin is a base, if that is plausible.
  SequenceLayout(const importer::Model& model, int64_t tracks, std::optional<int64_t> bin_size, data::Cache& cache);

  /// The field of a loss's target. Throws if that is neither the tracks nor the counts.
  data::Field field_for(const importer::Port& target) const;
  /// A line for the log.
  std::string describe() const;

  /// An output or a target of tracks, as float32 (batch, tracks, bins).
  Tensor as_tracks(const Tensor& x) const;
  /// What the outputs predict, likewise, in the units of the targets.
  Tensor predicted(const Tensors& outputs) const;
  TrackValues track_values(const ScoredBatch& batch) const;
  ProfileValues profile_values(const ScoredBatch& batch) const;

  data::genome::WindowShape shape;
  size_t tracks_output = 0;
  /// What that output is. The loss decides, unless there are counts.
  OutputKind kind = OutputKind::kUnknown;

 private:
  /// Nothing if samples of that shape are not the tracks.
  std::optional<bool> has_bins_first(const Shape& sample) const;
  Tensor as_profiles(const Tensor& x) const;
  const Tensor& observed(const ScoredBatch& batch) const;
};

}  // namespace lockstep
