// Images as arrays in HDF5 files.

#include <strings.h>

#include <algorithm>
#include <cmath>

#include "lockstep/data/datasets/hdf5_samples.hpp"
#include "lockstep/data/datasets/stored_layout.hpp"
#include "lockstep/data/images/formats.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::images {
namespace {

/// How the images, or the labels, of a part may be named.
struct Naming {
  char letter;
  std::string_view word;
};
constexpr Naming kImages = {'x', "images"}, kLabels = {'y', "labels"};

/// The dataset called `letter`_train, train_`word` or train/`word`, in any letter case. Likewise for test and val.
std::optional<std::string> find_array(const std::filesystem::path& file, Part part, Naming naming) {
  using Words = std::vector<std::string>;
  const Words names = hdf5_names(file);
  for (const std::string& each : part == Part::kTrain ? Words{"train"} : Words{"val", "test"}) {
    for (const std::string& wanted :
         {fmt::format("{}_{}", naming.letter, each), fmt::format("{}_{}", each, naming.word),
          fmt::format("{}/{}", each, naming.word)}) {
      for (const std::string& name : names) {
        if (strcasecmp(name.c_str(), wanted.c_str()) == 0) return name;
      }
    }
    if (std::ranges::count(names, each) > 0) require_unbroken(file, each);
  }
  return std::nullopt;
}

std::string require_array(const std::filesystem::path& file, Part part, Naming naming) {
  if (const auto name = find_array(file, part, naming)) return *name;
  fail_without_dataset(
      file, fmt::format("{0}_{1} or {1}_{2}", naming.letter, part == Part::kTrain ? "train" : "test", naming.word));
}

/// A file may lack the part only if it has the other, and another file has this one.
std::vector<ArrayName> find_images(const Files& files, Part part) {
  const Part other = part == Part::kTrain ? Part::kValidation : Part::kTrain;
  std::vector<ArrayName> arrays;
  for (const std::filesystem::path& file : files) {
    const bool is_last_hope = arrays.empty() && &file == &files.back();
    if (!is_last_hope && !find_array(file, part, kImages) && find_array(file, other, kImages)) continue;
    arrays.push_back({file, require_array(file, part, kImages)});
  }
  return arrays;
}

std::optional<StoredLayout> layout_of(const Shape& shape) {
  const auto is_channels = [](int64_t size) { return size == 1 || size == 3; };
  if (shape.size() == 2) {
    const int64_t side = std::llround(std::sqrt(shape[1]));
    if (side * side == shape[1]) return StoredLayout{{1, side, side}};
  }
  if (shape.size() == 3) return StoredLayout{{1, shape[1], shape[2]}};
  if (shape.size() == 4 && is_channels(shape[3])) return StoredLayout{{shape[3], shape[1], shape[2]}};
  if (shape.size() == 4 && is_channels(shape[1])) return StoredLayout{.shape = shape.slice(1, 4), .planar = true};
  return std::nullopt;
}

/// In each file, the one dataset that could be images.
std::vector<ArrayName> find_only_images(const Files& files) {
  std::vector<ArrayName> arrays;
  for (const std::filesystem::path& file : files) {
    std::string name =
        only_dataset(file, [](const std::string& /*name*/, const Shape& shape) { return shape.size() > 2; });
    if (name.empty() && hdf5_datasets(file).size() == 1) name = hdf5_datasets(file)[0];  // Perhaps flat squares.
    if (name.empty()) fail_without_dataset(file, "x_test or test_images, nor a single other one of images");
    arrays.push_back({file, name});
  }
  return arrays;
}

/// From a few places, and from few chunks, since all ranks wait for it.
Brightness measure(const ArrayName& name, int sample_axis) {
  constexpr int64_t kPlaces = 4, kValuesInPlace = 1 << 18;
  const Hdf5Array array(name.file, name.name);
  const Hdf5Header& header = array.header();
  const StoredType type = header.encoding.is_packed() ? StoredType() : header.type;
  Brightness brightness{header.description, type.name(), type.kind == StoredType::kFloat};
  if (type.size == 1) brightness.white_of_type = 255;
  if (header.shape.product() == 0) return brightness;
  Selection selection;
  for (int axis = 0; axis < header.shape.size(); ++axis)
    selection.push_back(index_range(0, axis == sample_axis ? 0 : header.shape[axis]));
  const int64_t count = header.shape[sample_axis];
  const int64_t run = std::clamp<int64_t>(kValuesInPlace * count / header.shape.product(), 1, count);
  for (const int64_t place : spread((count + run - 1) / run, kPlaces)) {
    for (int64_t i = place * run; i < std::min(count, (place + 1) * run); ++i) selection[sample_axis].push_back(i);
  }
  brightness.add(array.read<float>(selection));
  return brightness;
}

/// The labels tell, even if they are not wanted. Without any, only a stack of squares does.
bool has_reversed_axes(const ArrayName& images, const Shape& shape, Part part) {
  const auto labels = find_array(images.file, part, kLabels);
  if (labels) return labels_last_axis(read_hdf5_header(images.file, *labels).shape, shape);
  return shape.size() == 3 && shape[0] == shape[1] && shape[2] > shape[1];
}

}  // namespace

Stored read_arrays(const Files& files, Part part, bool labelled, const std::shared_ptr<Cache>& cache, bool any_name) {
  constexpr int64_t kFilesMeasured = 8;
  const auto has_part = [&](const std::filesystem::path& file) { return find_array(file, part, kImages).has_value(); };
  const bool is_unnamed = any_name && !labelled && std::ranges::none_of(files, has_part);
  SampleSpec spec{.arrays = is_unnamed ? find_only_images(files) : find_images(files, part)};
  for (const std::filesystem::path& file : any_name&& cache ? files : Files()) {
    if (std::ranges::count(spec.arrays, file, &ArrayName::file) > 0) continue;
    cache->warn(fmt::format("no image of {} is used, as it has only training images", file.string()));
  }
  const Hdf5Array first(spec.arrays[0].file, spec.arrays[0].name);
  const bool is_reversed = has_reversed_axes(spec.arrays[0], first.shape(), part);
  const Shape shape = is_reversed ? reversed(first.shape()) : first.shape();
  const std::optional<StoredLayout> layout = layout_of(shape);
  if (!layout) {
    fail("{} has shape {}, but should be (images, height, width), perhaps with 1 or 3 channels{}", first.description(),
         first.shape().str(), layout_of(reversed(shape)) ? kReversedAxes : "");
  }
  if (layout->planar) spec.order = {2, 3, 1};
  if (is_reversed) spec = spec.with_reversed_axes(shape.size());

  Stored stored{hdf5_samples(spec, layout->field(), cache)};
  for (const int64_t file : spread(std::ssize(spec.arrays), kFilesMeasured)) {
    stored.brightness.push_back(measure(spec.arrays[file], spec.sample_axis));
  }
  if (!labelled) return stored;
  for (const auto& [file, name] : spec.arrays) {
    const Hdf5Header pixels = read_hdf5_header(file, name);
    stored.labels.push_back(
        read_labels({file, require_array(file, part, kLabels)}, pixels.shape[spec.sample_axis], pixels.description));
    stored.classes = std::max(stored.classes, stored.labels.back().one_hot_classes);
  }
  stored.class_names = read_class_names(spec.arrays[0].file);
  return stored;
}

}  // namespace lockstep::data::images
