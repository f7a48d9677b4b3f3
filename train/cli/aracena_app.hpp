#pragma once

#include "lockstep/data/aracena/dataset.hpp"
#include "lockstep/train/cli/region_flags.hpp"

namespace lockstep {

/// What aracena_cnn and aracena_mlp share: their data's flags, loss, metric and predictions.
class AracenaApp : public App {
 public:
  using MakeModel = std::function<std::unique_ptr<nn::Module>(int64_t input_tracks, int64_t target_tracks)>;

  /// `defaults` are what the data's flags start from.
  AracenaApp(const std::string& name, const std::string& description, data::aracena::Options defaults = {});

  /// The model maps (batch, input tracks, bins) to log rates, and ends in a layer named `head`.
  /// After `accept_archives`, it may instead be a PyTorch model, with any names.
  int run(int argc, char** argv, const MakeModel& make_model);

 private:
  enum class Summarization { kMean, kSum };

  data::aracena::Splits open_data();
  std::unique_ptr<nn::Module> choose_model(const data::Dataset& samples, const MakeModel& make_model);
  void train_on(const data::aracena::Splits& splits, nn::Module& model);
  void predict_from(const data::aracena::Splits& splits, nn::Module& model);
  /// Empty if nothing gives them any.
  std::vector<std::string> track_names(const data::aracena::Splits& splits) const;
  /// Of a negative target that only other ranks than the first have read. All ranks call it.
  void warn_for_other_ranks();

  data::aracena::Options data_;
  Summarization summarization_ = Summarization::kMean;
  RegionFlags regions_;
  std::vector<std::string> track_names_;
  /// The warning, once this rank has read one.
  std::string negative_target_;
};

}  // namespace lockstep
