#pragma once

#include <filesystem>
#include <future>
#include <optional>

#include "lockstep/train/checkpoint/file.hpp"

namespace lockstep {

/// A run's last two checkpoints. Only the holder of the run's lock may write.
class CheckpointFolder {
 public:
  struct Found {
    std::filesystem::path file;
    std::string bytes;
    /// Later ones that cannot be used, each with the reason.
    std::map<std::filesystem::path, std::string> damaged;
  };

  explicit CheckpointFolder(const std::filesystem::path& run) : path_(run / "checkpoints") {}

  bool is_empty() const { return files().empty(); }
  /// The latest that is whole. Nothing if there are none at all; throws if there are some, and none is whole.
  std::optional<Found> latest() const;
  /// Renames the damaged ones, so that they never count as one of the two.
  static void set_aside(const Found& found);

  /// Returns once it has a copy, and writes in the background.
  void save(int64_t step, const Checkpoint& checkpoint);
  /// Throws if a write has failed.
  void check();
  /// Likewise, after waiting for it.
  void finish();

 private:
  /// By step.
  std::map<int64_t, std::filesystem::path> files() const;
  void write(int64_t step, std::string_view body) const;

  std::filesystem::path path_;
  std::future<void> writing_;
};

}  // namespace lockstep
