#include "lockstep/data/genome/holdout.hpp"

#include <algorithm>
#include <map>

#include "lockstep/data/datasets/views.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::genome {
namespace {

const char* role_of(Split held) { return held == Split::kTest ? "the test" : "validation"; }

void hold_out_chromosomes(std::span<Region> regions, const std::vector<std::string>& names, Split held, Cache& cache) {
  if (names.empty()) return;
  const char* option = held == Split::kTest ? "`test_chromosomes`" : "`val_chromosomes`";
  std::map<std::string, bool> is_met;
  for (const std::string& name : names) is_met[plain_name(name)] = false;
  int64_t released = 0;
  for (Region& region : regions) {
    if (const auto named = is_met.find(plain_name(region.chromosome)); named != is_met.end()) {
      named->second = true;
      region.split = held;
    } else if (region.split == held) {
      region.split = Split::kTrain;
      ++released;
    }
  }
  for (const std::string& name : names) {
    if (is_met[plain_name(name)]) continue;
    fail("{}: no window is on {}; they are on {}", option, name, list_some(chromosomes_of(regions), 30));
  }
  if (released == 0) return;
  cache.warn(fmt::format("{} takes the place of the regions' own split, which has {} on other chromosomes for {}",
                         option, counted(released, "window"), role_of(held)));
}

}  // namespace

void hold_out(std::span<Region> regions, const Holdout& holdout, Cache& cache) {
  for (const std::string& name : holdout.val_chromosomes) {
    if (std::ranges::count(holdout.test_chromosomes, plain_name(name), plain_name) == 0) continue;
    fail("both `val_chromosomes` and `test_chromosomes` have {}", name);
  }
  hold_out_chromosomes(regions, holdout.val_chromosomes, Split::kValidation, cache);
  hold_out_chromosomes(regions, holdout.test_chromosomes, Split::kTest, cache);
  std::vector<Region*> training;
  for (Region& region : regions) {
    if (region.split == Split::kTrain) training.push_back(&region);
  }
  if (training.empty())
    fail("all {} are held out, which leaves none for training", counted(std::ssize(regions), "window"));
  if (holdout.val_fraction == 0) return;
  if (std::ranges::count(regions, Split::kValidation, &Region::split) > 0) {
    fail("there are windows for validation already, so leave out `val_fraction`");
  }
  for (const int64_t index : held_out_indices(std::ssize(training), holdout.val_fraction, holdout.seed)) {
    training[index]->split = Split::kValidation;
  }
}

std::string overlaps(std::span<const Region> regions, Split held, int64_t shift) {
  // For each chromosome and each start of a training region, how far those that start no later reach.
  std::map<std::string_view, std::map<int64_t, int64_t>> reach;
  for (const Region& region : regions) {
    if (region.split != Split::kTrain) continue;
    int64_t& end = reach[region.chromosome][region.start - shift];
    end = std::max(end, region.end + shift);
  }
  for (auto& [chromosome, ends] : reach) {
    int64_t furthest = 0;
    for (auto& [start, end] : ends) end = furthest = std::max(furthest, end);
  }
  std::vector<std::string> met;
  for (const Region& region : regions) {
    if (region.split != held) continue;
    const auto& ends = reach[region.chromosome];
    const auto after = ends.lower_bound(region.end);
    if (after != ends.begin() && std::prev(after)->second > region.start) met.push_back(region.str());
  }
  if (met.empty()) return "";
  return fmt::format(
      "training windows{0} overlap {1} for {2} ({3}), so {2} will look better than it is; hold out whole chromosomes",
      shift > 0 ? ", once shifted," : "", counted(std::ssize(met), "window"), role_of(held), list_some(met, 3));
}

}  // namespace lockstep::data::genome
