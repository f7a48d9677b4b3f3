#pragma once

#include "lockstep/train/cli/region_flags.hpp"
#include "lockstep/train/cli/sequence_layout.hpp"
#include "lockstep/train/cli/supervision.hpp"

namespace lockstep {

/// The data of `lockstep train` for a sequence model: its flags, and windows of a FASTA file and of bigWig files.
class GenomeData {
 public:
  /// Adds the flags. The app must outlive it.
  explicit GenomeData(App& app);

  /// Throws if it is not, though one of its other flags is.
  bool is_given() const;
  /// For a profile and a count, if the archive has no loss. Otherwise none.
  std::vector<std::string> usual_losses(const importer::Model& model) const;

  void train(importer::Model& model, Supervision& supervision, const std::vector<std::string>& metrics,
             double val_fraction);
  void predict(importer::Model& model);

 private:
  std::vector<data::genome::Track> list_tracks() const;
  data::genome::Windows::Sources open(std::vector<data::genome::Track> tracks) const;
  /// Centred, and each with its split.
  std::vector<data::genome::Region> training_regions(const data::genome::Windows::Sources& sources, int64_t span,
                                                     double val_fraction) const;

  App& app_;
  RegionFlags regions_;
  std::string genome_, tracks_, variants_;
  data::genome::TrackOptions track_options_;
  data::genome::Augmentation augmentation_;
  std::optional<int64_t> bin_size_;
  bool both_strands_ = false;
};

}  // namespace lockstep
