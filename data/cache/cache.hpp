#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "lockstep/data/cache/nameless_file.hpp"
#include "lockstep/engine/transport.hpp"
#include "lockstep/engine/worker_pool.hpp"

namespace lockstep::data {

struct CacheOptions {
  /// For all of a node's ranks together. Unless given, half of what the job may use there.
  std::optional<int64_t> bytes;
  /// Arrays that stream may take this much more, so that one which is read in order needs no cache to speak of.
  int64_t reserve_bytes = 16 << 20;
  /// This rank's threads for reading and inflating.
  int64_t threads = 1;
  /// The ranks on this node. Those that cannot reach each other's memory divide `bytes`.
  int64_t local_ranks = 1;
  /// For copies of arrays that can neither be kept nor stream. Unless given, TMPDIR, or else /tmp.
  std::filesystem::path scratch_folder;
  /// Is told how an array will be read, if it does not fit or has an encoding.
  std::function<void(std::string_view line)> say = [](std::string_view /*line*/) {};
  /// Is told how much of an array has been loaded, up to 1.
  std::function<void(std::string_view label, double done)> progress = [](std::string_view /*label*/, double /*done*/) {
  };
  /// Is told of likely mistakes in the data, such as chunks that were never written. Without it, none are looked for.
  std::function<void(std::string_view line)> warn = {};
};

/// A node's memory and scratch file for data, which its ranks share. Only making it is collective. After that, ranks
/// that claim room under the same name get the same room, whenever they ask. Make it with make_shared.
class Cache : public std::enable_shared_from_this<Cache> {
 public:
  enum class Use { kKeep, kStream, kScratch };
  struct Claim {
    std::string name;
    Use use;
    int64_t memory_bytes;
    int64_t scratch_bytes = 0;
    /// Sets up the memory, which starts as zeros. One rank calls it, before any other sees that memory.
    std::function<void(std::byte*)> initialise;
  };
  /// It is given back when the last rank lets go of it.
  struct Room {
    std::byte* memory;
    int scratch_file;
    int64_t scratch_offset;
  };

  /// For this process alone.
  explicit Cache(CacheOptions options = {});
  Cache(CacheOptions options, Transport& ranks);

  const CacheOptions& options() const { return options_; }
  int64_t capacity() const { return capacity_; }
  /// Of all the ranks that share it.
  int64_t node_threads() const { return node_threads_; }
  WorkerPool& workers() { return workers_; }

  /// These pass a line on to the options, unless it is empty or has been before.
  void say(const std::string& line);
  void warn(const std::string& line);
  /// The first few of many lines of one kind.
  void warn(std::span<const std::string> lines);

  /// Null if there is too little memory left. Throws if the scratch folder has no room.
  std::shared_ptr<const Room> claim(const Claim& claim);
  /// While the result lives, an array that is kept stays for its next user, unless another needs the memory.
  [[nodiscard]] std::shared_ptr<void> hold();

 private:
  struct Entry;
  struct Directory;
  using Held = std::map<std::string, std::shared_ptr<const Room>>;

  std::shared_ptr<const Room> try_claim(const Claim& claim);
  Directory& directory() const;
  bool has_memory_for(const Claim& claim) const;
  void require_scratch(int64_t bytes) const;
  void release(Entry& entry);
  bool is_news(const std::string& line);

  CacheOptions options_;
  int64_t capacity_, node_threads_;
  NamelessFile memory_, scratch_;
  std::shared_ptr<std::byte> directory_;
  WorkerPool workers_;
  std::mutex said_mutex_;
  std::set<std::string> said_;
  std::mutex held_mutex_;
  std::weak_ptr<Held> held_;
};

}  // namespace lockstep::data
