#pragma once

#include <iterator>
#include <optional>

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/loading/plan.hpp"
#include "lockstep/data/loading/step.hpp"
#include "lockstep/engine/transport.hpp"

namespace lockstep::data {

/// Gives this rank its part of each global batch, read ahead on a thread into pinned memory, and copied to a GPU on a
/// stream of its own. A fixed data set that is small beside the GPU's memory is kept there. All ranks must ask for the
/// same steps.
class Loader {
 public:
  class Epoch;

  /// `ranks` are those that share the batches. The data set must outlive the loader.
  Loader(Dataset& dataset, const PlanOptions& options, Transport& ranks, Device device);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  int64_t steps_per_epoch() const;
  /// Counted from the start of the run, so a number is all the state that a loader has. The step's tensors are
  /// overwritten after the next call. Any order works; counting upwards is the fast one.
  /// `wishes` come back on all ranks with a later step: two on, or where steps are fast, some tenths of a second on.
  Step step(int64_t index, SaveOrStop wishes = {});
  /// How long all calls of `step` have had to wait for their data.
  double seconds_waited() const;
  /// For a range-based loop over the batches of an epoch, each inside its BatchScope.
  Epoch epoch(int64_t index);

 private:
  class Pipeline;
  std::unique_ptr<Pipeline> pipeline_;
};

class Loader::Epoch {
 public:
  struct Iterator {
    Epoch* epoch;
    const Batch& operator*() const { return epoch->step_.passes[epoch->pass_]; }
    void operator++() { epoch->advance(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return !epoch->scope_; }
  };

  Epoch(Loader& loader, int64_t first_step, int64_t end_step) : loader_(loader), next_(first_step), end_(end_step) {}
  Iterator begin() {
    advance();
    return {this};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  void advance();

  Loader& loader_;
  int64_t next_, end_;
  Step step_;
  size_t pass_ = 0;
  std::optional<BatchScope> scope_;
};

}  // namespace lockstep::data
