#pragma once

#include "lockstep/comm/group/group.hpp"
#include "lockstep/train/cli/flags.hpp"
#include "lockstep/train/task/options.hpp"

namespace lockstep {

/// The PyTorch model that --model names, if it names one, and the copy of it that a run's folder keeps.
class ArchiveChoice {
 public:
  /// The copy's name.
  static constexpr const char* kCopy = "archive.pt2";

  /// Whether these weights come from a run of such a model.
  static bool has_trained(const std::filesystem::path& weights);

  /// Adds --recompute, and --model or a further meaning of it. `own_flags` describe only the program's own model.
  void add_flags(Flags& flags, std::vector<std::string> own_flags = {});
  /// Throws for flags that do not go with the choice.
  void validate(const Flags& flags) const;

  bool is_chosen() const { return !flag_.empty(); }
  /// What to load.
  const std::string& file() const { return source_.empty() ? flag_ : source_; }
  bool recomputes() const { return recompute_; }

  // The rest is for a run, on all ranks.

  /// Takes the copy in the folder that is resumed, or beside `init`, if no other is there to be had.
  void locate(Flags& flags, const TrainOptions& options, Group& group);
  /// Ties the run's checkpoints and weights to this model, and lets the flag name the copy. Returns the flags that now
  /// say nothing of a built-in model, --model among them.
  std::set<std::string> settle(TrainOptions& options);
  void keep_copy(const std::string& out, Group& group, bool may_replace) const;

 private:
  bool is_offered_ = false, recompute_ = false;
  std::vector<std::string> own_flags_;
  std::string flag_, source_, checksum_;
};

}  // namespace lockstep
