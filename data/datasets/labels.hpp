#pragma once

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/hdf5/array.hpp"

namespace lockstep::data {

/// A class number for each sample. None is negative.
struct Labels {
  std::vector<int32_t> values;
  /// As in "dataset y_train0 of lidar.h5".
  std::string description;
  /// How many columns the file has, if the labels are one-hot there. Otherwise zero.
  int64_t one_hot_classes = 0;
  /// Those of the array, for a warning.
  std::vector<std::string> gaps;

  /// The least number of classes that holds them all.
  int64_t classes() const;
  /// Throws, naming the row, if one is outside the classes. `reason` says why there are so many.
  void require_within(int64_t classes, std::string_view reason) const;
  /// Throws unless there is one for each of the `count` samples of `inputs`.
  void require_count(int64_t count, std::string_view inputs) const;
};

/// From whole numbers of any type, shaped (N,) or (N, 1), or from one-hot rows; or from the transpose of either. Throws
/// unless there is one for each of the `count` samples of `inputs`.
Labels read_labels(const Hdf5Array& array, int64_t count, std::string_view inputs);
/// Whether these labels go with the last axis of these inputs, as they do in files from MATLAB and R.
bool labels_last_axis(const Shape& labels, const Shape& inputs);

/// From a dataset of text called `class_names` or `classes`. Empty if the file has neither, or is not HDF5.
std::vector<std::string> read_class_names(const std::filesystem::path& file);

/// Gives samples an int32 target each. `class_weights` are those of the loss, if it has any.
std::shared_ptr<Dataset> with_labels(std::shared_ptr<Dataset> samples, std::vector<int32_t> labels,
                                     std::vector<float> class_weights = {});

}  // namespace lockstep::data
