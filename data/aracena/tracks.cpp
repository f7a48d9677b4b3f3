#include "lockstep/data/aracena/tracks.hpp"

#include <algorithm>
#include <set>

#include "lockstep/data/aracena/regions.hpp"
#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/text/ranges.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::aracena {
namespace {

constexpr int64_t kMostAlongAxis = int64_t{1} << 26;  // Far beyond any genome; stops a damaged header early.

Hdf5Array open_signal(const std::filesystem::path& file, const std::string& name) {
  Hdf5Array signal(file, name);
  const Shape& stored = signal.shape();
  if (stored.size() != 3 || std::ranges::min(stored) < 1 || std::ranges::max(stored) > kMostAlongAxis) {
    fail("{} has shape {}, but should be (bins, tracks, windows)", signal.description(), stored.str());
  }
  return signal;
}

/// MATLAB and R write both arrays with their axes reversed.
bool has_reversed_axes(const Hdf5Array& signal, const Hdf5Header& regions) {
  const Shape& stored = signal.shape();
  const auto fits = [](const Shape& places, int64_t windows) {
    return places.size() == 3 && places[0] >= 1 && places[1] == 3 && places[2] == windows;
  };
  if (fits(regions.shape, stored[2])) return false;
  if (fits(reversed(regions.shape), stored[0])) return true;
  fail(
      "{} has shape {}, but (1, 3, {}) is needed to go with {}, which has shape {} and should be (bins, tracks, "
      "windows){}",
      regions.description, regions.shape.str(), stored[2], signal.description(), stored.str(),
      fits(regions.shape, stored[0]) ? kReversedAxes : "");
}

bool has(const std::filesystem::path& file, const std::string& name) {
  return std::ranges::count(hdf5_names(file), name) > 0;
}

/// `usual`, unless the file has one other array that can be meant.
std::string name_of_inputs(const std::filesystem::path& file, const std::string& usual) {
  if (has(file, usual)) return usual;
  const std::string only = only_dataset(file, [](const std::string& name, const Shape& shape) {
    return shape.size() == 3 && name != "regions" && name != "targets" && name != "predictions";
  });
  return only.empty() ? usual : only;
}

}  // namespace

std::vector<int64_t> choose_tracks(std::string_view list, std::string_view flag, int64_t count,
                                   std::string_view source) {
  if (list == "all") return index_range(0, count);
  std::vector<int64_t> tracks;
  for (const auto [first, last] : parse_ranges(list, flag, "a track")) {
    if (first < 0 || last >= count) {
      fail("{} {}: track {} is out of range, as {} has tracks 0 to {}", flag, list, first < 0 ? first : last, source,
           count - 1);
    }
    for (int64_t track = first; track <= last; ++track) tracks.push_back(track);
  }
  return tracks;
}

TrackFile::TrackFile(const std::string& files, const std::string& dataset, bool only_inputs) {
  const Files paths = expand_files(files);
  const std::string name = only_inputs ? name_of_inputs(paths[0], dataset) : dataset;
  const bool has_regions =
      !only_inputs || std::ranges::any_of(paths, [](const auto& file) { return has(file, "regions"); });
  for (const std::filesystem::path& file : paths) {
    const Hdf5Array signal = open_signal(file, name);
    const bool is_reversed = has_regions && has_reversed_axes(signal, read_hdf5_header(file, "regions"));
    const Shape shape = is_reversed ? reversed(signal.shape()) : signal.shape();
    if (arrays_.empty()) {
      description_ = signal.description();
      is_reversed_ = is_reversed;
      bins_ = shape[0];
      stored_tracks_ = shape[1];
    }
    if (is_reversed != is_reversed_)
      fail("{} and {} have their axes in opposite orders", description_, signal.description());
    if (has_regions) std::ranges::move(read_regions(file, is_reversed, gaps_), std::back_inserter(regions_));
    ends_.push_back((ends_.empty() ? 0 : ends_.back()) + shape[2]);
    arrays_.push_back({file, name});
  }
  if (arrays_.size() > 1) description_ = fmt::format("dataset {} of {}", name, files);
  if (has_regions && name == dataset) return;
  remark_ = fmt::format("the inputs are {}, taken as {} of {} and {}", description_, counted(windows(), "window"),
                        counted(bins_, "bin"), counted(stored_tracks_, "track"));
}

size_t TrackFile::file_of(int64_t window) const { return std::ranges::upper_bound(ends_, window) - ends_.begin(); }

void TrackFile::select(std::string_view list, std::string_view flag, std::shared_ptr<Cache> cache) {
  tracks_ = choose_tracks(list, flag, stored_tracks_, description_);
  const std::set distinct(tracks_.begin(), tracks_.end());
  distinct_tracks_.assign(distinct.begin(), distinct.end());
  const SampleSpec spec{.arrays = arrays_, .sample_axis = 2, .picks = {{1, distinct_tracks_}}};
  if (cache) {
    cache->say(remark_);
    cache->warn(gaps_);
  }
  samples_ = std::make_unique<CachedSamples>(is_reversed_ ? spec.with_reversed_axes(3) : spec, std::move(cache));
}

void TrackFile::read(std::span<const int64_t> wanted, float* out) const {
  if (tracks_ == distinct_tracks_) return samples_->read(wanted, out);
  std::vector<float> values(wanted.size() * bins_ * distinct_tracks_.size());
  samples_->read(wanted, values.data());
  std::vector<int64_t> places;
  places.reserve(tracks_.size());
  for (const int64_t track : tracks_) {
    places.push_back(std::ranges::lower_bound(distinct_tracks_, track) - distinct_tracks_.begin());
  }
  for (size_t bin = 0; bin < values.size(); bin += distinct_tracks_.size()) {
    for (const int64_t place : places) *out++ = values[bin + place];
  }
}

}  // namespace lockstep::data::aracena
