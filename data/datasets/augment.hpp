#pragma once

#include "lockstep/data/datasets/dataset.hpp"

namespace lockstep::data {

/// Changes of a sample's spatial axes, which are those after the first of the input that has most axes. They apply
/// alike to every input and target that ends in those axes.
struct AugmentOptions {
  /// Reverses each spatial axis, half of the time.
  bool flip = false;
  /// Turns the last two by none to three right angles.
  bool rot90 = false;
  /// A size for each spatial axis, or one for all. Empty for no crop.
  Dims crop;

  /// From words such as "flip", "rot90", "crop=64" and "crop=32x64x64".
  static AugmentOptions parse(std::span<const std::string> words);
};

/// What is drawn depends only on the seed, the step and the sample's place. Throws if a field seems to have spatial
/// axes of other sizes, since it would then no longer go with the rest.
std::shared_ptr<Dataset> augmented(std::shared_ptr<Dataset> samples, const AugmentOptions& options);
/// For validation: the middle of each sample. An empty `crop` leaves them as they are.
std::shared_ptr<Dataset> centre_cropped(std::shared_ptr<Dataset> samples, const Dims& crop);

}  // namespace lockstep::data
