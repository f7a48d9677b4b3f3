#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "lockstep/engine/tensor.hpp"

struct zip;

namespace lockstep::importer {

/// The files of a .pt2 archive, by their names within its one folder.
class Zip {
 public:
  explicit Zip(const std::filesystem::path& path);

  const std::vector<std::string>& names() const { return names_; }
  bool has(const std::string& name) const;
  /// As uint8. Throws if it is missing or damaged.
  Tensor bytes(const std::string& name);
  std::string text(const std::string& name);
  nlohmann::json json(const std::string& name);

  /// Throws once more memory has been asked for than an archive of this size can account for.
  void spend(int64_t bytes);

 private:
  int64_t size_of_file(const std::string& name) const;

  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
  std::vector<std::string> names_;
  int64_t bytes_left_ = 0;
};

}  // namespace lockstep::importer
