#include "lockstep/data/images/dataset.hpp"

#include <algorithm>
#include <set>

#include "lockstep/data/datasets/overlap.hpp"
#include "lockstep/data/images/survey.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::images {
namespace {

/// One part of the data, on its way to being a data set.
struct Opened {
  Part part;
  std::optional<Album> album;
  Stored stored;
};

class Opener {
 public:
  explicit Opener(const Options& options)
      : options_(options),
        files_(expand_files(options.path)),
        cache_(options.cache ? options.cache : std::make_shared<Cache>()),
        workers_(std::make_shared<WorkerPool>(options.workers)) {
    if (!options.validation_only) parts_.push_back({Part::kTrain, find_album(Part::kTrain)});
    parts_.push_back({Part::kValidation, find_album(Part::kValidation)});
    parts_[0].album ? open_photos() : open_arrays();
  }

  Stored train() const { return options_.validation_only ? Stored() : parts_.front().stored; }
  Stored validation() const { return parts_.back().stored; }
  const std::map<std::string, float>& whites() const { return whites_; }

 private:
  bool is_folder() const { return std::filesystem::is_directory(files_[0]); }
  Augmentation augmentation(Part part) const {
    return part == Part::kTrain ? options_.recipe.augmentation : Augmentation::kNone;
  }

  std::optional<Album> find_album(Part part) const {
    const std::filesystem::path& path = files_[0];
    const bool may_be_loose = options_.validation_only && !options_.labelled;
    if (may_be_loose && !is_folder() && looks_like_image(path)) return read_loose_photos(files_);
    if (files_.size() > 1 && (is_folder() || is_pack(path))) {
      fail("{} is {}, but only HDF5 files of arrays can be joined in a list", path.string(),
           is_folder() ? "a folder" : "packed");
    }
    if (!is_folder()) return is_pack(path) ? std::optional(read_pack(path, part, options_.labelled)) : std::nullopt;
    if (may_be_loose && !is_directory(path / "val") && !is_idx_folder(path) && !is_cifar_folder(path)) {
      Album album = read_loose_photos(files_);
      if (album.names.empty())
        fail("{} has no images: no JPEG, PNG or TIFF files, nor IDX or CIFAR ones", path.string());
      return album;
    }
    return is_photo_folder(path) ? std::optional(read_photo_folder(path, part, options_.labelled)) : std::nullopt;
  }

  Stored find_arrays(Part part) {
    const std::string path = files_[0];
    if (!is_folder()) return read_arrays(files_, part, options_.labelled, cache_, options_.validation_only);
    if (is_idx_folder(path)) return read_idx(path, part, options_.labelled, cache_);
    if (is_cifar_folder(path)) return read_cifar(path, part, options_.labelled, cache_);
    fail(
        "{} has no images: it needs train/ and val/, or train-images-idx3-ubyte and the other IDX files, or CIFAR's "
        "data_batch_1.bin and test_batch.bin",
        path);
  }

  /// For sources of one type.
  float choose_white(std::span<const Brightness> sources) {
    if (options_.white_level) return static_cast<float>(*options_.white_level);
    const float white = common_white(sources);
    if (sources.empty()) return white;
    tell_of_division(sources, white, *cache_);
    return whites_[sources[0].type] = white;
  }

  void open_photos() {
    std::vector<const Album*> albums;
    albums.reserve(parts_.size());
    for (const Opened& each : parts_) albums.push_back(&*each.album);
    const Survey survey(albums, *workers_, *cache_);
    if (albums.size() > 1) warn_of_copies(*albums[0], *albums[1], *cache_);

    const Recipe& recipe = options_.recipe;
    Framing framing{survey.bands.value_or(recipe.channels), recipe.side, recipe.shorter_side, false,
                    options_.white_level};
    for (const auto& [type, sources] : survey.brightness) {
      if (const float white = choose_white(sources); type == kUnbounded) framing.white_of_floats = white;
    }
    for (auto& [part, album, stored] : parts_) {
      framing.at_random = augmentation(part) == Augmentation::kResizedCrop;
      stored = decoded(std::move(*album), framing, workers_);
      stored.samples = prepared(stored.samples, recipe.colours, augmentation(part) == Augmentation::kShift, workers_);
    }
  }

  void open_arrays() {
    std::map<std::string, std::vector<Brightness>> by_type;
    for (auto& [part, album, stored] : parts_) {
      stored = find_arrays(part);
      for (const Brightness& source : stored.brightness) by_type[source.type].push_back(source);
      for (const Labels& labels : stored.labels) cache_->warn(labels.gaps);
    }
    if (parts_.size() > 1) warn_of_overlap(*parts_[0].stored.samples, *parts_[1].stored.samples, *cache_);
    std::map<std::string, float> whites;
    for (const auto& [type, sources] : by_type) whites[type] = choose_white(sources);
    for (auto& [part, album, stored] : parts_) {
      const float white = stored.brightness.empty() ? choose_white({}) : whites[stored.brightness[0].type];
      stored.samples =
          prepared(stored.samples, options_.recipe.colours, augmentation(part) != Augmentation::kNone, workers_, white);
    }
  }

  const Options& options_;
  Files files_;
  std::shared_ptr<Cache> cache_;
  std::shared_ptr<WorkerPool> workers_;
  std::vector<Opened> parts_;
  std::map<std::string, float> whites_;
};

/// Up to the highest training label, unless that would leave most classes empty, which suggests a stray one.
int64_t count_classes(std::span<const Labels> files) {
  std::set<int32_t> seen;
  for (const Labels& labels : files) seen.insert(labels.values.begin(), labels.values.end());
  const int64_t distinct = std::ssize(seen);
  for (const Labels& labels : files) {
    labels.require_within(2 * distinct, fmt::format("only {} labels occur; pass `classes` if it is meant", distinct));
  }
  return *seen.rbegin() + 1;
}

std::shared_ptr<Dataset> labelled(const Stored& stored, int64_t classes, std::string_view reason) {
  std::vector<int32_t> all;
  for (const Labels& labels : stored.labels) {
    labels.require_within(classes, reason);
    all.insert(all.end(), labels.values.begin(), labels.values.end());
  }
  return with_labels(stored.samples, std::move(all));
}

}  // namespace

Splits open(const Options& options) {
  const Opener opener(options);
  const Stored train = opener.train(), validation = opener.validation();
  if (train.samples && train.samples->input().shape != validation.samples->input().shape) {
    fail("{} has training images of shape {} and validation images of shape {}, but they must agree", options.path,
         train.samples->input().shape.str(), validation.samples->input().shape.str());
  }
  if (!options.labelled) return {train.samples, validation.samples, 0, {}, opener.whites()};

  const Stored& first = train.samples ? train : validation;
  const int64_t classes = options.classes     ? *options.classes
                          : first.classes > 0 ? first.classes
                                              : count_classes(first.labels);
  // A list with fewer names than the data has classes is of something else.
  const bool is_named = std::ranges::all_of(
      first.labels, [&](const Labels& labels) { return labels.classes() <= std::ssize(first.class_names); });
  std::vector<std::string> names = first.class_names;
  names.resize(is_named ? std::min(std::ssize(names), classes) : 0);
  const std::string reason = fmt::format("the {} has {}", options.classes ? "model" : "training data", classes);
  return {train.samples ? labelled(train, classes, reason) : nullptr, labelled(validation, classes, reason), classes,
          names, opener.whites()};
}

}  // namespace lockstep::data::images
