// Finds a dataset's sources as the library will, and checks that they have what is taken from them.

#include <boost/algorithm/string/split.hpp>

#include <algorithm>
#include <climits>
#include <map>

#include "lockstep/data/hdf5/file.hpp"
#include "lockstep/data/hdf5/filters.hpp"
#include "lockstep/data/hdf5/header.hpp"
#include "lockstep/data/hdf5/sources.hpp"
#include "lockstep/data/hdf5/texts.hpp"

namespace lockstep::data {
namespace {

namespace fs = std::filesystem;
using Sizes = std::array<hsize_t, H5S_MAX_RANK>;

constexpr int kMostDepth = 16;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// At the start of a prefix, ${ORIGIN} stands for the folder of `file`.
fs::path with_origin(const std::string& prefix, const fs::path& file) {
  constexpr std::string_view kOrigin = "${ORIGIN}";
  if (!prefix.starts_with(kOrigin)) return prefix;
  return fs::absolute(file).parent_path().string() + "/" + prefix.substr(kOrigin.size());
}

/// Where the library looks for the source of a virtual dataset of `file`. Empty if it is in none of those places.
fs::path find_source(const fs::path& file, const fs::path& source) {
  if (source == ".") return file;
  std::error_code ignored;
  if (source.is_absolute() && fs::exists(source, ignored)) return source;
  std::vector<fs::path> folders;
  if (const std::string prefix = variable("HDF5_VDS_PREFIX"); !prefix.empty()) {
    std::vector<std::string> listed;
    boost::split(listed, prefix, [](char letter) { return letter == ':'; });
    std::erase(listed, "");
    folders.assign(listed.begin(), listed.end());
    folders.push_back(with_origin(prefix, file));
  }
  folders.insert(folders.end(), {file.parent_path(), "", fs::canonical(file, ignored).parent_path()});
  for (const fs::path& folder : folders) {
    fs::path place = folder / (source.is_absolute() ? source.filename() : source);
    if (fs::exists(place, ignored)) return place;
  }
  return {};
}

/// In the name of a source, %b stands for the number of a block, and %% for %.
std::string with_block(std::string_view pattern, int64_t block) {
  std::string name;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool is_escape = pattern[i] == '%' && i + 1 < pattern.size();
    if (is_escape) ++i;
    name += is_escape && pattern[i] == 'b' ? std::to_string(block) : std::string(1, pattern[i]);
  }
  return name;
}

/// A selection that has no end on one axis.
struct Endless {
  explicit Endless(hid_t space) : rank(H5Sget_simple_extent_ndims(space)) {
    hdf5_check(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()),
               "read the mapping of a virtual dataset");
  }

  /// How many values it takes from an array.
  int64_t values_within(const Shape& shape) const {
    hsize_t values = 1;
    for (int i = 0; i < std::min(rank, shape.size()); ++i) {
      const hsize_t rest = shape[i] - std::min<hsize_t>(start[i], shape[i]), step = std::max<hsize_t>(stride[i], 1);
      values *= block[i] == H5S_UNLIMITED   ? rest
                : count[i] == H5S_UNLIMITED ? rest / step * block[i] + std::min(rest % step, block[i])
                                            : count[i] * block[i];
    }
    return static_cast<int64_t>(values);
  }

  /// Only one of its blocks along that axis.
  void select_block(hid_t space, hsize_t number) const {
    Endless one = *this;
    const auto axis = std::ranges::find(count, H5S_UNLIMITED) - count.begin();
    one.start.at(axis) += number * stride[axis];
    one.count.at(axis) = 1;
    H5Sselect_hyperslab(space, H5S_SELECT_SET, one.start.data(), stride.data(), one.count.data(), block.data());
  }

  int rank;
  Sizes start{}, stride{}, count{}, block{};
};

bool is_endless(hid_t space) { return H5Sget_select_npoints(space) < 0; }

/// Of a selection, without a source yet.
Hdf5Source::Mapping box_of(hid_t space) {
  Hdf5Source::Mapping box;
  Sizes first{}, last{};
  if (is_endless(space) || H5Sget_select_bounds(space, first.data(), last.data()) < 0) return box;
  for (int axis = 0; axis < std::min(H5Sget_simple_extent_ndims(space), kMaxRank); ++axis) {
    box.first.push_back(static_cast<int64_t>(first[axis]));
    box.last.push_back(static_cast<int64_t>(last[axis]));
  }
  return box;
}

/// Whether an array has all the `values` of a selection.
bool has_all(const Shape& shape, hid_t selection, int64_t values) {
  if (H5Sget_select_type(selection) == H5S_SEL_ALL) return shape.product() == values;
  const Dims last = box_of(selection).last;
  return values == 0 || std::ranges::equal(last, shape, std::less());
}

/// The library passes on its sources' numbers as they are stored, and none of their attributes.
void inherit_encoding(Hdf5Source& whole) {
  Encoding& ours = whole.header.encoding;
  const bool has_own = !ours.attributes.empty();
  for (const Hdf5Source::Mapping& mapping : whole.mappings) {
    const Encoding &theirs = mapping.source->header.encoding, &first = whole.mappings[0].source->header.encoding;
    const bool agrees = has_own ? !theirs.is_packed() || (theirs.scale == ours.scale && theirs.offset == ours.offset)
                                : theirs == first || (theirs.attributes.empty() && first.attributes.empty());
    if (!agrees || (theirs.is_unsigned && !ours.is_unsigned)) {
      fail(
          "{} is virtual, and its sources differ from it or from each other in attributes such as "
          "scale_factor or _FillValue, as {} does; give the sources themselves as a list of files",
          whole.header.description, mapping.source->header.description);
    }
    if (!has_own && !theirs.is_plain()) ours = theirs;
  }
}

