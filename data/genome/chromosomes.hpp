#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace lockstep::data::genome {

struct Chromosome {
  std::string name;
  int64_t length;
};

/// What UCSC's and Ensembl's names for one chromosome have in common: chr1 is 1, and chrM is MT.
std::string plain_name(std::string_view name);

/// The chromosomes that a file knows of.
class Chromosomes {
 public:
  /// `source` names the file in messages.
  explicit Chromosomes(std::string source = "") : source_(std::move(source)) {}

  void add(Chromosome chromosome);

  const std::string& source() const { return source_; }
  const std::vector<Chromosome>& all() const { return all_; }
  /// By its own name, or else by its plain one. Null if there is none.
  const Chromosome* find(const std::string& name) const;
  /// Throws if there is none. `place` is where the name was read, as in "a.bed, line 3".
  const Chromosome& at(const std::string& name, std::string_view place) const;
  /// Throws if it has that chromosome with another length. `other` names the file that has it with this one.
  void require_length(const Chromosome& chromosome, std::string_view other) const;
  /// The first few names.
  std::string str() const;

 private:
  std::string source_;
  std::vector<Chromosome> all_;
  std::unordered_map<std::string, size_t> by_name_, by_plain_name_;
};

}  // namespace lockstep::data::genome
