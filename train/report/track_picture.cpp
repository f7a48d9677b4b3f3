#include "lockstep/train/report/track_picture.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "lockstep/engine/ops.hpp"
#include "lockstep/train/report/chart.hpp"

namespace lockstep::report {
namespace {

using data::genome::Region;
using Values = std::span<const float>;

constexpr int64_t kMostTracks = 4, kMostPoints = 1024, kCandidates = 16, kMostEarlier = 3;

/// The picture's sums are a row for the loss, and then each candidate window's rows, by track and by kind. A row has
/// the sum of the bins that went into it, and of the times that it was added to, and then its points.
enum Kind { kObserved, kPredicted, kInput, kKinds };
enum Column { kBins, kTimes, kPoints, kRowWidth = kPoints + kMostPoints };

/// Neighbouring bins share a point if there are too many.
void add_to_row(Values bins, float times, float* row) {
  const int64_t length = std::ssize(bins), points = std::min(length, kMostPoints);
  row[kBins] += static_cast<float>(length) * times;
  row[kTimes] += times;
  for (int64_t point = 0; point < points; ++point) {
    const Values own = bins.first((point + 1) * length / points).subspan(point * length / points);
    row[kPoints + point] += times * std::accumulate(own.begin(), own.end(), 0.F) / static_cast<float>(own.size());
  }
}

/// Its bins lie evenly over the region, or else are counted from 0.
std::vector<Point> points_of(const float* row, const std::optional<Region>& region) {
  if (row[kTimes] == 0) return {};
  const double bins = std::round(row[kBins] / row[kTimes]), count = std::min<double>(bins, kMostPoints);
  const double start = region ? region->start : -0.5, step = (region ? region->length() : bins) / count;
  std::vector<Point> points;
  points.reserve(kMostPoints);
  for (int i = 0; i < count; ++i) points.push_back({start + step * (i + 0.5), row[kPoints + i] / row[kTimes]});
  return points;
}

class TrackPicture {
 public:
  explicit TrackPicture(TrackView view)
      : view_(std::move(view)),
        tracks_(view_.names.empty() ? kMostTracks : std::min(std::ssize(view_.names), kMostTracks)) {}

  int64_t width() const { return at(kCandidates, 0, kObserved); }

  void add(const ScoredBatch& batch, std::span<const int64_t> indices, const data::Dataset& set,
           std::span<float> sums) {
    const TrackValues values = view_.values(batch);
    if (values.losses.defined()) add_to_row(mean(values.losses, {0, 1}).to_vector(), indices.size(), sums.data());
    const Memory& memory = memory_of(set);
    for (int64_t row = 0; row < std::ssize(indices); ++row) {
      const int64_t candidate = indices[row] - memory.first;
      if (candidate < 0 || candidate >= memory.candidates) continue;
      for (const auto& [kind, all] :
           {std::pair{kObserved, values.observed}, {kPredicted, values.predicted}, {kInput, values.input}}) {
        for (int64_t track = 0; all.defined() && track < std::min(tracks_, all.size(1)); ++track)
          add_to_row(select(select(all, 0, row), 0, track).to_vector(), 1, &sums[at(candidate, track, kind)]);
      }
    }
  }

  /// It keeps rounds 1, 4, 16 and so on.
  void remember(Values sums, const data::Dataset& set, int64_t earlier) {
    Memory& memory = memory_of(set);
    memory.round = earlier + 1;
    if (const auto round = static_cast<uint64_t>(memory.round);
        !std::has_single_bit(round) || std::countr_zero(round) % 2 != 0)
      return;
    const Values rows = rows_of(strongest(sums), sums);
    memory.earlier[memory.round].assign(rows.begin(), rows.end());
  }