std::vector<FileStamp> raw_files_of(hid_t creation, const Hdf5Source& source) {
  std::vector<FileStamp> files;
  hsize_t left = source.header.shape.product() * source.header.type.size;
  for (int i = 0; i < H5Pget_external_count(creation) && left > 0; ++i) {
    std::array<char, PATH_MAX> name{};
    off_t offset = 0;
    hsize_t size = 0;
    H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size);
    const fs::path path = with_origin(variable("HDF5_EXTFILE_PREFIX"), source.file.path()) / name.data();
    size = std::min(size, left);
    left -= size;
    if (!fs::exists(path) || fs::file_size(path) < offset + size) {
      fail("{} has {} bytes in the raw file {}, which is {}", source.header.description, size, path.string(),
           fs::exists(path) ? "cut short" : "missing; set HDF5_EXTFILE_PREFIX to its folder");
    }
    files.emplace_back(path);
  }
  return files;
}

class Surveyor {
 public:
  std::shared_ptr<Hdf5Source> survey(hid_t dataset, const std::string& description, int depth) {
    const Hdf5Handle creation(H5Dget_create_plist(dataset), "read " + description);
    Hdf5Filters(creation).require_available(description);
    auto source = std::make_shared<Hdf5Source>(
        Hdf5Source{.file = FileStamp(file_of(dataset)), .header = read_header(dataset, description)});
    const bool is_elsewhere = source->header.is_virtual || H5Pget_external_count(creation) > 0;
    require_plausible(source->header, is_elsewhere ? INT64_MAX : source->file.bytes());
    if (source->header.holds_numbers) source->raw_files = raw_files_of(creation, *source);
    if (!source->header.is_virtual) return source;

    if (depth == kMostDepth) fail("{} is virtual, and is its own source or over {} deep", description, kMostDepth);
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    source->unmapped = source->header.shape.product();
    for (size_t i = 0; i < count; ++i) add_mapping(*source, creation, i, depth);
    inherit_encoding(*source);
    int64_t bytes = 0;
    for (const Hdf5Source* each : source->behind()) {
      bytes += each->file.bytes();
      for (const FileStamp& raw : each->raw_files) bytes += raw.bytes();
    }
    require_plausible(source->header, bytes);
    return source;
  }

 private:
  void add_mapping(Hdf5Source& whole, hid_t creation, size_t i, int depth) {
    const std::string action = "read " + whole.header.description;
    const auto file = text_from([&](char* to, size_t size) { return H5Pget_virtual_filename(creation, i, to, size); });
    const auto name = text_from([&](char* to, size_t size) { return H5Pget_virtual_dsetname(creation, i, to, size); });
    const Hdf5Handle here(H5Pget_virtual_vspace(creation, i), action);
    const Hdf5Handle there(H5Pget_virtual_srcspace(creation, i), action);
    const auto add = [&](int64_t block) {
      add_source(whole, find(whole, with_block(file, block), with_block(name, block), depth), here, there);
    };
    if (with_block(file + name, 0) == with_block(file + name, 1)) return add(0);

    // The library ends a series at the first that is missing. One that comes soon after shows that this is a gap.
    constexpr int64_t kLookAhead = 16;
    const Endless series(here);
    for (int64_t block = 0, next = 0; block < next + kLookAhead; ++block) {
      const fs::path path = find_source(whole.file.path(), with_block(file, block));
      if (path.empty() || !has_link(path, with_block(name, block))) continue;
      series.select_block(here, next);
      add(next++);
    }
  }

  static void add_source(Hdf5Source& whole, const std::shared_ptr<const Hdf5Source>& source, hid_t here, hid_t there) {
    const Shape& shape = source->header.shape;
    const int64_t values = is_endless(there) ? Endless(there).values_within(shape) : H5Sget_select_npoints(here);
    if (!is_endless(there) && !has_all(shape, there, values)) {
      fail("{} is virtual, and takes {} values from {}, whose shape {} does not fit that; was that file replaced?",
           whole.header.description, values, source->header.description, shape.str());
    }
    whole.unmapped -= std::clamp<int64_t>(values, 0, whole.unmapped);
    whole.mappings.emplace_back(box_of(here)).source = source;
  }

  std::shared_ptr<const Hdf5Source> find(const Hdf5Source& whole, const std::string& file, const std::string& name,
                                         int depth) {
    const fs::path path = find_source(whole.file.path(), file);
    if (path.empty()) {
      fail("{} is virtual, and its source {} is missing; put it beside that file", whole.header.description, file);
    }
    std::shared_ptr<Hdf5Source>& source = known_[{path, name}];
    if (source) return source;
    source = survey(open_dataset(path, name), describe_dataset(path, name), depth + 1);
    source->path = path;
    source->name = name;
    return source;
  }

  std::map<std::pair<fs::path, std::string>, std::shared_ptr<Hdf5Source>> known_;
};

}  // namespace

std::shared_ptr<const Hdf5Source> survey(hid_t dataset, const std::string& description) {
  return Surveyor().survey(dataset, description, 0);
}

}  // namespace lockstep::data
