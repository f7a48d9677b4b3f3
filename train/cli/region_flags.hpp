#pragma once

#include "lockstep/train/cli/app.hpp"
#include "lockstep/train/report/track_picture.hpp"

namespace lockstep {

/// The flags of every program that works on windows of a genome.
struct RegionFlags {
  std::string file, plotted;
  std::vector<std::string> val_chromosomes, test_chromosomes;

  void add_to(Flags& flags);
  /// Throws if --plot-window is in no window of the task's validation or test data.
  Picture picture(const App& app, const Task& task, AsTracks values, std::vector<std::string> names) const;
};

}  // namespace lockstep
