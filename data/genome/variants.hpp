#pragma once

#include "lockstep/data/genome/genome.hpp"

namespace lockstep::data::genome {

/// One ALT allele, with its columns as the VCF file has them.
struct Variant {
  std::string chromosome;
  /// Of REF's first base, from 1.
  int64_t position;
  std::string id, ref, alt;

  /// Unlike <DEL>, * or a breakend.
  bool is_spelled_out() const { return alt.find_first_not_of("ACGTNacgtn") == std::string::npos; }
};

/// Throws if a REF, or the length of a chromosome in the header, disagrees with the genome.
std::vector<Variant> read_vcf(const std::filesystem::path& file, const Genome& genome, Cache& cache);

}  // namespace lockstep::data::genome
