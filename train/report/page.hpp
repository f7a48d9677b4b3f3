#pragma once

#include "lockstep/train/report/standings.hpp"

namespace lockstep::report {

/// One HTML page that shows the runs side by side. It has no script, and loads nothing. `notes` go under the title.
std::string page(std::string_view title, std::span<const std::string> notes, std::span<const Run> runs);
/// The same, after a ranking. `runs` are then the best few.
std::string page(std::string_view title, std::span<const std::string> notes, std::span<const Run> runs,
                 const Standings& standings);

/// As many runs as there are colours.
inline constexpr size_t kMostShown = 8;

}  // namespace lockstep::report
