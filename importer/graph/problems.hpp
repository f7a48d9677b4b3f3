#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "lockstep/importer/graph/program.hpp"

namespace lockstep::importer {

/// The reasons why an archive cannot be used, collected so that the user hears of all at once.
class Problems {
 public:
  /// `reason` says what is wrong, and `remedy` what to do about it.
  void add(const std::string& reason, const std::string& remedy) { remedies_[reason] = remedy; }
  /// The same reason for several nodes is told once, with all their layers.
  void add(const Node& node, const std::string& reason, const std::string& remedy);

  bool empty() const { return remedies_.empty(); }
  /// As in "fft_rfft is not supported (in encoder.mix); write that step with other ops".
  std::vector<std::string> lines() const;

 private:
  std::map<std::string, std::string> remedies_;
  std::map<std::string, std::set<std::string>> layers_;
};

}  // namespace lockstep::importer
