#include "lockstep/train/report/page.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/report/chart.hpp"

namespace lockstep::report {
namespace {

using Runs = std::span<const Run>;
using Entries = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kStyle = R"(
body { font: 14px/1.45 system-ui, sans-serif; color: #111; background: #f5f6f7; max-width: 1164px; margin: 20px auto;
       padding: 0 16px; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 0 6px }
h2 { font-size: 16px; margin: 22px 0 8px }
p { color: #444; margin: 2px 0 }
section { display: flex; flex-wrap: wrap; gap: 12px; align-items: flex-start }
figure { margin: 0; max-width: 100% }
figcaption { color: #444; margin-bottom: 4px }
svg, img { display: block; max-width: 100%; height: auto; border-radius: 6px }
.sheet { background: #fff; border-radius: 6px; padding: 8px 4px; max-width: 100%; max-height: 560px; overflow: auto;
         box-sizing: border-box }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 2px 12px; text-align: left; vertical-align: top; min-width: 5em; max-width: 44em }
tbody th { font-weight: normal; color: #444; white-space: nowrap }
.figure { white-space: nowrap }
.key { display: inline-block; margin-right: 20px }
.verdict { color: #111; font-size: 16px; margin: 10px 0 }
.verdict b { margin-right: 2px }
code { margin-left: 8px; color: #444 }
thead th { white-space: nowrap; max-width: none }
.ranking td { white-space: nowrap; max-width: none }
.ranking td.note { white-space: normal; min-width: 30em; color: #444 }
.ranking tbody tr:first-child { background: #e3f1e8 }
.differs { background: #fff4d6 }
i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
.bar { display: flex; width: 240px; height: 14px; margin-top: 3px }
)";

Markup section(std::string_view title, const Markup& parts) {
  return parts.source.empty() ? parts : markup("<h2>{}</h2>\n<section>{}</section>\n", title, parts);
}

Markup sheet(const Markup& head, const Markup& rows, std::string_view kind = "") {
  if (rows.source.empty()) return {};
  return markup(R"(<div class="sheet {}"><table><thead>{}</thead><tbody>{}</tbody></table></div>)", kind, head, rows);
}

struct Column {
  Markup head;
  Entries entries;
};

/// A row for each name. With `marks_differences`, rows that differ come first. Columns may have no heads.
Markup table(std::span<const Column> columns, std::string_view corner = "", bool marks_differences = false) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::string>> values;
  Markup head, first, others;
  for (size_t i = 0; i < columns.size(); ++i) {
    for (const auto& [name, value] : columns[i].entries) {
      const auto [row, is_new] = values.try_emplace(name, columns.size());
      if (is_new) names.push_back(name);
      row->second[i] = value;
    }
    head += markup("<th>{}</th>", columns[i].head);
  }
  for (const std::string& name : names) {
    const std::vector<std::string>& row = values[name];
    const bool differs = marks_differences && std::ranges::count(row, row[0]) < std::ssize(row);
    Markup cells;
    for (const std::string& value : row) cells += markup("<td>{}</td>", value);
    (differs ? first : others) +=
        markup("<tr class=\"{}\"><th>{}</th>{}</tr>\n", differs ? "differs" : "", name, cells);
  }
  return sheet(columns.size() > 1 ? markup("<tr><td>{}</td>{}</tr>", corner, head) : Markup(), first += others);
}

template <class EntriesOf>
std::vector<Column> column_for_each(Runs runs, const EntriesOf& entries_of) {
  std::vector<Column> columns;
  for (const Run& run : runs) columns.push_back({swatch(columns.size(), run.name), entries_of(run)});
  return columns;
}

/// As in "val_loss 0.25": the monitor, and the first scores of validation.
Markup headline_scores(const Run& run, const Scores& scores) {
  Markup parts;
  Scores first = validation_in(scores);
  first.resize(std::min<size_t>(first.size(), 2));
  if (std::ranges::count(first, run.monitor, &Scores::value_type::first) == 0)
    first.emplace(first.begin(), run.monitor, value_in(scores, run.monitor));
  for (const auto& [name, value] : first) parts += markup(" {} <b>{:.4g}</b>", name, value);
  return parts;
}

/// Which colour each run has. One run needs none. It gets its best and last scores there, as do the means of folds.
Markup keys(Runs runs, bool is_ranked) {
  const auto key = [](const Markup& content) { return markup(R"(<span class="key">{}</span>)", content); };
  Markup parts;
  if (!is_ranked && !runs.empty() && !runs[0].best.scores.empty()) {
    const Run& run = runs[0];
    Markup line = key(
        markup("{}:{}", runs.size() > 1 ? "Mean of the best epochs" : fmt::format("Best, in epoch {}", run.best.epoch),
               headline_scores(run, run.best.scores)));
    if (!run.epochs.empty())
      line += key(markup("Last, in epoch {}:{}", run.last_epoch, headline_scores(run, run.epochs.back())));
    parts = markup(R"(<p class="verdict">{}</p>)", line);
  }
  Markup colours;
  for (size_t i = 0; i < runs.size() && runs.size() > 1 && !is_ranked; ++i) colours += key(swatch(i, runs[i].name));
  return parts += markup("<p>{}</p>\n", colours);
}

Entries formatted(const Scores& scores) {
  Entries entries;
  for (const auto& [name, value] : scores) entries.emplace_back(name, fmt::format("{:.4g}", value));
  return entries;
}

/// The test data is scored with the best weights, so its scores go with these.
Entries best_scores(const Run& run) {
  Standings::Row row;
  row.take_results(run.best.epoch, run.best.scores, run.metrics, run.last_epoch);
  Entries entries = formatted(row.scores);
  if (!run.best.scores.empty()) entries.emplace(entries.begin(), "epoch", std::to_string(run.best.epoch));
  return entries;
}

Entries last_scores(const Run& run) {
  if (run.epochs.empty()) return {};
  Scores scores;
  std::ranges::copy_if(run.epochs.back(), std::back_inserter(scores),
                       [](const auto& each) { return each.first.starts_with("train_"); });
  std::ranges::copy(validation_in(run.epochs.back()), std::back_inserter(scores));
  Entries entries = formatted(scores);
  entries.emplace(entries.begin(), "epoch", std::to_string(run.last_epoch));
  return entries;
}

Markup results(Runs runs) {
  Markup parts;
  if (runs.size() == 1) {
    parts =
        table(std::array{Column{markup("best"), best_scores(runs[0])}, Column{markup("last"), last_scores(runs[0])}});
  } else {
    parts = table(column_for_each(runs, best_scores), "best") += table(column_for_each(runs, last_scores), "last");
  }
  return parts += table(column_for_each(runs, [](const Run& run) { return run.facts; }));
}

Markup settings(Runs runs) {
  const auto entries_of = [](const Run& run) {
    Entries entries;
    for (const Setting& setting : run.settings) entries.emplace_back("--" + setting.name, setting.value);
    return entries;
  };
  return table(column_for_each(runs, entries_of), "", /*marks_differences=*/true);
}

/// A drawing comes from a file, so it goes in as an image, in which no script can run.
Markup drawings(Runs runs) {
  Markup parts;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const auto& [role, svg] : runs[i].drawings) {
      const Markup owner = runs.size() > 1 ? swatch(i, runs[i].name + ": ") : Markup();
      parts += markup(
          R"(<figure><figcaption>{0}{1} data</figcaption><img alt="Predictions on {1} data" src="{2}"></figure>)",
          owner, role, data_url("image/svg+xml", svg));
    }
  }
  return parts;
}

/// What curves go by: "step" if a run was validated more than once in an epoch, and otherwise "epoch".
const char* time_axis(Runs runs) {
  const auto repeats_an_epoch = [](const Run& run) {
    const auto epoch = [](const Scores& record) { return value_in(record, "epoch"); };
    return std::ranges::adjacent_find(run.epochs, {}, epoch) != run.epochs.end();
  };
  return std::ranges::any_of(runs, repeats_an_epoch) ? "step" : "epoch";
}

/// Adds a series for each run that has the key.
void add_curves(Chart& chart, Runs runs, std::string_view key, Series look = {}) {
  chart.x_label = time_axis(runs);
  for (size_t i = 0; i < runs.size(); ++i) {
    Series series = look;
    series.colour += i;
    for (const Scores& epoch : runs[i].epochs)
      series.points.push_back({value_in(epoch, chart.x_label), value_in(epoch, key)});
    if (std::ranges::none_of(series.points, [](Point point) { return std::isfinite(point.y); })) continue;
    chart.series.push_back(std::move(series));
    look.name.clear();
  }
}

/// Beside the validation's, if there is one.
void add_training_accuracy(std::vector<Chart>& charts, Runs runs) {
  const auto found = std::ranges::find_if(
      charts, [](const Chart& each) { return each.title == "accuracy" || each.title == "val_accuracy"; });
  Chart& chart = found != charts.end() ? *found : charts.emplace_back(Chart{"accuracy"});
  const size_t validated = chart.series.size();
  add_curves(chart, runs, "train_accuracy", {.style = Series::Style::kDashed, .name = "training"});
  if (validated == 0 || chart.series.size() == validated) return;
  chart.series[0].name = "validation";
  if (runs.size() == 1) chart.series[0].colour = 1;
}

void mark_best(Chart& chart, Runs runs) {
  for (size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    if (run.epochs.size() < 2 ||
        chart.title != (run.monitor == "val_loss" || run.monitor == "train_loss" ? "Loss" : run.monitor))
      continue;
    const Point best{static_cast<double>(chart.x_label == "step" ? run.best.step : run.best.epoch),
                     value_in(run.best.scores, run.monitor)};
    chart.series.push_back({{best}, runs.size() > 1 ? i : 6, Series::Style::kDots});
  }
}

Markup curves(Runs runs) {
  constexpr size_t kMostMetrics = 3;
  std::vector<Chart> charts = {{.title = "Loss"}};
  add_curves(charts[0], runs, "train_loss", {.style = Series::Style::kDashed, .name = "training"});
  add_curves(charts[0], runs, "val_loss", {.colour = runs.size() > 1 ? 0U : 1U, .name = "validation"});
  for (const Run& run : runs) {
    const Scores metrics = run.epochs.empty() ? Scores() : validation_in(run.epochs.back());
    for (size_t i = 1; i < metrics.size() && i <= kMostMetrics; ++i) {
      const std::string& name = metrics[i].first;
      if (i > 1 && name.starts_with(metrics[1].first)) continue;  // Such as the same metric for each track.
      if (name == "val_input_pearson") {
        if (&run == runs.data())
          add_curves(charts.back(), runs.first(1), name,
                     {.colour = 7, .style = Series::Style::kDashed, .name = "input alone"});
        continue;
      }
      if (std::ranges::count(charts, name, &Chart::title) == 0)
        add_curves(charts.emplace_back(Chart{name}), runs, name);
    }
  }
  add_training_accuracy(charts, runs);
  for (Chart& chart : charts) mark_best(chart, runs);
  add_curves(charts.emplace_back(Chart{.title = "Learning rate", .y_covers = {0}}), runs, "lr");
  add_curves(charts.emplace_back(Chart{.title = "Samples a second", .y_covers = {0}}), runs, "samples_per_second");
  std::erase_if(charts, [](const Chart& chart) { return chart.series.empty(); });
  Markup parts;
  for (Chart& chart : charts) {
    if (charts.size() == 4) chart.width = 282;  // They then fill one row.
    parts += draw(chart);
  }
  return parts;
}

/// Over the run's steps.
double mean_of(const Run& run, std::string_view key) {
  double total = 0, steps = 0, before = 0;
  for (const Scores& epoch : run.epochs) {
    const double taken = value_in(epoch, "step") - std::exchange(before, value_in(epoch, "step"));
    if (std::isnan(value_in(epoch, key))) continue;
    total += value_in(epoch, key) * taken;
    steps += taken;
  }
  return total / steps;
}

Markup slowest_rank(const Run& run) {
  std::map<double, int> epochs;
  for (const Scores& epoch : run.epochs) {
    if (const double rank = value_in(epoch, "slowest_rank"); !std::isnan(rank)) ++epochs[rank];
  }
  if (epochs.empty()) return {};
  const auto [rank, count] = *std::ranges::max_element(epochs, {}, [](const auto& each) { return each.second; });
  return markup("{:.0f}, in {} of {}", rank, count,
                counted(std::ssize(run.epochs), time_axis({&run, 1}) == std::string("epoch") ? "epoch" : "round"));
}

Markup step_times(Runs runs) {
  struct Part {
    const char *key, *name;
    size_t colour;
  };
  constexpr std::array kParts = {Part{"data_ms", "data", 4}, Part{"compute_ms", "compute", 5},
                                 Part{"communication_ms", "exposed communication", 3},
                                 Part{"straggler_ms", "waiting for the slowest rank", 7}};
  Markup head, rows;
  for (const Part& part : kParts) head += markup("<th>{}</th>", swatch(part.colour, part.name));
  for (size_t i = 0; i < runs.size(); ++i) {
    double whole = 0;
    for (const Part& part : kParts) whole += mean_of(runs[i], part.key);
    if (!(whole > 0)) continue;
    Markup bar, cells;
    for (const Part& part : kParts) {
      const double spent = mean_of(runs[i], part.key), percent = 100 * spent / whole;
      bar += markup(R"(<div style="width:{:.2f}%;background:{}"></div>)", percent, colour(part.colour));
      cells += markup(R"(<td class="figure">{:.2f} ms, {:.0f}%</td>)", spent, percent);
    }
    rows += markup(R"(<tr><td>{}<div class="bar">{}</div></td>{}<td class="figure">{}</td></tr>)",
                   runs.size() > 1 ? swatch(i, runs[i].name) : Markup(), bar, cells, slowest_rank(runs[i]));
  }
  return sheet(markup("<tr><td></td>{}<th>slowest rank</th></tr>", head), rows);
}

}  // namespace

std::string page(std::string_view title, std::span<const std::string> notes, std::span<const Run> runs) {
  return page(title, notes, runs, {});
}

std::string page(std::string_view title, std::span<const std::string> notes, std::span<const Run> runs,
                 const Standings& standings) {
  const bool is_ranked = !standings.rows.empty();
  Markup body = markup("<h1>{}</h1>\n", title);
  for (const std::string& note : notes) body += markup("<p>{}</p>\n", note);
  body += keys(runs, is_ranked) += winner_line(standings);
  const auto [head, rows] = table_of(standings);
  body += section("Ranking", sheet(head, rows, "ranking"));
  body += section(standings.monitor + " against each setting", plots_of(standings));
  body += section("Curves", curves(runs));
  body += section("Predictions", drawings(runs));
  body += section("Where a step's time goes", step_times(runs));
  body += section("Results", results(runs));
  body += section("Settings", settings(runs));
  return markup(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{}</title>
<style>{}</style>
{}</html>
)",
                title, Markup{kStyle}, body)
      .source;
}

}  // namespace lockstep::report
