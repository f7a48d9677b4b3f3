#pragma once

#include <cstddef>
#include <span>

// Everything here is for the thread that holds the simulator's lock.
namespace cudasim {

enum class Memory { kPageable, kPinned, kDevice };

/// In bytes. A test may lower the capacity.
struct DeviceMemory {
  std::size_t capacity = std::size_t{8} << 30, in_use = 0;
};
DeviceMemory& device_memory();

/// Filled with NaN, and fenced off from its neighbours. Null if the device is full.
void* allocate(Memory kind, std::size_t bytes);
/// Says whether `block` was one of that kind.
bool release(Memory kind, void* block);

inline constexpr std::size_t kPage = 4096;
/// All that have been handed out. Every block starts at the same place in a page.
std::span<char> device_addresses();

/// Crashes if the range runs over the end of the block that it starts in.
Memory kind_of(const void* start, std::size_t bytes);
/// Crashes, naming `what`, unless the range is device memory and starts at a multiple of `alignment`.
void require_device_memory(const void* start, std::size_t bytes, std::size_t alignment, const char* what);

/// Device memory is only mapped while one of these lives, so host code that touches it faults.
class DeviceAccess {
 public:
  DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess();
};

}  // namespace cudasim
