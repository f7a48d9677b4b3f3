// The parts of a page that say which run won, and what made the difference.

#include <algorithm>
#include <cmath>
#include <map>

#include "lockstep/data/text/number.hpp"
#include "lockstep/train/report/chart.hpp"
#include "lockstep/train/report/standings.hpp"

namespace lockstep::report {
namespace {

using Row = Standings::Row;

constexpr size_t kMostRows = 200, kMostScores = 6, kMostPlots = 12;

struct Dot {
  const Row* row;
  double score;
};

/// Those with a score, best first, but for any that are so far behind that they would flatten the others.
std::vector<Dot> dots_of(const Standings& standings, int64_t& left_out) {
  std::vector<Dot> dots;
  for (const Row& row : standings.rows) {
    if (const double score = value_in(row.scores, standings.monitor); std::isfinite(score))
      dots.push_back({&row, score});
  }
  if (dots.size() < 5) return dots;
  const double best = dots[0].score,
               reach = std::max(20 * std::abs(dots[dots.size() / 2].score - best), std::abs(best));
  left_out =
      static_cast<int64_t>(std::erase_if(dots, [&](const Dot& dot) { return std::abs(dot.score - best) > reach; }));
  return dots;
}

/// Where each value of a setting lies. Numbers that span decades go by their logarithms, and words side by side.
std::map<std::string, double> lay_out(std::span<const Dot> dots, size_t setting, Chart& chart) {
  std::map<std::string, double> places;
  for (const Dot& dot : dots) {
    const std::string& text = dot.row->settings[setting];
    places[text] = data::plain_number(text).value_or(kernels::kNaN);
  }
  double least = kernels::kInfinity, most = -least;
  bool are_numbers = true, are_whole = true;
  for (const auto& [text, value] : places) {
    are_numbers = are_numbers && std::isfinite(value) && std::abs(value) < 1e15;
    are_whole = are_whole && value == std::floor(value);
    least = std::min(least, value);
    most = std::max(most, value);
  }
  chart.whole_x = are_whole;
  if (are_numbers && (least <= 0 || most < 20 * least)) return places;
  if (are_numbers) {
    for (auto& [text, value] : places) value = std::log10(value);
    const int first = static_cast<int>(std::floor(std::log10(least))),
              last = static_cast<int>(std::ceil(std::log10(most)));
    for (int power = first; power <= last; power += 1 + (last - first) / 7)
      chart.x_ticks.emplace_back(power, fmt::format("{:g}", std::pow(10, power)));
    return places;
  }
  const size_t letters = std::max<size_t>(48 / places.size(), 6), step = 1 + places.size() / 9;
  chart.x_ticks = {{-0.5, ""}, {static_cast<double>(places.size()) - 0.5, ""}};
  for (size_t i = 0; auto& [text, place] : places) {
    place = static_cast<double>(i);
    if (i++ % step == 0)
      chart.x_ticks.emplace_back(place, text.empty() ? "not set" : shortened(text, letters, /*keeps_end=*/true));
  }
  return places;
}

}  // namespace

Markup winner_line(const Standings& standings) {
  if (standings.rows.empty() || standings.rows[0].scores.empty()) return {};
  const Row& best = standings.rows[0];
  Markup settings;
  for (size_t i = 0; i < std::min(standings.settings.size(), kMostPlots); ++i) {
    if (!best.settings[i].empty()) settings += markup(" --{} {}", standings.settings[i], best.settings[i]);
  }
  return markup(R"(<p class="verdict">The best {} is <b>{}</b>, with {} <b>{:.4g}</b> in epoch {}.<code>{}</code></p>)",
                standings.noun, best.name, standings.monitor, value_in(best.scores, standings.monitor), best.best_epoch,
                settings);
}

std::pair<Markup, Markup> table_of(const Standings& standings) {
  std::vector<std::string> names = standings.score_names();
  std::ranges::stable_partition(names, [&](const std::string& name) { return name == standings.monitor; });
  names.resize(std::min(names.size(), kMostScores));
  Markup head = markup("<th>{}</th>", standings.noun), body;
  for (const std::string& name : standings.settings) head += markup("<th>--{}</th>", name);
  head += markup("<th>state</th><th>best epoch</th>");
  for (const std::string& name : names) head += markup("<th>{}</th>", name);
  for (const Row& row : std::span(standings.rows).first(std::min(standings.rows.size(), kMostRows))) {
    Markup cells = markup("<td>{}</td>", row.colour ? swatch(*row.colour, row.name) : markup("<i></i>{}", row.name));
    for (const std::string& value : row.settings) cells += markup("<td>{}</td>", value);
    cells += markup("<td>{}</td>", row.state);
    if (row.scores.empty()) {
      cells += markup(R"(<td class="note" colspan="{}">{}</td>)", 1 + names.size(), row.note);
    } else {
      cells += markup("<td>{} of {}</td>", row.best_epoch, row.epochs);
      for (const std::string& name : names) {
        const double score = value_in(row.scores, name);
        cells += markup("<td>{}</td>", std::isnan(score) ? "" : fmt::format("{:.4g}", score));
      }
    }
    body += markup("<tr>{}</tr>\n", cells);
  }
  if (standings.rows.size() > kMostRows)
    body += markup(R"(<tr><td colspan="3">The CSV file has {} more.</td></tr>)", standings.rows.size() - kMostRows);
  return {markup("<tr>{}</tr>", head), body};
}

Markup plots_of(const Standings& standings) {
  int64_t left_out = 0;
  const std::vector<Dot> dots = dots_of(standings, left_out);
  Markup plots;
  for (size_t setting = 0; setting < std::min(standings.settings.size(), kMostPlots) && dots.size() > 1; ++setting) {
    Chart chart{.title = "--" + shortened(standings.settings[setting], 20),
                .x_label = left_out > 0 ? fmt::format("without {} far behind", left_out) : "",
                .y_label = standings.monitor};
    const std::map<std::string, double> places = lay_out(dots, setting, chart);
    chart.series = {{.colour = 7, .style = Series::Style::kDots, .name = "cut short"},
                    {.colour = 0, .style = Series::Style::kDots, .name = "finished"},
                    {.colour = 1, .style = Series::Style::kDots, .name = "best"}};
    for (const auto& [row, score] : dots) {
      const size_t series = row == dots[0].row ? 2 : row->state == "finished" ? 1 : 0;
      chart.series[series].points.push_back({places.at(row->settings[setting]), score});
    }
    std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
    plots += draw(chart);
  }
  return plots;
}

}  // namespace lockstep::report
