// Stores that have every row of an array, in order.

#include <fcntl.h>

#include <array>

#include "lockstep/data/cache/process_mutex.hpp"
#include "lockstep/data/cache/row_store.hpp"
#include "lockstep/data/files/buffer.hpp"
#include "lockstep/data/files/file_range.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/portable.hpp"

namespace lockstep::data {
namespace {

/// Each has a tile or two in its own memory.
constexpr int64_t kMostLoaders = 8;

/// How far the node has come. A flag for each tile follows it, which is set once that is in place.
struct Progress {
  std::atomic<int64_t> next_tile = 0;
  /// Tile t is written under mutex t modulo their number.
  std::array<ProcessMutex, 61> mutexes;
};

int64_t table_bytes(const SampleArray& array) { return kernels::round_up(sizeof(Progress) + array.tiles(), 64); }
void start_progress(std::byte* memory) { new (memory) Progress; }

class Whole : public RowStore {
 public:
  Whole(const SampleArray& array, Cache& cache, std::shared_ptr<const Cache::Room> room)
      : array_(array), cache_(cache), room_(std::move(room)) {}

  /// Ranks draw tiles from one counter. Then each checks them all, which waits for those that others are on, and makes
  /// up for a rank that has failed.
  void load() final {
    const int64_t tiles = array_.tiles();
    // Short, so that a bar fits on the line. A .npy file has no name but its own.
    const std::string label =
        "reading " +
        (array_.name().empty() ? std::filesystem::path(array_.description()).filename().string() : array_.name());
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<bool> failed = false;
    cache_.workers().for_each(kMostLoaders, [&](int64_t /*loader*/) {
      for (int64_t tile = 0; !failed && (tile = progress().next_tile++) < tiles;) {
        if (std::this_thread::get_id() == caller) cache_.options().progress(label, 1. * tile / tiles);
        try {
          complete(tile);
        } catch (...) {
          failed = true;
          throw;
        }
      }
    });
    for (int64_t tile = 0; tile < tiles; ++tile) complete(tile);
    cache_.options().progress(label, 1);
  }

 protected:
  virtual void write(int64_t block, int64_t panel) = 0;

  const SampleArray& array_;
  Cache& cache_;
  std::shared_ptr<const Cache::Room> room_;

 private:
  Progress& progress() const { return *reinterpret_cast<Progress*>(room_->memory); }

  void complete(int64_t tile) {
    const std::lock_guard lock(progress().mutexes[tile % progress().mutexes.size()]);
    std::byte& done = room_->memory[sizeof(Progress) + tile];
    if (done != std::byte{0}) return;
    const auto [block, panel] = array_.tile(tile);
    write(block, panel);
    done = std::byte{1};
  }
};

class InMemory final : public Whole {
 public:
  using Whole::Whole;
  void read(int64_t sample, float* out) override { array_.unpack(sample, row(sample), out); }

 private:
  std::byte* row(int64_t sample) const { return rows_ + sample * array_.row_bytes(); }
  void write(int64_t block, int64_t panel) override {
    array_.read_tile(block, panel, row(array_.block(block).first) + array_.panel(panel).offset, array_.row_bytes());
  }

  std::byte* rows_ = room_->memory + table_bytes(array_);
};

/// It is read and written, not mapped, so that its pages count towards no rank's memory.
class InScratch final : public Whole {
 public:
  using Whole::Whole;

  void prefetch(int64_t sample) override {
    posix_fadvise(room_->scratch_file, row(sample), array_.row_bytes(), POSIX_FADV_WILLNEED);
  }

  void read(int64_t sample, float* out) override {
    const Buffer stored(array_.row_bytes());
    read_at(room_->scratch_file, row(sample), stored.size(), stored.data(), name_);
    array_.unpack(sample, stored.data(), out);
  }

 private:
  int64_t row(int64_t sample) const { return room_->scratch_offset + sample * array_.row_bytes(); }

  void write(int64_t block, int64_t panel) override {
    const auto [first, count] = array_.block(block);
    const auto [offset, size] = array_.panel(panel);
    const Buffer tile(count * size);
    array_.read_tile(block, panel, tile.data(), size);
    const int64_t at_once = size == array_.row_bytes() ? count : 1;
    for (int64_t i = 0; i < count; i += at_once) {
      write_at(room_->scratch_file, row(first + i) + offset, at_once * size, tile.data() + i * size, name_);
    }
  }

  std::string name_ =
      fmt::format("the copy of {} in {}", array_.description(), cache_.options().scratch_folder.string());
};

}  // namespace

std::unique_ptr<RowStore> keep_in_memory(const SampleArray& array, Cache& cache) {
  auto room = cache.claim({array.identity(), Cache::Use::kKeep, table_bytes(array) + array.bytes(), 0, start_progress});
  return room ? std::make_unique<InMemory>(array, cache, std::move(room)) : nullptr;
}

std::unique_ptr<RowStore> copy_to_scratch(const SampleArray& array, Cache& cache) {
  return std::make_unique<InScratch>(
      array, cache,
      cache.claim({array.identity(), Cache::Use::kScratch, table_bytes(array), array.bytes(), start_progress}));
}

}  // namespace lockstep::data
