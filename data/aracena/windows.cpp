#include "lockstep/data/aracena/windows.hpp"

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "lockstep/data/aracena/doubts.hpp"
#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/genome/holdout.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::aracena {
namespace {

using Windows = std::vector<Window>;

/// This rank's share. Beside HDF5 arrays, which may fill the cache, it is small.
int64_t bytes_for_tiles(const Options& options, const Cache& cache) {
  const bool has_arrays =
      !genome::lists_tracks(options.reference) || !(options.targets.empty() || genome::lists_tracks(options.targets));
  return cache.capacity() / cache.options().local_ranks / (has_arrays ? 16 : 1);
}

/// With a table and one file of targets, a comma is part of the one name.
std::vector<std::string> individuals_of(const Options& options) {
  if (options.targets.empty() || options.individual.find(',') == std::string::npos) return {};
  const bool are_tracks = genome::lists_tracks(options.targets);
  const int64_t files = std::ssize(expand_files(options.targets));
  if (files == 1 && !are_tracks && !options.mapping.empty()) return {};
  std::vector<std::string> names;
  for (std::string& name : boost::split(names, options.individual, [](char letter) { return letter == ','; }))
    boost::trim(name);
  if (std::set(names.begin(), names.end()).size() < names.size()) fail("`individual` has a name twice");
  if (!are_tracks && std::ssize(names) != files) {
    fail("`individual` has {}, but `targets` has {}; give one for each, in the same order",
         counted(std::ssize(names), "name"), counted(files, "file"));
  }
  return names;
}

genome::Region region_of(const TrackFile& file, int64_t row) {
  if (file.regions().empty()) return {};
  const Region& region = file.regions()[row];
  return {region.chromosome_name(), region.start, region.end};
}

/// Without targets, the reference is paired with itself.
std::vector<Pair> pair_up(const TrackFile& reference, const TrackFile* targets, const std::string& table,
                          const std::string& individual) {
  if (targets != nullptr)
    return table.empty() ? pair_by_regions(reference, *targets) : pair_by_table(table, individual, reference, *targets);
  if (!table.empty()) return pair_by_table(table, std::string(kReferenceName), reference, reference);
  std::vector<Pair> pairs;
  for (const int64_t row : index_range(0, reference.windows())) pairs.push_back({row, row});
  return pairs;
}

void add_paired(Windows& windows, const Files& files, const std::string& table, const std::string& individual,
                Split split) {
  const TrackFile &reference = *files.reference.file, *targets = files.targets ? &*files.targets->file : nullptr;
  const auto add = [&](const std::vector<Pair>& pairs, int32_t owner, int64_t first_row) {
    for (const auto [ours, theirs] : pairs) {
      windows.push_back({region_of(reference, ours), {ours, first_row + theirs}, owner});
      windows.back().region.split = split;
    }
  };
  if (files.individuals.empty()) return add(pair_up(reference, targets, table, individual), 0, 0);
  int64_t first_row = 0;
  for (int32_t i = 0; i < std::ssize(files.individuals); ++i) {
    const TrackFile own(targets->arrays()[i].file, "targets");
    add(pair_up(reference, &own, table, files.individuals[i]), i, first_row);
    first_row += own.windows();
  }
}

Windows windows_of_arrays(const Files& files, const Options& options) {
  if (!options.regions.empty() || options.window_size)
    fail("`regions` and `window_size` are for bigWig files; HDF5 files have their own windows");
  const TrackFile &reference = *files.reference.file, *targets = files.targets ? &*files.targets->file : nullptr;
  if (targets != nullptr && reference.bins() != targets->bins()) {
    fail("{} has {} bins on its first axis, but {} has {}", reference.description(), reference.bins(),
         targets->description(), targets->bins());
  }
  Windows windows;
  add_paired(windows, files, options.mapping, options.individual, Split::kTrain);
  if (!options.val_mapping.empty())
    add_paired(windows, files, options.val_mapping, options.individual, Split::kValidation);
  if (!files.cache->options().warn) return windows;
  std::vector<Pair> pairs(windows.size());
  std::ranges::transform(windows, pairs.begin(), &Window::rows);
  for (const Side* side : files.sides())
    files.cache->warn(unused_files(*side->file, pairs, side->row, !options.mapping.empty()));
  if (targets != nullptr && options.mapping.empty()) files.cache->warn(unmatched_chromosomes(reference, *targets));
  return windows;
}

/// All of a file's windows, or those that are among `listed`, in that order and with those splits.
Windows windows_in(const Side& side, const std::vector<genome::Region>& listed, const Files& files) {
  const auto key = [](const genome::Region& region) {
    return std::tuple(genome::plain_name(region.chromosome), region.start, region.end);
  };
  const bool has_owners = side.row == &Pair::target && !files.individuals.empty();
  Windows windows;
  for (int64_t row = 0; row < side.file->windows(); ++row) {
    windows.push_back(
        {region_of(*side.file, row), {row, row}, has_owners ? static_cast<int32_t>(side.file->file_of(row)) : 0});
  }
  if (listed.empty()) return windows;
  std::map<decltype(key({})), Windows> by_region;
  for (const Window& window : std::exchange(windows, {})) by_region[key(window.region)].push_back(window);
  int64_t absent = 0;
  for (const genome::Region& region : listed) {
    const Windows& own = by_region[key(region)];
    absent += own.empty() ? 1 : 0;
    for (const Window& window : own) windows.emplace_back(window).region.split = region.split;
  }
  if (windows.empty())
    fail("none of `regions` is a window of {}, such as {}", side.description, region_of(*side.file, 0).str());
  if (absent > 0) files.cache->warn(fmt::format("{} lacks {} of `regions`", side.description, absent));
  return windows;
}

Windows resized(const Windows& windows, int64_t bases, bool covers_regions) {
  Windows all;
  for (const auto& [region, rows, individual] : windows) {
    for (const genome::Region& part : covers_regions ? region.covered_by(bases) : std::vector{region.centred(bases)})
      all.push_back({part, rows, individual});
  }
  return all;
}

int64_t bins_of(const Windows& windows, const Side* arrays, const Options& options) {
  const genome::Region& first = windows[0].region;
  for (const auto& [region, rows, individual] : windows) {
    if (region.length() == first.length()) continue;
    fail("{} and {} differ in length; `window_size` centres so many bases on each region", first.str(), region.str());
  }
  const int64_t bins =
      arrays != nullptr ? arrays->file->bins() : std::max<int64_t>(first.length() / options.bin_size, 1);
  if (bins * options.bin_size != first.length()) {
    fail("the windows have {} bases, as {} does, but {} of {} are {}; give `bin_size`, or `window_size`",
         first.length(), first.str(), counted(bins, "bin"), options.bin_size, bins * options.bin_size);
  }
  return bins;
}

Windows windows_of_signals(Files& files, const Options& options) {
  if (!options.mapping.empty())
    fail("`mapping` pairs the windows of two HDF5 files; with bigWig files, give `regions` or `val_chromosomes`");
  const Side* arrays = files.reference.file                   ? &files.reference
                       : files.targets && files.targets->file ? &*files.targets
                                                              : nullptr;
  if (arrays == nullptr && options.regions.empty()) fail("bigWig files need `regions`, a BED file of the windows");
  std::vector<genome::Region> listed;
  if (!options.regions.empty()) listed = genome::read_bed(options.regions, files.chromosomes, *files.cache);
  for (genome::Region& region : listed) region.split = options.heeds_splits ? region.split : Split::kTrain;
  Windows windows = arrays != nullptr ? windows_in(*arrays, listed, files) : Windows();
  for (size_t i = 0; i < listed.size() && arrays == nullptr; ++i) windows.push_back({listed[i]});
  if (options.window_size)
    windows = resized(windows, *options.window_size, options.covers_regions && arrays == nullptr);
  files.bins = bins_of(windows, arrays, options);

  std::vector<genome::Region> regions(windows.size());
  std::ranges::transform(windows, regions.begin(), &Window::region);
  for (const Side* side : files.sides()) {
    if (side->signals) side->signals->require_fit(regions, files.chromosomes, *files.cache);
  }
  for (int32_t individual = 1; individual < std::ssize(files.individuals) && files.targets->signals; ++individual) {
    for (size_t i = 0; i < regions.size(); ++i) windows.push_back({regions[i], windows[i].rows, individual});
  }
  return windows;
}

/// All individuals have a region in the same split, since they share its input.
void hold_out(Windows& windows, const Files& files, const Options& options) {
  std::vector<genome::Region> regions;
  std::vector<size_t> places;
  std::map<std::pair<std::string, Split>, size_t> place_of;
  for (const auto& [region, rows, individual] : windows) {
    const bool is_shared = !files.individuals.empty();
    places.push_back(is_shared ? place_of.try_emplace({region.str(), region.split}, regions.size()).first->second
                               : regions.size());
    if (places.back() == regions.size()) regions.push_back(region);
  }
  genome::hold_out(regions, {options.val_chromosomes, options.test_chromosomes, options.val_fraction, options.seed},
                   *files.cache);
  for (size_t i = 0; i < windows.size(); ++i) windows[i].region.split = regions[places[i]].split;
  if (!files.targets || !files.cache->options().warn) return;
  for (const Split held : {Split::kValidation, Split::kTest}) files.cache->warn(genome::overlaps(regions, held));
}

}  // namespace

Files::Files(const Options& options)
    : cache(options.cache ? options.cache : std::make_shared<Cache>()),
      tiles(std::make_shared<genome::TileCache>(bytes_for_tiles(options, *cache))),
      individuals(individuals_of(options)),
      reference(Side::reference(options, {cache, tiles})) {
  if (!options.targets.empty())
    targets = Side::targets(options, std::max<int64_t>(std::ssize(individuals), 1), {cache, tiles});
  for (const Side* side : sides()) {
    if (!side->signals) continue;
    if (chromosomes.all().empty()) chromosomes = genome::Chromosomes(side->signals->tracks()[0].file);
    side->signals->add_chromosomes(chromosomes);
  }
}

std::vector<const Side*> Files::sides() const {
  return targets ? std::vector{&reference, &*targets} : std::vector{&reference};
}

Windows list_windows(Files& files, const Options& options) {
  const bool has_signals = files.reference.signals || (files.targets && files.targets->signals);
  if (!has_signals) files.bins = files.reference.file->bins();
  Windows windows = has_signals ? windows_of_signals(files, options) : windows_of_arrays(files, options);
  hold_out(windows, files, options);
  return windows;
}

}  // namespace lockstep::data::aracena
