#include "lockstep/data/aracena/doubts.hpp"

#include <algorithm>
#include <map>

#include "lockstep/kernels/text.hpp"

namespace lockstep::data::aracena {
namespace {

/// Each name, and whether it is more than a number.
std::map<std::string, bool> chromosomes_of(const TrackFile& file) {
  std::map<std::string, bool> all;
  for (const Region& region : file.regions()) all[region.chromosome_name()] = !region.name.empty();
  return all;
}

}  // namespace

std::string unused_files(const TrackFile& files, std::span<const Pair> pairs, int64_t Pair::*side, bool by_table) {
  std::vector<bool> is_used(files.arrays().size());
  for (const Pair& pair : pairs) is_used[files.file_of(pair.*side)] = true;
  std::vector<std::string> unused;
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i]) unused.push_back(files.arrays()[i].file);
  }
  if (unused.empty()) return "";
  return fmt::format("no window of {} is used: {}", list_some(unused),
                     by_table ? "the indices of `mapping` count through the listed files as if they were one, so where "
                                "each individual has a file, give as many names to `individual`"
                              : "`reference` and `targets` have no region in common there");
}

std::string unmatched_chromosomes(const TrackFile& reference, const TrackFile& targets) {
  const auto ours = chromosomes_of(reference), theirs = chromosomes_of(targets);
  bool any_is_named = false;
  const auto only_in = [&](const auto& these, const auto& those) {
    std::vector<std::string> names;
    for (const auto& [name, is_named] : these) {
      if (those.contains(name)) continue;
      names.push_back(name);
      any_is_named = any_is_named || is_named;
    }
    return names;
  };
  const std::vector<std::string> only_ours = only_in(ours, theirs), only_theirs = only_in(theirs, ours);
  if (only_ours.empty() || only_theirs.empty() || !any_is_named) return "";
  return fmt::format("only {} has {}, and only {} has {}, so those are not used; if they are the same, name them alike",
                     reference.description(), list_some(only_ours), targets.description(), list_some(only_theirs));
}

}  // namespace lockstep::data::aracena
