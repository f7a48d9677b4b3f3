#pragma once

#include "lockstep/comm/job/world.hpp"
#include "lockstep/train/sweep/ledger.hpp"

namespace lockstep::sweep {

/// Lets a team go on after a trial that has failed. All of its ranks make each call.
class Safeguard {
 public:
  explicit Safeguard(const World& team) : team_(team), line_(team.transport().duplicate()) {}

  /// Calls `train`, which works in `folder`, and gives its summary or its failure. It throws what a sweep cannot go on
  /// from: an error that leaves other ranks waiting, or one of the files or the machine in a trial that has begun.
  Outcome attempt(const std::filesystem::path& folder, const std::function<Summary()>& train);

 private:
  /// Whether all ranks have failed too. They may instead be stuck in a sum, so it does not wait long.
  bool all_have_failed();

  const World& team_;
  /// Only for that question.
  std::shared_ptr<Transport> line_;
};

}  // namespace lockstep::sweep
