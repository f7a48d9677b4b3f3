#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/classification.hpp>

#include <algorithm>
#include <cmath>
#include <map>

#include "lockstep/data/files/file_list.hpp"
#include "lockstep/data/genome/bigwig.hpp"
#include "lockstep/data/genome/track.hpp"
#include "lockstep/data/text/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::genome {
namespace {

namespace fs = std::filesystem;
using Row = std::vector<Cell>;

/// Basenji's targets.txt.
class TargetTable {
 public:
  explicit TargetTable(const fs::path& file) : file_(file), rows_(read_table(file)) {
    std::erase_if(rows_, [](const Row& row) { return row[0].text.starts_with('#') && !has_file(row); });
    const auto header = std::ranges::find_if(rows_, has_file);
    if (header == rows_.end()) fail("{} is neither a bigWig file nor a table with a column named file", file.string());
    header_ = *header;
    for (Cell& name : header_) std::ranges::replace_if(name.text, boost::is_any_of(" .-"), '_');
    rows_.erase(rows_.begin(), header + 1);
    if (rows_.empty()) fail("{} has no tracks", file.string());
    for (const Cell& name : header_) {
      if (name.text.empty() ||
          std::ranges::count_if(header_, [&](const Cell& each) { return each.is(name.text); }) == 1)
        continue;
      fail("{} has two columns named {}", file.string(), name.text);
    }
  }

  std::vector<Track> tracks(const TrackOptions& options) const {
    std::vector<Track> all;
    for (const Row& row : rows_) {
      const Cell *file = cell(row, "file"), *name = cell(row, "identifier");
      if (file == nullptr) fail("{}: the track has no file", place_of(row[0]));
      Track& track =
          all.emplace_back(Track{name != nullptr ? name->text : "", locate(file->text), all.size(), options.pooling});
      track.scale = number(row, "scale", -INFINITY).value_or(1);
      track.clip_soft = number(row, "clip_soft", 0);
      track.clip = number(row, "clip", 0);
      track.convention = options.convention;
      if (const Cell* statistic = cell(row, "sum_stat")) set_statistic(track, *statistic);
    }
    return all;
  }

  /// Says whether the table has any. `strand_pair` goes by the column of indices, or else counts the rows from 0.
  bool set_partners(std::vector<Track>& tracks) const {
    if (std::ranges::none_of(rows_, [&](const Row& row) { return cell(row, "strand_pair") != nullptr; })) return false;
    const bool is_numbered =
        header_[0].text.empty() || header_[0].is("index") || header_[0].text.starts_with("Unnamed");
    std::map<double, size_t> places;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Cell* index = cell(rows_[i], "index");
      const auto own = index != nullptr ? index->number() : is_numbered ? rows_[i][0].number() : std::nullopt;
      if (!places.emplace(own.value_or(i), i).second) fail("{}: two tracks have this index", place_of(rows_[i][0]));
    }
    for (size_t i = 0; i < rows_.size(); ++i) {
      const std::optional<double> partner = number(rows_[i], "strand_pair", 0);
      if (partner && !places.contains(*partner))
        fail("{}: strand_pair is {}, but no track has that index", place_of(rows_[i][0]), *partner);
      if (partner) tracks[i].partner = places[*partner];
    }
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (tracks[tracks[i].partner].partner == i) continue;
      fail("{}: the strand_pair is the track of line {}, whose own strand_pair is another", place_of(rows_[i][0]),
           rows_[tracks[i].partner][0].line);
    }
    return true;
  }

 private:
  static bool has_file(const Row& row) {
    return std::ranges::any_of(row, [](const Cell& each) { return each.is("file"); });
  }

  std::string place_of(const Cell& cell) const { return fmt::format("{}, line {}", file_.string(), cell.line); }

  /// Null if there is no such column, or the row has nothing in it.
  const Cell* cell(const Row& row, std::string_view column) const {
    const size_t at =
        std::ranges::find_if(header_, [&](const Cell& each) { return each.is(column); }) - header_.begin();
    return at < std::min(header_.size(), row.size()) && !row[at].is_missing() ? &row[at] : nullptr;
  }

  std::optional<double> number(const Row& row, std::string_view column, double least) const {
    const Cell* found = cell(row, column);
    if (found == nullptr) return std::nullopt;
    if (const std::optional<double> value = found->number(); value && *value >= least) return value;
    fail("{}: {} must be a number{}, not '{}'{}", place_of(*found), column, least == 0 ? " of 0 or more" : "",
         found->text, found->doubt());
  }

  /// Beside the table, or else from the working folder, as Basenji takes it.
  fs::path locate(const fs::path& file) const {
    std::error_code ignored;
    return fs::exists(file_.parent_path() / file, ignored) ? file_.parent_path() / file : file;
  }

  void set_statistic(Track& track, const Cell& statistic) const {
    using enum Pooling;
    using enum Track::Squash;
    static const std::map<std::string, std::pair<Pooling, Track::Squash>> kStatistics = {
        {"sum", {kSum, kNone}},   {"sum_sqrt", {kSum, kRoot}},   {"sum_exp75", {kSum, kThreeQuarters}},
        {"mean", {kMean, kNone}}, {"mean_sqrt", {kMean, kRoot}}, {"peak", {kMean, kPeak}},
        {"avg", {kMean, kNone}},  {"avg_sqrt", {kMean, kRoot}},  {"median", {kMedian, kNone}},
        {"max", {kMax, kNone}}};
    const auto found = kStatistics.find(boost::to_lower_copy(statistic.text));
    if (found == kStatistics.end()) {
      fail("{}: sum_stat must be sum, sum_sqrt, sum_exp75, mean, mean_sqrt, median, max or peak, not '{}'",
           place_of(statistic), statistic.text);
    }
    std::tie(track.pooling, track.squash) = found->second;
  }

  fs::path file_;
  Row header_;
  Table rows_;
};

