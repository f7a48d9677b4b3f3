#pragma once

#include <filesystem>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {

/// The absolute path of a file that can be read. No library takes that for a URL, which it would fetch.
inline std::filesystem::path local_file(const std::filesystem::path& file) {
  if (file.string().find("://") != std::string::npos) {
    fail("{} is a URL, and only local files are read; download it first", file.string());
  }
  std::error_code ignored;
  if (std::filesystem::is_other(file, ignored)) fail("cannot read {}: it is a pipe or a device", file.string());
  open_for_reading(file);
  return std::filesystem::absolute(file);
}

}  // namespace lockstep::data
