#include "lockstep/kernels/allocator.hpp"

#include <algorithm>
#include <bit>

#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/memory_advice.hpp"
#include "lockstep/kernels/portable.hpp"

namespace lockstep::kernels {

Allocator::Allocator(Source source)
    : source_(std::move(source)), exact_(environment_number("LOCKSTEP_EXACT_ALLOCATIONS") == 1) {}

Allocator::~Allocator() {
  holds_.clear();
  release_cache();
}

Buffer Allocator::allocate(int64_t bytes) {
  if (bytes == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  return allocate_within(holds_, size_class(bytes));
}

Buffer Allocator::allocate_within(std::span<Hold> holds, int64_t size) {
  if (holds.empty()) {
    const int64_t taken = size_to_take(size);
    return {static_cast<std::byte*>(take(taken)), [this, taken](std::byte* block) { give_back(block, taken); }};
  }
  std::vector<Block>& held = holds.back().blocks;
  const Block* least = nullptr;
  for (const Block& block : held) {
    const bool fits = block.size >= size && block.size <= (exact_ ? size : 2 * size) && block.buffer.use_count() == 1;
    if (fits && (least == nullptr || block.size < least->size)) least = &block;
  }
  if (least != nullptr) return least->buffer;
  // A count of references of its own, which the outer holds don't add to.
  const Buffer outer = allocate_within(holds.first(holds.size() - 1), size);
  held.push_back({Buffer(outer.get(), [outer](std::byte* /*block*/) {}), size});
  return held.back().buffer;
}

Allocator::Statistics Allocator::statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

void Allocator::begin_hold(Reason reason) {
  const std::lock_guard lock(mutex_);
  holds_.push_back({reason, {}});
}

std::vector<Buffer> Allocator::end_hold() {
  const std::lock_guard lock(mutex_);
  std::vector<Buffer> buffers;
  for (Block& block : holds_.back().blocks) buffers.push_back(std::move(block.buffer));
  holds_.pop_back();
  return buffers;
}

int64_t Allocator::size_class(int64_t bytes) const {
  if (exact_ || source_.recycles) return bytes;
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return round_up(bytes, std::max(eighth, kAlignment));
}

// When sizes vary from step to step, each class would come to keep blocks of its own. So once much lies idle, a block
// of up to twice the size is taken before a new one, and a new one replaces one of those that it can stand in for.
int64_t Allocator::size_to_take(int64_t size) {
  if (exact_ || 2 * statistics_.bytes_reserved <= 3 * statistics_.most_bytes_in_use || source_.recycles) return size;
  const auto least_cached = [this](int64_t least, int64_t most) -> int64_t {
    for (int64_t each = size_class(least); each <= most; each = size_class(each + 1)) {
      if (const auto cached = cache_.find(each); cached != cache_.end() && !cached->second.empty()) return each;
    }
    return 0;
  };
  if (const int64_t larger = least_cached(size, 2 * size); larger > 0) return larger;
  if (const int64_t smaller = least_cached(size / 2, size); smaller > 0 && may_release()) {
    source_.release(cache_[smaller].back());
    cache_[smaller].pop_back();
    statistics_.bytes_reserved -= smaller;
  }
  return size;
}

/// Releasing waits for the device, which would spoil a capture.
bool Allocator::may_release() const { return std::ranges::count(holds_, Reason::kCapture, &Hold::reason) == 0; }

void* Allocator::take(int64_t size) {
  void* block = nullptr;
  if (const auto cached = cache_.find(size); cached != cache_.end() && !cached->second.empty()) {
    block = cached->second.back();
    cached->second.pop_back();
  } else {
    block = source_.acquire(size);
    if (block == nullptr && may_release()) {
      release_cache();
      block = source_.acquire(size);
    }
    if (block == nullptr) {
      fail("out of {} memory: asked for {} MiB with {} MiB in use; {}", source_.name, ceil_div(size, 1 << 20),
           statistics_.bytes_in_use >> 20, memory_advice(*this, statistics_.bytes_in_use + size));
    }
    ++statistics_.acquisitions;
    statistics_.bytes_reserved += size;
    statistics_.most_bytes_reserved = std::max(statistics_.most_bytes_reserved, statistics_.bytes_reserved);
  }
  statistics_.bytes_in_use += size;
  statistics_.most_bytes_in_use = std::max(statistics_.most_bytes_in_use, statistics_.bytes_in_use);
  return block;
}

void Allocator::give_back(void* block, int64_t size) {
  const std::lock_guard lock(mutex_);
  statistics_.bytes_in_use -= size;
  if (source_.recycles) {
    source_.release(block);
    statistics_.bytes_reserved -= size;
  } else {
    cache_[size].push_back(block);
  }
}

void Allocator::release_cache() {
  const std::lock_guard lock(mutex_);
  for (const auto& [size, blocks] : cache_) {
    for (void* block : blocks) source_.release(block);
  }
  cache_.clear();
  statistics_.bytes_reserved = statistics_.bytes_in_use;
}

}  // namespace lockstep::kernels
