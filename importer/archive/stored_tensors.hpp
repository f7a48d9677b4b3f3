#pragma once

#include <nlohmann/json.hpp>

#include <map>

#include "lockstep/importer/archive/zip.hpp"

namespace lockstep::importer {

/// The weights or the constants of one program. Tied tensors come back as one.
class StoredTensors {
 public:
  /// `kind` is "weights" or "constants".
  StoredTensors(Zip& zip, const std::string& kind, const std::string& program);

  std::vector<std::string> names() const;
  bool is_parameter(const std::string& name) const { return entries_.at(name).at("is_param"); }
  bool is_trained(const std::string& name) const { return entries_.at(name).at("tensor_meta").at("requires_grad"); }
  /// Contiguous, on the CPU, and of the type that `dtype_of` gives.
  Tensor read(const std::string& name);

 private:
  Tensor storage(const std::string& file, int64_t type);

  Zip& zip_;
  std::string folder_;
  nlohmann::json entries_;
  std::map<std::string, Tensor> views_;
  std::pair<std::string, Tensor> last_storage_;  ///< A recurrent layer's weights may be views of one.
};

}  // namespace lockstep::importer
