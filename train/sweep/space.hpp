#pragma once

#include <optional>
#include <string>
#include <vector>

// The settings that a sweep tries.
namespace lockstep::sweep {

/// The values of one setting: a list, or else a range.
struct Axis {
  struct Range {
    double least, most;
    bool is_logarithmic;
  };

  /// From NAME=A,B,C, NAME=uniform(A,B) or NAME=log(A,B). A value with commas of its own goes in square brackets.
  static Axis parse(const std::string& text);

  std::string name;
  std::vector<std::string> values;
  std::optional<Range> range;
  /// Whether the range gives whole numbers. Others have four digits.
  bool is_whole = false;
};

/// A value for each axis.
using Choice = std::vector<std::string>;

inline constexpr int64_t kMostTrials = 10'000;

/// Every combination, with the last axis changing fastest. Throws if there is a range.
std::vector<Choice> grid(const std::vector<Axis>& axes);
/// So many different ones at random, or all if there are fewer. A larger count gives the same ones first.
std::vector<Choice> draw(const std::vector<Axis>& axes, int64_t count, uint64_t seed);

}  // namespace lockstep::sweep
