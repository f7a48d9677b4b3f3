#pragma once

#include <map>
#include <optional>

#include "lockstep/data/cache/cache.hpp"
#include "lockstep/data/images/pixels.hpp"

// Images in any of the formats that docs/apps.md lists, told apart by what the path holds.
namespace lockstep::data::images {

enum class Augmentation {
  kNone,
  /// Pad by four, crop, and flip.
  kShift,
  /// A random resized crop, and a flip. Images that are stored as arrays get kShift.
  kResizedCrop,
};

/// What a model wants of its images.
struct Recipe {
  /// Image files are resized until their shorter side is `shorter_side`, and cropped to `side`. Those in grey or colour
  /// get `channels`, and others keep their bands. Arrays keep their shape.
  int64_t channels = 3, side = 224, shorter_side = 256;
  /// For the training part.
  Augmentation augmentation = Augmentation::kNone;
  ColourStatistics colours;
};

inline constexpr Recipe kImageNet = {3, 224, 256, Augmentation::kResizedCrop, kImageNetColours};
inline constexpr Recipe kCifar = {3, 32, 32, Augmentation::kShift, kCifarColours};
inline constexpr Recipe kMnist = {1, 28, 28};

struct Options {
  /// A folder or a file, or a list of files that hold arrays.
  std::string path;
  Recipe recipe;
  /// Without labels, samples have no target.
  bool labelled = true;
  /// Leaves the training part unread. Without labels, any folder or list of image files then serves as the other.
  bool validation_only = false;
  /// Unless given, the data decides.
  std::optional<int64_t> classes;
  /// Threads that decode and augment.
  int64_t workers = 1;
  /// If it is null, the images get one of their own. It is told how values are scaled, and of likely mistakes.
  std::shared_ptr<Cache> cache;
  /// The value that becomes 1. Unless it is given, the type of the values decides, or else their range.
  std::optional<double> white_level;
};

/// Inputs are (channels, height, width). The validation part is what MNIST and CIFAR call their test data.
struct Splits {
  std::shared_ptr<Dataset> train, validation;
  /// Zero without labels.
  int64_t classes = 0;
  /// In the order of their numbers. Empty unless the data names them, and fewer if the model has more classes than it.
  std::vector<std::string> class_names;
  /// What values are divided by, for each type of them in the data. Empty if `white_level` was given.
  std::map<std::string, float> whites;
  /// `train` as validation would read it. It is null unless a program has opened the images again for that.
  std::shared_ptr<Dataset> unaugmented;
};

Splits open(const Options& options);

}  // namespace lockstep::data::images
