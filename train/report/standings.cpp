#include "lockstep/train/report/standings.hpp"

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>

#include <cmath>
#include <map>
#include <set>

#include "lockstep/data/text/number.hpp"

namespace lockstep::report {
namespace {

/// Quotes do not stop a spreadsheet from running a formula, but an apostrophe in front does.
std::string text_cell(std::string text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  const bool is_number = std::isfinite(data::plain_number(text).value_or(kernels::kNaN));
  if (first != std::string::npos && !is_number && std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

std::string line_of(std::vector<std::string> cells) {
  std::ranges::transform(cells, cells.begin(), text_cell);
  return boost::join(cells, ",") + "\n";
}

}  // namespace

void Standings::Row::take_results(int64_t epoch, const Scores& best, const Scores& last, int64_t epochs_trained) {
  best_epoch = epoch;
  epochs = epochs_trained;
  scores = best;
  const std::map<std::string, double> known(best.begin(), best.end());
  std::ranges::copy_if(last, std::back_inserter(scores), [&](const auto& each) { return !known.contains(each.first); });
}

std::vector<std::string> Standings::score_names() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const Row& row : rows) {
    for (const auto& [name, value] : row.scores) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

double badness(double score, Goal goal) {
  return std::isnan(score) ? kernels::kInfinity : goal == Goal::kHigh ? -score : score;
}

std::string as_csv(const Standings& standings) {
  const std::vector<std::string> names = standings.score_names();
  std::vector<std::string> cells = {standings.noun};
  cells.insert(cells.end(), standings.settings.begin(), standings.settings.end());
  cells.insert(cells.end(), {"state", "best_epoch"});
  cells.insert(cells.end(), names.begin(), names.end());
  cells.insert(cells.end(), {"last_epoch", "error"});
  std::string text = line_of(cells);
  for (const Standings::Row& row : standings.rows) {
    const auto epoch = [&](int64_t number) { return row.scores.empty() ? "" : std::to_string(number); };
    const std::map<std::string_view, double> scores(row.scores.begin(), row.scores.end());
    cells = {row.name};
    cells.insert(cells.end(), row.settings.begin(), row.settings.end());
    cells.insert(cells.end(), {row.state, epoch(row.best_epoch)});
    for (const std::string& name : names) {
      const auto score = scores.find(name);
      cells.push_back(score != scores.end() && std::isfinite(score->second) ? fmt::format("{}", score->second) : "");
    }
    cells.insert(cells.end(), {epoch(row.epochs), row.note});
    text += line_of(cells);
  }
  return text;
}

}  // namespace lockstep::report
