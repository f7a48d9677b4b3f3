#pragma once

#include "lockstep/train/loop/teams.hpp"
#include "lockstep/train/sweep/ledger.hpp"

namespace lockstep::sweep {

// These names, and the summary's, are the format of sweep.json.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, stages, summary, failure, message)

}  // namespace lockstep::sweep
