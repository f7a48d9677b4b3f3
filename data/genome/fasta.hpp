#pragma once

#include <filesystem>

#include "lockstep/data/cache/cache.hpp"
#include "lockstep/data/genome/chromosomes.hpp"

namespace lockstep::data::genome {

/// A FASTA file, plain or in bgzip, read by htslib. Any thread may use it.
class Fasta : public kernels::Interface {
 public:
  /// Without an index that fits, it makes one in memory. It writes nothing beside the file.
  static std::unique_ptr<Fasta> open(const std::filesystem::path& file, Cache& cache);

  virtual const Chromosomes& chromosomes() const = 0;
  /// The letters as they are stored. The range must lie on the chromosome, and does not include `end`.
  virtual std::vector<char> read(const Chromosome& chromosome, int64_t start, int64_t end) = 0;
};

}  // namespace lockstep::data::genome
