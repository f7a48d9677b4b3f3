#include "lockstep/data/genome/chromosomes.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::genome {

std::string plain_name(std::string_view name) {
  if (name.size() > 3 && boost::istarts_with(name, "chr", std::locale::classic())) name.remove_prefix(3);
  return std::string(name == "MT" || name == "Mito" ? "M" : name);
}

void Chromosomes::add(Chromosome chromosome) {
  by_name_.emplace(chromosome.name, all_.size());
  by_plain_name_.emplace(plain_name(chromosome.name), all_.size());
  all_.push_back(std::move(chromosome));
}

const Chromosome* Chromosomes::find(const std::string& name) const {
  if (const auto exact = by_name_.find(name); exact != by_name_.end()) return &all_[exact->second];
  const auto plain = by_plain_name_.find(plain_name(name));
  return plain == by_plain_name_.end() ? nullptr : &all_[plain->second];
}

const Chromosome& Chromosomes::at(const std::string& name, std::string_view place) const {
  const Chromosome* found = find(name);
  if (found == nullptr) fail("{}: there is no chromosome {:.80} in {}, only {}", place, name, source_, str());
  return *found;
}

void Chromosomes::require_length(const Chromosome& chromosome, std::string_view other) const {
  const Chromosome* own = find(chromosome.name);
  if (own == nullptr || own->length == chromosome.length) return;
  fail("{} has {} bases in {}, but {} in {}; are they of different assemblies?", chromosome.name, chromosome.length,
       other, own->length, source_);
}

std::string Chromosomes::str() const {
  std::vector<std::string> names;
  names.reserve(all_.size());
  for (const Chromosome& chromosome : all_) names.push_back(chromosome.name);
  return list_some(names, 4);
}

}  // namespace lockstep::data::genome
