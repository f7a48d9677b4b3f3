#pragma once

#include "lockstep/train/cli/flags.hpp"

namespace lockstep {

namespace sweep {
struct Plan;
}

/// The flags that make several runs of one command.
struct SweepFlags {
  std::vector<std::string> axes;
  std::optional<int64_t> trials, halving, ranks_per_trial, folds;

  void add_to(Flags& flags);
  /// Throws for flags that do not go together.
  void validate(const Flags& flags) const;
  /// Tries each value on its flag, so that a bad one is refused before any training. The flags stay as they are.
  sweep::Plan plan(Flags& flags, uint64_t seed) const;
  /// Those that the settings of one trial leave out.
  static std::set<std::string> of_the_whole_sweep();
};

}  // namespace lockstep
