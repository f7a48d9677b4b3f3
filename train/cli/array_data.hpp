#pragma once

#include "lockstep/data/arrays/finder.hpp"
#include "lockstep/train/cli/app.hpp"
#include "lockstep/train/cli/supervision.hpp"

namespace lockstep {

/// The data of `lockstep train`: its flags, and the user's arrays as a model and its loss want them.
class ArrayData {
 public:
  struct Splits {
    /// The last two may be null.
    std::shared_ptr<data::Dataset> train, validation, test;
    /// See Task.
    std::shared_ptr<data::Dataset> unaugmented;
  };

  /// Adds the flags. The app must outlive it.
  explicit ArrayData(App& app);

  /// Whether any flag says where the data is.
  bool is_given() const { return !data_.empty() || !inputs_.empty(); }
  const std::string& files() const { return data_; }
  double val_fraction() const { return val_fraction_; }
  /// These throw, with both shapes, if the data does not fit.
  Splits open(const importer::Model& model, Supervision& supervision);
  std::shared_ptr<data::Dataset> open_inputs(const importer::Model& model);

 private:
  /// What the model or its loss wants of one array.
  using Wants = std::vector<Supervision::Target>;

  std::shared_ptr<data::Dataset> open_split(const data::FoundArrays& arrays, const Wants& wants, size_t inputs,
                                            const Dims& crop) const;
  void hold_out(Splits& splits) const;

  App& app_;
  std::string data_, val_data_, test_data_;
  std::vector<std::string> inputs_, targets_, augment_;
  double val_fraction_ = 0;
  int64_t sample_axis_ = 0;
  std::string split_;
};

}  // namespace lockstep