  Markup draw(Values sums, const data::Dataset& set) {
    constexpr double kHeight = 170;
    const Memory& memory = memory_of(set);
    const int64_t candidate = strongest(sums);
    const std::string window = set.describe(memory.first + candidate);
    const std::optional<Region> region = data::genome::region_in(window);
    std::vector<Chart> charts;
    for (int64_t track = 0; track < tracks_ && sums[at(candidate, track, kObserved) + kTimes] > 0; ++track) {
      const std::string name = view_.names.empty() ? fmt::format("Track {}", track) : shortened(view_.names[track], 30);
      Chart& chart = charts.emplace_back(
          Chart{.title = fmt::format("{}, {}", name, window), .x_label = region ? region->chromosome : "bin"});
      chart.series = series_of(track, rows_of(candidate, sums), memory, region);
    }
    if (sums[kTimes] > 0)
      charts.push_back({"Loss along the window, over all windows", "bin", "", {{points_of(sums.data(), {}), 1}}});
    Markup panels;
    for (double top = 0; Chart & chart : charts) {
      chart.width = kPageWidth;
      chart.height = kHeight;
      panels += placed({0, std::exchange(top, top + kHeight)}, report::draw(chart));
    }
    return drawing(kPageWidth, kHeight * charts.size(), panels);
  }

 private:
  /// Of one data set.
  struct Memory {
    int64_t first = 0, candidates = kCandidates, round = 0;
    std::map<int64_t, std::vector<float>> earlier;
  };

  int64_t at(int64_t candidate, int64_t track, Kind kind) const {
    return kRowWidth * (1 + (candidate * tracks_ + track) * kKinds + kind);
  }
  Values rows_of(int64_t candidate, Values sums) const {
    return sums.first(at(candidate + 1, 0, kObserved)).subspan(at(candidate, 0, kObserved));
  }

  Memory& memory_of(const data::Dataset& set) {
    const auto [entry, is_new] = memories_.try_emplace(&set);
    for (int64_t index = 0; is_new && view_.position && index < set.size(); ++index) {
      const std::optional<Region> region = data::genome::region_in(set.describe(index));
      if (region && region->contains(*view_.position)) return entry->second = {index, 1};
    }
    return entry->second;
  }

  int64_t strongest(Values sums) const {
    std::array<double, kCandidates> signals{};
    for (int64_t candidate = 0; candidate < kCandidates; ++candidate) {
      const Values row = sums.subspan(at(candidate, 0, kObserved), kRowWidth);
      for (const float value : row.subspan(kTimes)) signals[candidate] += value > 0 ? value : 0;
    }
    return std::ranges::max_element(signals) - signals.begin();
  }

  std::vector<Series> series_of(int64_t track, Values rows, const Memory& memory,
                                const std::optional<Region>& region) const {
    const auto points = [&](Values all, Kind kind) {
      return points_of(&all[kRowWidth * (track * kKinds + kind)], region);
    };
    std::vector<Series> all = {{.points = points(rows, kObserved), .colour = 7, .name = "observed"},
                               {.points = points(rows, kInput), .colour = 2, .name = "input"}};
    auto shown = memory.earlier.lower_bound(memory.round);
    for (int64_t count = 0; count < kMostEarlier && shown != memory.earlier.begin(); ++count) {
      const auto& [round, then] = *--shown;
      all.insert(all.begin() + 2, {points(then, kPredicted), 3 + size_t(count), Series::Style::kDashed,
                                   fmt::format("{} {}", view_.round, round)});
    }
    all.push_back({.points = points(rows, kPredicted), .colour = 0, .name = "predicted"});
    std::erase_if(all, [](const Series& series) { return series.points.empty(); });
    return all;
  }

  TrackView view_;
  int64_t tracks_;
  std::map<const data::Dataset*, Memory> memories_;
};

}  // namespace

Picture track_picture(TrackView view) {
  const auto picture = std::make_shared<TrackPicture>(std::move(view));
  const auto draw = [picture](std::span<const PicturedSample> all, const data::Dataset& set) {
    return picture->draw(all[0].values, set);
  };
  return {.samples = 1,
          .width = picture->width(),
          .draw = draw,
          .add = std::bind_front(&TrackPicture::add, picture),
          .remember = std::bind_front(&TrackPicture::remember, picture)};
}

}  // namespace lockstep::report
