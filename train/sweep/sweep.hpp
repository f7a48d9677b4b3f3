#pragma once

#include "lockstep/comm/job/world.hpp"
#include "lockstep/train/sweep/ledger.hpp"
#include "lockstep/train/task/options.hpp"

namespace lockstep::sweep {

/// One stage of one trial.
struct Turn {
  const Choice& values;
  /// The sweep's options, with the trial's `out`, `label`, `resume` and `pause_divisor`.
  TrainOptions options;
  /// The size that its group had in the sweep's first job, from which its global batch follows.
  int first_ranks;
};

struct Sweep {
  Plan plan;
  /// Otherwise as many as the ranks and the trials allow, or as before if the sweep is resumed.
  std::optional<int64_t> ranks_per_trial;
  /// Trains on the caller's team, from nothing that an earlier turn has left behind.
  std::function<Summary(const World& team, const Turn& turn)> train;
  /// Puts an error's message in the program's own words.
  std::function<std::string(std::string)> reword;
};

/// Trains the trials side by side, each in `options.out`/trial{i}, and returns the winner's summary. All ranks must
/// call it. A trial that diverges or runs out of memory is recorded. So is one that cannot start, but then it throws
/// once the others have ended.
Summary run(const Sweep& job, const World& world, const TrainOptions& options);

/// Whether a sweep has begun there.
bool is_in(const std::filesystem::path& folder);

}  // namespace lockstep::sweep
