#pragma once

#include "lockstep/comm/group/group.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {

/// What ends a run whose steps are no longer finite.
class Diverged : public Error {
 public:
  using Error::Error;
};

/// Stops a run that has gone wrong without any error. Checks wait for the device, so they are made only now and then.
class Health {
 public:
  /// Steps in a row that may be skipped. Loss scaling skips fewer while it finds its scale.
  static constexpr int64_t kMostSkipped = 50;

  /// Without loss scaling, `few` skipped steps are already too many: those of an epoch, say.
  Health(const Parameters& parameters, const optim::Optimizer& optimizer, Group& group, int64_t few);

  /// Throws on all ranks if their weights differ, or if no recent step has been finite.
  void check(int64_t step);

 private:
  void require_same_weights(int64_t step) const;

  const Parameters& parameters_;
  const optim::Optimizer& optimizer_;
  Group& group_;
  int64_t most_skipped_;
  /// At the last check that found a new update.
  int64_t updates_, skipped_;
};

}  // namespace lockstep
