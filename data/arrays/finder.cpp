#include "lockstep/data/arrays/finder.hpp"

#include <algorithm>
#include <optional>

#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/hdf5/npy.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data {
namespace {

namespace fs = std::filesystem;

/// By Split.
const std::vector<std::string> kGroups[] = {{"train/", "training/"}, {"val/", "valid/", "validation/"}, {"test/"}};

/// Takes FILE.npy or FILE.h5:PATH apart. Nothing for any other text.
std::optional<ArrayName> with_own_file(const std::string& text) {
  std::error_code ignored;
  if (is_npy(text)) return ArrayName{text};
  if (fs::exists(text, ignored)) return std::nullopt;
  for (size_t colon = text.find(':'); colon != std::string::npos; colon = text.find(':', colon + 1)) {
    const fs::path file = text.substr(0, colon);
    if (is_npy(file)) return ArrayName{file};
    if (file.extension() == ".h5" || file.extension() == ".hdf5" || fs::is_regular_file(file, ignored)) {
      return ArrayName{file, text.substr(colon + 1)};
    }
  }
  return std::nullopt;
}

/// The paths of an HDF5 file's datasets, or of a folder's .npy files without their extension.
std::vector<std::string> arrays_in(const fs::path& place) {
  std::error_code ignored;
  if (!fs::is_directory(place, ignored)) return hdf5_datasets(place);
  std::vector<std::string> names;
  for (auto each = fs::recursive_directory_iterator(place, ignored); each != end(each); each.increment(ignored)) {
    if (each.depth() > 0) each.disable_recursion_pending();
    if (each->path().extension() == ".npy") names.push_back(each->path().lexically_relative(place).replace_extension());
  }
  std::ranges::sort(names);
  return names;
}

/// The arrays of one split, in files or folders that all have the same.
class Shelf {
 public:
  /// `is_dedicated` if files without the split's group are all of that split.
  Shelf(Files places, Split split, bool is_dedicated) : places_(std::move(places)) {
    if (places_.empty()) return;
    const std::vector<std::string> all = arrays_in(places_[0]);
    for (const std::string& name : all) {
      for (const std::string& group : kGroups[static_cast<int>(split)]) {
        if (group_.empty() && name.starts_with(group)) group_ = group;
      }
    }
    exists_ = is_dedicated || !group_.empty();
    for (const std::string& name : all) {
      if (exists_ && name.starts_with(group_)) names_.push_back(name.substr(group_.size()));
    }
  }

  bool exists() const { return exists_; }
  bool has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

  /// A user may write a path in full, with the training group.
  std::string name_of(std::string path) const {
    if (path.starts_with('/')) path.erase(0, 1);
    for (const std::string& group : kGroups[0]) {
      if (!group_.empty() && !has(path) && path.starts_with(group)) return path.substr(group.size());
    }
    return path;
  }

  FoundArray take(const std::string& name, const WantedArray& wanted) const {
    if (!has(name)) fail_without(name, wanted);
    FoundArray found{name};
    for (const fs::path& place : places_) {
      found.parts.push_back(fs::is_directory(place) ? ArrayName{place / (group_ + name + ".npy")}
                                                    : ArrayName{place, group_ + name});
    }
    return found;
  }

  /// The one array of numbers that has none of these names. Empty if there is none, or several.
  std::string only_other_than(const std::vector<std::string>& taken) const {
    std::string only;
    for (const std::string& name : names_) {
      if (std::ranges::count(taken, name) > 0) continue;
      if (!fs::is_directory(places_[0]) && !read_hdf5_header(places_[0], group_ + name).holds_numbers) continue;
      if (!only.empty()) return "";
      only = name;
    }
    return only;
  }

 private:
  [[noreturn]] void fail_without(const std::string& name, const WantedArray& wanted) const {
    if (places_.empty()) fail("give `data`, or a file for {} with `{}`", wanted.name, wanted.option);
    if (!fs::is_directory(places_[0])) require_unbroken(places_[0], group_ + name);
    fail("{} has no dataset {}{}; it has: {}. Say which is the model's {} with `{}` {}=DATASET", places_[0].string(),
         group_, name, list_some(arrays_in(places_[0]), 20), wanted.option, wanted.option, wanted.name);
  }

