#pragma once

#include "lockstep/data/arrays/sample_array.hpp"

// Finds the arrays of a user's own data by their names. docs/models.md says where they may be.
namespace lockstep::data {

enum class Split { kTrain, kValidation, kTest };

/// An input or a target.
struct WantedArray {
  std::string name;
  /// Where the user says that it is: a path in the data, FILE.h5:PATH or FILE.npy. It may be empty.
  std::string dataset;
  /// The option that says so, for messages.
  std::string option;
  /// Otherwise this name is tried, and then its own.
  std::string hint;
  /// Failing those, whether it is the one array that nothing else takes.
  bool takes_the_rest = false;
};

struct FoundArray {
  /// Without its group or extension.
  std::string name;
  /// To be joined along the sample axis.
  std::vector<ArrayName> parts;

  /// As NumPy shows them, whichever order the file has. A negative axis counts from the end, and an array with too few
  /// axes takes its last.
  SampleSpec samples(int64_t sample_axis) const;
};

/// One for each that is wanted. Empty if the data has no such split.
using FoundArrays = std::vector<FoundArray>;

/// `data` is a list of HDF5 files or of folders of .npy files, which may have a group for each split; or else it lists
/// the arrays themselves. Without groups, it is all for training.
FoundArrays find_arrays(const std::string& data, Split split, std::span<const WantedArray> wanted);
/// The validation or test data that goes with `training`: in `own_data` if there is any, or else in the same files.
FoundArrays find_held_out(const std::string& data, const std::string& own_data, Split split,
                          std::vector<WantedArray> wanted, const FoundArrays& training);

/// A WantedArray's `dataset`, for use from any folder.
std::string absolute_dataset(const std::string& dataset);

}  // namespace lockstep::data
