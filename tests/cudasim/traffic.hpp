#pragma once

#include <functional>

namespace cudasim {

/// While one lives, each page of device memory that a kernel reads, and each that it writes, is added once to
/// `bytes_moved`. The libraries only write zeros meanwhile, so that models can have their real size.
class Traffic {
 public:
  Traffic();
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;
  ~Traffic();

  static bool is_counted();
  /// Runs one of our kernels.
  static void watch(const std::function<void()>& kernel);
};

}  // namespace cudasim
