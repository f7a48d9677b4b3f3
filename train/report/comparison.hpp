#pragma once

#include <span>
#include <string>

namespace lockstep::report {

/// What `lockstep report` writes.
struct Comparison {
  std::string page, csv;
  /// The folder of the best run. Empty if none has a score yet.
  std::string winner;
};

/// A sweep's folder stands for its trials, and a cross-validation is ranked by the means of its folds. The runs' own
/// monitor ranks them if they share one, and otherwise the loss.
Comparison compare(std::span<const std::string> folders);

}  // namespace lockstep::report