bool is_table(const fs::path& file) {
  const std::string extension = boost::to_lower_copy(file.extension().string());
  return extension == ".txt" || extension == ".tsv" || extension == ".csv";
}

/// After their files, and where those have one name, after their folders too.
void name_tracks(std::vector<Track>& tracks) {
  std::map<fs::path, int> stems;
  for (const Track& track : tracks) ++stems[track.file.stem()];
  std::map<std::string, const Track*> named;
  for (Track& track : tracks) {
    const std::string stem = track.file.stem(),
                      folder = fs::absolute(track.file).lexically_normal().parent_path().filename();
    if (track.name.empty()) track.name = stems[stem] > 1 ? fmt::format("{}_{}", folder, stem) : stem;
    if (const auto [other, is_new] = named.emplace(track.name, &track); !is_new) {
      fail("the tracks of {} and {} are both named {}", other->second->file.string(), track.file.string(), track.name);
    }
  }
}

}  // namespace

bool lists_tracks(const std::string& files) {
  const fs::path first = expand_files(files)[0];
  return is_bigwig(first) || is_table(first);
}

std::vector<Track> list_tracks(const std::string& files, const TrackOptions& options) {
  const Files paths = expand_files(files);
  std::vector<Track> tracks;
  bool has_partners = false;
  if (paths.size() == 1 && is_table(paths[0])) {
    const TargetTable table(paths[0]);
    tracks = table.tracks(options);
    has_partners = table.set_partners(tracks);
  } else {
    for (const fs::path& file : paths) tracks.push_back({"", file, tracks.size(), options.pooling});
  }
  name_tracks(tracks);
  if (has_partners || !options.stranded) return tracks;
  if (tracks.size() % 2 != 0) fail("`stranded` needs the tracks in pairs, but there are {}", tracks.size());
  for (Track& track : tracks) track.partner ^= 1;
  return tracks;
}

std::string unpaired_strands(std::span<const Track> tracks) {
  for (size_t i = 0; i < tracks.size(); ++i) {
    const std::string name = boost::to_lower_copy(tracks[i].name);
    const auto ends_in = [&](std::string_view word) { return name.ends_with(word); };
    if (tracks[i].partner != i || std::ranges::none_of(std::array{"minus", "neg", "rev", "reverse", "-"}, ends_in))
      continue;
    return fmt::format(
        "{} seems to be of one strand, but stays in its place when a window is reversed; give `stranded`",
        tracks[i].name);
  }
  return "";
}

}  // namespace lockstep::data::genome
