#include "lockstep/importer/graph/problems.hpp"

#include "lockstep/kernels/text.hpp"

namespace lockstep::importer {

void Problems::add(const Node& node, const std::string& reason, const std::string& remedy) {
  add(reason, remedy);
  layers_[reason].insert(node.layer);
}

std::vector<std::string> Problems::lines() const {
  std::vector<std::string> lines;
  lines.reserve(remedies_.size());
  for (const auto& [reason, remedy] : remedies_) {
    std::string where;
    if (const auto found = layers_.find(reason); found != layers_.end()) {
      where = fmt::format(" (in {})", list_some(std::vector(found->second.begin(), found->second.end())));
    }
    lines.push_back(fmt::format("{}{}; {}", reason, where, remedy));
  }
  return lines;
}

}  // namespace lockstep::importer
