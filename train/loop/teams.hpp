#pragma once

#include <nlohmann/json.hpp>

#include "lockstep/train/loop/cross_validation.hpp"

namespace lockstep {

/// A job's ranks in equal groups, which train runs side by side: the folds of a cross-validation, or a sweep's trials.
/// All ranks of the job make each call.
class Teams {
 public:
  /// `folder` is the job's own, or empty.
  Teams(const World& world, const FoldLayout& layout, std::string folder);

  /// As in "5 folds, 2 at a time, on 3 ranks each".
  std::string describe(int64_t runs, std::string_view noun) const;
  /// This rank's team.
  const World& own() const { return own_; }

  /// Has one team call `work` for each number below `count`. A team takes the next when it is free, until `work`
  /// returns false.
  void share_out(size_t count, const std::function<bool(size_t)>& work);

  /// Each rank's value. CBOR keeps a NaN, which JSON's text would not.
  template <class T>
  std::vector<T> gather(const T& value) const {
    std::string bytes;
    nlohmann::json::to_cbor(value, bytes);
    std::vector<T> all;
    for (const std::string& part : world_.transport().gather(bytes, "the results of the other groups")) {
      all.push_back(nlohmann::json::from_cbor(part).get<T>());
    }
    return all;
  }

 private:
  /// A new folder in which teams can claim their turns. Empty if they need none, or cannot all see it.
  std::filesystem::path open_claims(size_t count);

  const World& world_;
  FoldLayout layout_;
  std::string folder_;
  /// `layout_.groups` on the ranks that are left over.
  int index_;
  World own_;
  int calls_ = 0;
};

// For `gather`.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestRound, epoch, step, scores)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, steps, epochs, ranks, device, model, parameters, global_batch,
                                   train_samples, val_samples, test_samples, skipped_samples, skipped_steps,
                                   samples_per_second, metrics, interrupted, best, monitor, goal, paused, folds)

}  // namespace lockstep
