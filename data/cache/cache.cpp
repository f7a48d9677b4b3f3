#include "lockstep/data/cache/cache.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "lockstep/data/cache/memory_limit.hpp"
#include "lockstep/data/cache/process_mutex.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data {
namespace {

CacheOptions with_scratch_folder(CacheOptions options) {
  const char* usual = std::getenv("TMPDIR");
  if (options.scratch_folder.empty()) options.scratch_folder = usual != nullptr && *usual != '\0' ? usual : "/tmp";
  return options;
}

}  // namespace

struct Cache::Entry {
  size_t key;
  Use use;
  /// Zero if the entry is free.
  int64_t users;
  int64_t memory_offset, memory_bytes, scratch_offset, scratch_bytes;
};

/// At the start of the shared memory.
struct Cache::Directory {
  ProcessMutex mutex;
  std::array<Entry, 1024> entries{};
};

Cache::Cache(CacheOptions options)
    : options_(with_scratch_folder(std::move(options))),
      capacity_(options_.bytes ? *options_.bytes : memory_limit() / 2),
      node_threads_(options_.threads),
      memory_(NamelessFile::in_memory()),
      scratch_(NamelessFile::in_folder(options_.scratch_folder)),
      directory_(memory_.map(memory_.extend(sizeof(Directory)), sizeof(Directory))),
      workers_(options_.threads) {
  new (directory_.get()) Directory;
}

/// Each rank has made a cache, and swaps it for that of the first rank whose memory it can reach.
Cache::Cache(CacheOptions options, Transport& ranks) : Cache(std::move(options)) {
  constexpr std::string_view kWhat = "the sharing of the cache";
  const auto memories = ranks.gather(memory_.address(), kWhat), scratches = ranks.gather(scratch_.address(), kWhat);
  int host = 0;
  for (; host < ranks.rank(); ++host) {
    NamelessFile theirs = NamelessFile::at(memories[host]);
    if (!theirs.is_open()) continue;
    memory_ = std::move(theirs);
    directory_ = memory_.map(0, sizeof(Directory));
    if (scratch_.is_open()) scratch_ = NamelessFile::at(scratches[host]);
    break;
  }
  std::vector<double> totals(2 * ranks.size());  // The ranks and the threads of each host.
  totals[2 * host] = 1;
  totals[2 * host + 1] = static_cast<double>(options_.threads);
  ranks.sum(std::span(totals), kWhat);
  const auto sharers = static_cast<int64_t>(totals[2 * host]);
  node_threads_ = static_cast<int64_t>(totals[2 * host + 1]);
  if (sharers < options_.local_ranks) capacity_ = capacity_ / options_.local_ranks * sharers;
}

bool Cache::is_news(const std::string& line) {
  const std::lock_guard lock(said_mutex_);
  return !line.empty() && said_.insert(line).second;
}

void Cache::say(const std::string& line) {
  if (is_news(line)) options_.say(line);
}

void Cache::warn(const std::string& line) {
  if (options_.warn && is_news(line)) options_.warn(line);
}

void Cache::warn(std::span<const std::string> lines) {
  constexpr int64_t kMost = 5;
  const int64_t more = std::ssize(lines) - kMost;
  for (int64_t i = 0; i < std::min(kMost, std::ssize(lines)); ++i) {
    warn(i + 1 == kMost && more > 0 ? fmt::format("{} (and likewise {})", lines[i], counted(more, "other")) : lines[i]);
  }
}

Cache::Directory& Cache::directory() const { return *reinterpret_cast<Directory*>(directory_.get()); }

bool Cache::has_memory_for(const Claim& claim) const {
  int64_t kept = claim.use == Use::kKeep ? claim.memory_bytes : 0, all = claim.memory_bytes;
  for (const Entry& entry : directory().entries) {
    if (entry.users > 0) all += entry.memory_bytes;
    if (entry.users > 0 && entry.use == Use::kKeep) kept += entry.memory_bytes;
  }
  return claim.use == Use::kScratch || (kept <= capacity_ && all <= capacity_ + options_.reserve_bytes);
}

void Cache::require_scratch(int64_t bytes) const {
  const std::string folder = options_.scratch_folder;
  if (!scratch_.is_open()) fail("no file can be made in {}: {}", folder, std::strerror(scratch_.error()));
  struct statvfs disk {};
  if (fstatvfs(scratch_.descriptor(), &disk) != 0 || disk.f_blocks == 0) return;
  const auto spare = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  if (spare < bytes) fail("{} has only {} free", folder, megabytes(spare));
}

std::shared_ptr<void> Cache::hold() {
  const std::lock_guard lock(held_mutex_);
  std::shared_ptr<Held> held = held_.lock();
  if (!held) held_ = held = std::make_shared<Held>();
  return held;
}

std::shared_ptr<const Cache::Room> Cache::claim(const Claim& claim) {
  constexpr size_t kMostHeld = 16;
  const std::lock_guard lock(held_mutex_);
  const std::shared_ptr<Held> held = held_.lock();
  std::shared_ptr<const Room> room = try_claim(claim);
  if (!held) return room;
  if (!room || held->size() > kMostHeld)
    std::erase_if(*held, [](const auto& each) { return each.second.use_count() == 1; });
  if (!room) room = try_claim(claim);
  if (room && claim.use == Use::kKeep) (*held)[claim.name] = room;
  return room;
}

std::shared_ptr<const Cache::Room> Cache::try_claim(const Claim& claim) {
  const size_t key =
      std::hash<std::string>()(fmt::format("{} {} {}", static_cast<int>(claim.use), claim.memory_bytes, claim.name));
  auto& entries = directory().entries;
  const std::lock_guard lock(directory().mutex);
  auto* entry = std::ranges::find_if(entries, [&](const Entry& each) { return each.users > 0 && each.key == key; });
  if (claim.use == Use::kScratch) require_scratch(entry == entries.end() ? claim.scratch_bytes : 0);
  if (entry == entries.end()) {
    if (!has_memory_for(claim)) return nullptr;
    entry = std::ranges::find(entries, 0, &Entry::users);
    if (entry == entries.end()) fail("the cache has no place for more than {} arrays", entries.size());
    const int64_t scratch_offset = claim.scratch_bytes > 0 ? scratch_.extend(claim.scratch_bytes) : 0;
    *entry = {
        key, claim.use, 0, memory_.extend(claim.memory_bytes), claim.memory_bytes, scratch_offset, claim.scratch_bytes};
  }
  const std::shared_ptr<std::byte> mapped = memory_.map(entry->memory_offset, entry->memory_bytes);
  if (entry->users == 0) claim.initialise(mapped.get());
  ++entry->users;
  return {new Room{mapped.get(), scratch_.descriptor(), entry->scratch_offset},
          [cache = shared_from_this(), entry, mapped](const Room* room) {
            delete room;
            cache->release(*entry);
          }};
}

void Cache::release(Entry& entry) {
  const std::lock_guard lock(directory().mutex);
  if (--entry.users > 0) return;
  memory_.discard(entry.memory_offset, entry.memory_bytes);
  if (entry.scratch_bytes > 0) scratch_.discard(entry.scratch_offset, entry.scratch_bytes);
}

}  // namespace lockstep::data
