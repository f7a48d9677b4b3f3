#pragma once

#include <span>
#include <unordered_map>

#include "lockstep/engine/bookmark.hpp"
#include "lockstep/engine/collective.hpp"

namespace lockstep {

/// What ops and the reducer need to know about the samples of one forward and backward pass, so that the result
/// does not depend on how the global batch was split. The tensors are in device memory.
struct BatchContext {
  /// int32: the seed and the step, then each sample's planned place in the global batch. See `write_random_words`.
  Tensor random;
  /// float32 scalar: these samples' part of the global batch's weight.
  Tensor share;
  /// False while more passes are to come before the update.
  bool ends_step = true;
  /// How many ranks share the pass, and what sums over them. See sum_over_ranks.
  int ranks = 1;
  std::weak_ptr<Collective> collective;
};

/// How many words BatchContext::random has for so many samples.
int64_t random_word_count(int64_t samples);
void write_random_words(int32_t* words, uint64_t seed, int64_t step, std::span<const int64_t> places);

/// Makes a context current on this thread while it lives. A loader's epoch does so for each of its batches.
class BatchScope {
 public:
  explicit BatchScope(BatchContext context);
  BatchScope(const BatchScope&) = delete;
  BatchScope& operator=(const BatchScope&) = delete;
  ~BatchScope();

  /// Null outside any scope.
  static BatchScope* current();
  /// Of the current scope, or of the lack of one. The same keys are drawn again from there.
  static Bookmark bookmark();
  const BatchContext& context() const { return context_; }
  /// A key for this use of `layer`, so that a layer which runs twice in a pass draws two masks.
  uint32_t next_key(uint32_t layer) { return layer + 0x9E3779B9 * uses_[layer]++; }

 private:
  BatchContext context_;
  BatchScope* outer_;
  std::unordered_map<uint32_t, uint32_t> uses_;
};

/// Fresh random words, for dropout outside any scope. They differ between the ranks of a job.
Tensor unplanned_random_words(int64_t samples, Device device);
void set_unplanned_stream(int rank);

}  // namespace lockstep
