#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

namespace lockstep::data::genome {

/// Lends a library's handles to one thread at a time, and keeps only so many of their files open.
template <class Handle>
class HandlePool {
 public:
  using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

  /// A handle is closed after `most_uses`, since it may hold on to all that it has seen of its file's index.
  HandlePool(size_t most_idle, size_t most_uses) : most_idle_(most_idle), most_uses_(most_uses) {}

  /// Gives `body(handle)`, with an idle handle of `owner`, or else a new one from `open`.
  template <class Open, class Body>
  auto use(const void* owner, const Open& open, const Body& body) {
    std::list<Entry> own;
    std::unique_lock lock(mutex_);
    if (const auto idle = std::ranges::find(idle_, owner, &Entry::owner); idle != idle_.end()) {
      own.splice(own.begin(), idle_, idle);
    }
    lock.unlock();
    if (own.empty()) own.push_back({owner, open()});
    auto result = body(own.front().handle.get());
    if (++own.front().uses == most_uses_) return result;
    lock.lock();
    idle_.splice(idle_.begin(), own);
    if (idle_.size() > most_idle_) own.splice(own.begin(), idle_, std::prev(idle_.end()));
    return result;
  }

  void close(const void* owner) {
    const std::lock_guard lock(mutex_);
    idle_.remove_if([&](const Entry& entry) { return entry.owner == owner; });
  }

 private:
  struct Entry {
    const void* owner;
    Owned handle;
    size_t uses = 0;
  };

  size_t most_idle_, most_uses_;
  std::mutex mutex_;
  std::list<Entry> idle_;
};

}  // namespace lockstep::data::genome
