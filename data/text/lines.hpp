#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace lockstep::data {

/// A line of a file whose columns are divided by tabs, or by spaces if it has no tab.
struct Line {
  const std::filesystem::path& file;
  int64_t number;
  /// Without the spaces and quotes around them. There is at least one.
  std::span<const std::string_view> columns;

  /// As in "a.bed, line 3".
  std::string place() const;
  /// Throws unless that column has a whole number of `least` or more. `what` is as in "start".
  int64_t whole_number(size_t column, std::string_view what, int64_t least = 0) const;
};

/// Visits the lines that are not blank, and holds only one at a time. The file may be gzipped, and any line ending
/// will do.
void for_each_line(const std::filesystem::path& file, const std::function<void(const Line&)>& visit);

}  // namespace lockstep::data
