#pragma once

#include "lockstep/train/cli/flags.hpp"
#include "lockstep/train/task/output_names.hpp"

namespace lockstep {

/// What an app's weights keep of their training, so that they are used as they were trained: some of its flags, and
/// the names of the outputs.
class Remembered {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// A new head may change the flags that are `of_outputs`.
  void add(const std::string& flag, bool of_outputs) { flags_.emplace_back(flag, of_outputs); }
  void remove(const std::string& flag) {
    std::erase_if(flags_, [&](const auto& each) { return each.first == flag; });
  }

  /// Reads the metadata of `file`. Flags that were not given take their values from it, and those that contradict it
  /// get a warning. Returns the ones that it changed, as on a command line.
  std::string recall(const std::string& file, bool new_head, Flags& flags, const Warn& warn);
  /// Warns if the weights that were recalled have other names of this kind.
  void name_outputs(const std::string& kind, const std::vector<std::string>& names, const Warn& warn);

  void store(const Flags& flags, Metadata& metadata) const;

 private:
  std::vector<std::pair<std::string, bool>> flags_;
  std::string file_;
  OutputNames names_;
};

}  // namespace lockstep
