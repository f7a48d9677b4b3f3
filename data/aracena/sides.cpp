#include "lockstep/data/aracena/sides.hpp"

#include <algorithm>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::aracena {
namespace {

constexpr int64_t kUsualTrack = 4766;

void choose_arrays(Side& side, std::string_view list, std::string_view option, const std::shared_ptr<Cache>& cache) {
  side.file->select(list, option, cache);
  side.description = side.file->description();
  side.tracks = side.file->tracks();
}

std::vector<std::string> names_in(const TrackFile& arrays, Cache& cache) {
  constexpr const char* kDataset = "track_names";
  const std::filesystem::path& file = arrays.arrays()[0].file;
  if (std::ranges::count(hdf5_names(file), kDataset) == 0) return {};
  const Hdf5Header header = read_hdf5_header(file, kDataset);
  if (header.type_name != "text" || header.shape.product() != arrays.stored_tracks()) {
    cache.warn(fmt::format("{} is not a text for each of {}, and is not used", header.description,
                           counted(arrays.stored_tracks(), "track")));
    return {};
  }
  const std::vector<std::string> all = read_hdf5_texts(file, kDataset);
  std::vector<std::string> chosen;
  for (const int64_t track : arrays.tracks()) chosen.push_back(all[track]);
  return chosen;
}

/// Only the files that are chosen are opened.
void choose_signals(Side& side, const std::string& files, std::string_view list, std::string_view option,
                    int64_t individuals, const std::shared_ptr<genome::TileCache>& tiles) {
  const std::vector<genome::Track> all = genome::list_tracks(files, {.pooling = genome::Pooling::kMean});
  if (all.size() % individuals != 0) {
    fail("`targets` has {}, which {} cannot share evenly", counted(std::ssize(all), "track"),
         counted(individuals, "individual"));
  }
  const int64_t each = std::ssize(all) / individuals;
  side.description = files;
  side.tracks = choose_tracks(list, option, each, files);
  std::vector<genome::Track> chosen;
  for (int64_t individual = 0; individual < individuals; ++individual) {
    for (const int64_t track : side.tracks) chosen.push_back(all[individual * each + track]);
  }
  for (size_t i = 0; i < chosen.size() && individuals == 1; ++i) side.names.push_back(chosen[i].name);
  side.signals.emplace(std::move(chosen), tiles);
}

}  // namespace

Side Side::reference(const Options& options, const Caches& caches) {
  Side side{&Pair::reference};
  const std::string& list = options.input_tracks;
  if (genome::lists_tracks(options.reference)) {
    choose_signals(side, options.reference, list.empty() ? "all" : list, "`input_tracks`", 1, caches.tiles);
    return side;
  }
  side.file.emplace(options.reference, "ref_epigenome", /*only_inputs=*/options.targets.empty());
  const std::string usual = std::to_string(side.file->stored_tracks() > kUsualTrack ? kUsualTrack : 0);
  choose_arrays(side, list.empty() ? usual : list, "`input_tracks`", caches.arrays);
  return side;
}

Side Side::targets(const Options& options, int64_t individuals, const Caches& caches) {
  Side side{&Pair::target};
  if (genome::lists_tracks(options.targets)) {
    choose_signals(side, options.targets, options.target_tracks, "`target_tracks`", individuals, caches.tiles);
    return side;
  }
  side.file.emplace(options.targets, "targets");
  choose_arrays(side, options.target_tracks, "`target_tracks`", caches.arrays);
  side.names = names_in(*side.file, *caches.arrays);
  return side;
}

void Side::read(std::span<const Window> windows, int64_t bins, WorkerPool& workers, float* out) const {
  if (file) {
    std::vector<int64_t> rows;
    for (const Window& window : windows) rows.push_back(window.rows.*row);
    return file->read(rows, out);
  }
  const int64_t count = std::ssize(windows), width = std::ssize(tracks);
  workers.for_each(count * width, [&](int64_t job) {
    const int64_t sample = job % count, track = job / count;  // All rows of one file come together, while it is open.
    const int64_t first = row == &Pair::target ? windows[sample].individual * width : 0;
    std::vector<float> values(bins);
    signals->read(first + track, windows[sample].region, values);
    for (int64_t bin = 0; bin < bins; ++bin) out[(sample * bins + bin) * width + track] = values[bin];
  });
}

}  // namespace lockstep::data::aracena
