#pragma once

#include <span>

#include "lockstep/data/genome/fasta.hpp"
#include "lockstep/data/genome/tile_cache.hpp"

namespace lockstep::data::genome {

/// The bases of a FASTA file, through a cache. Any thread may use it.
class Genome {
 public:
  Genome(const std::filesystem::path& file, std::shared_ptr<TileCache> tiles, Cache& cache)
      : fasta_(Fasta::open(file, cache)), tiles_(std::move(tiles)) {}

  const Chromosomes& chromosomes() const { return fasta_->chromosomes(); }
  /// Gives capital letters, and N for whatever lies off the chromosome.
  void read(const Chromosome& chromosome, int64_t start, std::span<char> out) const;

 private:
  std::unique_ptr<Fasta> fasta_;
  std::shared_ptr<TileCache> tiles_;
};

}  // namespace lockstep::data::genome
