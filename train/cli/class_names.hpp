#pragma once

#include "lockstep/train/cli/app.hpp"

namespace lockstep {

/// The names of a classifier's classes, from --class-names or else from the data.
class ClassNames {
 public:
  /// Adds the flag. The app must outlive it.
  explicit ClassNames(App& app);

  /// Stores them with the weights, and returns them. There may be none.
  std::vector<std::string> choose(int64_t classes, std::vector<std::string> of_the_data) const;
  /// The same, looking in the first of a list of HDF5 files.
  std::vector<std::string> choose_from(int64_t classes, const std::string& files) const;

 private:
  App& app_;
  std::vector<std::string> given_;
};

}  // namespace lockstep
