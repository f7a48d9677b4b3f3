#pragma once

#include "lockstep/importer/archive/zip.hpp"
#include "lockstep/importer/graph/problems.hpp"

namespace lockstep::importer {

/// What torch.export.save and package_pt2 write: programs by name, each with its tensors. Nothing in it is executed
/// or unpickled. Damage throws, and what is merely not supported goes into `problems`.
class Archive {
 public:
  explicit Archive(const std::filesystem::path& path);

  const std::vector<std::string>& programs() const { return programs_; }
  /// Trained parameters require a gradient. Tensors of `known` stand in for those of the same names.
  Program read(const std::string& name, Problems& problems, const std::vector<Program::State>& known = {});

 private:
  Zip zip_;
  std::vector<std::string> programs_;
};

}  // namespace lockstep::importer
