#pragma once

#include "lockstep/train/report/markup.hpp"
#include "lockstep/train/report/run.hpp"

namespace lockstep::report {

/// Runs, best first, with the settings in which they differ.
struct Standings {
  struct Row {
    std::string name;
    /// One for each of the table's. It is empty where a run has none.
    std::vector<std::string> settings;
    /// As in "finished" or "diverged", and why, if it has failed.
    std::string state, note;
    int64_t best_epoch = 0, epochs = 0;
    /// Of the best weights. Empty if there are none.
    Scores scores;
    /// That of its curves, if the page has them.
    std::optional<size_t> colour;

    /// Of `last`, it takes what `best` lacks: the scores on the test data.
    void take_results(int64_t epoch, const Scores& best, const Scores& last, int64_t epochs_trained);
  };

  /// What the rows are: "trial" or "run".
  std::string noun;
  std::vector<std::string> settings;
  /// The score that ranks them.
  std::string monitor;
  std::vector<Row> rows;

  /// The names of all the rows' scores.
  std::vector<std::string> score_names() const;
};

/// Lower is better, and NaN is worst.
double badness(double score, Goal goal);

/// With a header. A spreadsheet takes none of its text for a formula.
std::string as_csv(const Standings& standings);

// For a page.

/// One sentence.
Markup winner_line(const Standings& standings);
/// The head and the body of a table.
std::pair<Markup, Markup> table_of(const Standings& standings);
/// The score against each setting.
Markup plots_of(const Standings& standings);

}  // namespace lockstep::report