  Files places_;
  std::string group_;
  bool exists_ = false;
  std::vector<std::string> names_;
};

/// Nothing if its file has no such split.
std::optional<FoundArray> find_in_own_file(const ArrayName& array, Split split, bool is_dedicated,
                                           const WantedArray& wanted) {
  const Files files = expand_files(array.file);
  if (!array.name.empty()) {
    const Shelf shelf(files, split, is_dedicated);
    return shelf.exists() ? std::optional(shelf.take(shelf.name_of(array.name), wanted)) : std::nullopt;
  }
  if (!is_dedicated) return std::nullopt;
  FoundArray found{files[0].stem()};
  for (const fs::path& file : files) found.parts.push_back({file});
  return found;
}

/// The arrays that a list names one by one, for those that are wanted and have no file of their own.
FoundArrays find_listed(const Files& items, std::span<const WantedArray> wanted) {
  FoundArrays listed;
  std::vector<std::string> names;
  for (const WantedArray& each : wanted) {
    if (!with_own_file(each.dataset)) names.push_back(each.name);
  }
  for (const fs::path& item : items) {
    const std::optional<ArrayName> array = with_own_file(item);
    if (!array)
      fail("{} is listed beside single arrays, so it needs a dataset too, as {}:PATH", item.string(), item.string());
    const Hdf5Array opened(array->file, array->name);
    if (listed.empty() || names.size() > 1)
      listed.push_back({array->name.empty() ? item.stem().string() : array->name});
    listed.back().parts.push_back(*array);
  }
  if (listed.size() != names.size()) {
    fail("{} is one of a list of {}, but the list needs one for each of these, in order: {}", items[0].string(),
         counted(std::ssize(items), "array"), list_some(names));
  }
  return listed;
}

/// The name under which each is looked for.
std::vector<std::string> names_on(const Shelf& shelf, std::span<const WantedArray> wanted) {
  std::vector<std::string> names;
  std::vector<size_t> missing;
  for (const WantedArray& each : wanted) {
    const bool is_elsewhere = with_own_file(each.dataset).has_value();
    const std::string usual = shelf.has(each.hint) ? each.hint : each.name;
    if (each.dataset.empty() && !shelf.has(usual)) missing.push_back(names.size());
    names.push_back(each.dataset.empty() || is_elsewhere ? usual : shelf.name_of(each.dataset));
  }
  if (missing.size() == 1 && wanted[missing[0]].takes_the_rest) {
    if (const std::string rest = shelf.only_other_than(names); !rest.empty()) names[missing[0]] = rest;
  }
  return names;
}

FoundArrays find(const std::string& data, Split split, bool is_dedicated, std::span<const WantedArray> wanted) {
  const Files items = data.empty() ? Files() : expand_files(data);
  const bool is_list = std::ranges::any_of(items, [](const fs::path& item) { return with_own_file(item).has_value(); });
  const FoundArrays listed = is_list && is_dedicated ? find_listed(items, wanted) : FoundArrays();
  const Shelf shelf(is_list ? Files() : items, split, is_dedicated);
  const std::vector<std::string> names = names_on(shelf, wanted);
  FoundArrays found;
  std::string absent;
  for (size_t i = 0, next = 0; i < wanted.size(); ++i) {
    std::optional<FoundArray> array;
    if (const std::optional<ArrayName> own = with_own_file(wanted[i].dataset)) {
      array = find_in_own_file(*own, split, is_dedicated, wanted[i]);
    } else if (!listed.empty()) {
      array = listed[next++];
    } else if (is_dedicated || shelf.exists()) {
      array = shelf.take(names[i], wanted[i]);
    }
    if (array) found.push_back(*array);
    if (!array) absent = wanted[i].name;
  }
  if (!found.empty() && !absent.empty()) {
    const ArrayName& other = found[0].parts[0];
    fail("{} has {}, but the file of {} has no such group", other.file.string(), other.name, absent);
  }
  return found;
}

/// The axis, as NumPy counts them.
int axis_of(const Hdf5Header& header, int64_t sample_axis) {
  const int64_t rank = header.shape.size();
  if (rank == 0) fail("{} is a single number, but should have a row for each sample", header.description);
  return static_cast<int>(std::clamp<int64_t>(sample_axis < 0 ? rank + sample_axis : sample_axis, 0, rank - 1));
}

}  // namespace

SampleSpec FoundArray::samples(int64_t sample_axis) const {
  const Hdf5Header header = Hdf5Array(parts[0].file, parts[0].name).header();
  const SampleSpec spec{parts, axis_of(header, sample_axis)};
  return header.is_reversed ? spec.with_reversed_axes(header.shape.size()) : spec;
}

FoundArrays find_arrays(const std::string& data, Split split, std::span<const WantedArray> wanted) {
  return find(data, split, split == Split::kTrain, wanted);
}

FoundArrays find_held_out(const std::string& data, const std::string& own_data, Split split,
                          std::vector<WantedArray> wanted, const FoundArrays& training) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    WantedArray& each = wanted[i];
    const bool is_elsewhere = with_own_file(each.dataset).has_value();
    each.hint = training[i].name;
    if (own_data.empty() && !is_elsewhere) each.dataset = each.hint;
    if (!own_data.empty() && is_elsewhere) each.dataset.clear();
  }
  return find(own_data.empty() ? data : own_data, split, !own_data.empty(), wanted);
}

std::string absolute_dataset(const std::string& dataset) {
  return with_own_file(dataset) ? fs::absolute(dataset).string() : dataset;
}

}  // namespace lockstep::data
