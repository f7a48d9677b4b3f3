#include "cudasim/memory.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "cudasim/cudasim.hpp"

namespace cudasim {
namespace {

constexpr size_t kDeviceBytes = size_t{8} << 30;
constexpr size_t kAlignment = 256;
constexpr size_t kFence = kPage + kAlignment;

struct Block {
  Memory kind;
  size_t bytes;
};

/// Device addresses are never handed out twice, so a use after free stays visible.
struct Heap {
  char* base =
      static_cast<char*>(mmap(nullptr, kDeviceBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  size_t used = 0;
  std::map<const char*, Block> blocks;
};

Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

size_t aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

char* carve(size_t bytes) {
  const size_t span = (kFence + bytes + kFence + kPage - 1) / kPage * kPage;
  if (span > kDeviceBytes - heap().used || device_memory().in_use + bytes > device_memory().capacity) return nullptr;
  device_memory().in_use += bytes;
  char* block = heap().base + heap().used + kFence;
  heap().used += span;
  ASAN_POISON_MEMORY_REGION(block - kFence, span);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

}  // namespace

DeviceMemory& device_memory() {
  static DeviceMemory memory;
  return memory;
}

void* allocate(Memory kind, size_t bytes) {
  if (bytes > kDeviceBytes) return nullptr;  // The host has no more to pin than the device has.
  char* block =
      kind == Memory::kDevice ? carve(bytes) : static_cast<char*>(std::aligned_alloc(kAlignment, aligned(bytes)));
  if (block == nullptr) return nullptr;
  const DeviceAccess access;
  std::memset(block, 0xff, bytes);
  heap().blocks[block] = {kind, bytes};
  return block;
}

bool release(Memory kind, void* block) {
  const auto found = heap().blocks.find(static_cast<char*>(block));
  if (found == heap().blocks.end() || found->second.kind != kind) return false;
  if (kind == Memory::kDevice) {
    ASAN_POISON_MEMORY_REGION(block, found->second.bytes);
    device_memory().in_use -= found->second.bytes;
  } else {
    std::free(block);
  }
  heap().blocks.erase(found);
  return true;
}

std::span<char> device_addresses() { return {heap().base, heap().used}; }

Memory kind_of(const void* start, size_t bytes) {
  const auto* address = static_cast<const char*>(start);
  if (auto next = heap().blocks.upper_bound(address); next != heap().blocks.begin()) {
    const auto& [first, block] = *--next;
    if (address + bytes <= first + block.bytes) return block.kind;
    if (address < first + block.bytes) crash("an access runs over the end of its allocation");
  }
  if (address >= heap().base && address < heap().base + kDeviceBytes) crash("an access is outside every allocation");
  return Memory::kPageable;
}

void require_device_memory(const void* start, size_t bytes, size_t alignment, const char* what) {
  if (kind_of(start, bytes) != Memory::kDevice) crash(std::string(what) + " is not in device memory");
  if (reinterpret_cast<uintptr_t>(start) % alignment != 0) crash(std::string(what) + " is less aligned than promised");
}

DeviceAccess::DeviceAccess() { mprotect(heap().base, heap().used, PROT_READ | PROT_WRITE); }

DeviceAccess::~DeviceAccess() { mprotect(heap().base, heap().used, PROT_NONE); }

}  // namespace cudasim
