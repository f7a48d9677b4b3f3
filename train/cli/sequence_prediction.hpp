#pragma once

#include "lockstep/train/cli/app.hpp"
#include "lockstep/train/cli/sequence_layout.hpp"

// What a sequence model predicts: tracks for regions, and scores for variants. All ranks make each call.
namespace lockstep {

/// What the weights keep of their tracks, so that prediction needs no bigWig file.
struct TrackMeaning {
  std::vector<std::string> names;
  /// See genome::Track.
  std::vector<size_t> partners;
  OutputKind kind = OutputKind::kUnknown;

  static TrackMeaning of(std::span<const data::genome::Track> tracks, OutputKind kind);
  /// Nothing if the weights were not trained on a genome.
  static std::optional<TrackMeaning> in(const Metadata& metadata);
  /// But for the names, which App::name_outputs stores.
  void store(Metadata& metadata) const;
};

struct SequencePrediction {
  App& app;
  nn::Module& model;
  const SequenceLayout& layout;
  const TrackMeaning& tracks;
  data::genome::Windows::Sources sources;
  bool both_strands;
};

/// Writes bigWig files, or else HDF5, by the name that --predict gives.
void predict_regions(const SequencePrediction& job, const std::filesystem::path& bed);
void score_variants(const SequencePrediction& job, const std::filesystem::path& vcf);

}  // namespace lockstep
