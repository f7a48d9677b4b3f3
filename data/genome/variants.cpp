#include "lockstep/data/genome/variants.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>

#include <algorithm>
#include <charconv>

#include "lockstep/data/text/lines.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::genome {
namespace {

enum Column : size_t { kChromosome, kPosition, kId, kRef, kAlt };
constexpr std::string_view kAnyBases = "ACGTNRYSWKMBDHVacgtnryswkmbdhv";

/// From a line such as ##contig=<ID=chr1,length=1000>.
void note_contig(std::string_view line, Chromosomes& contigs) {
  const size_t id = line.find("ID="), length = line.find("length=");
  if (!line.starts_with("##contig=") || id == line.npos || length == line.npos) return;
  Chromosome contig{std::string(line.substr(id + 3, line.find_first_of(",>", id) - id - 3)), 0};
  std::from_chars(line.data() + length + 7, line.data() + line.size(), contig.length);
  if (contig.length > 0) contigs.add(std::move(contig));
}

/// A VCF file has one base, or N, where the genome has a code for several.
bool agrees(char ref, char stored) {
  constexpr std::string_view kCodes = "RAG YCT SCG WAT KGT MAC BCGT DAGT HACT VACG ";
  if (ref == stored || ref == 'N') return true;
  if (std::string_view("RYSWKMBDHV").find(stored) == std::string_view::npos) return false;
  const size_t code = kCodes.find(stored);
  return kCodes.find(ref, code) < kCodes.find(' ', code);
}

/// Empty if REF is what the genome has.
std::string disagreement(const Line& line, const Chromosome& chromosome, int64_t position, const Genome& genome) {
  const std::string ref = boost::to_upper_copy(std::string(line.columns[kRef]));
  if (position - 1 + std::ssize(ref) > chromosome.length) {
    return fmt::format("{}: {}:{} lies beyond that chromosome's {} bases in {}", line.place(), chromosome.name,
                       position, chromosome.length, genome.chromosomes().source());
  }
  std::string stored(ref.size(), 'N');
  genome.read(chromosome, position - 1, stored);
  if (std::ranges::equal(ref, stored, agrees)) return "";
  return fmt::format("{}: REF is {:.40} at {}:{}, where {} has {:.40}", line.place(), ref, chromosome.name, position,
                     genome.chromosomes().source(), stored);
}

}  // namespace

std::vector<Variant> read_vcf(const std::filesystem::path& file, const Genome& genome, Cache& cache) {
  std::vector<Variant> variants;
  std::vector<std::string> alleles;
  Chromosomes contigs(file);
  std::string first_wrong;
  int64_t sites = 0, wrong = 0;
  for_each_line(file, [&](const Line& line) {
    const auto& columns = line.columns;
    if (columns[0].starts_with('#') || columns[0] == "CHROM") return note_contig(columns[0], contigs);
    if (columns.size() <= kAlt)
      fail("{}: a variant needs CHROM, POS, ID, REF and ALT, with tabs between", line.place());
    const std::string name(columns[kChromosome]);
    const Chromosome& chromosome = genome.chromosomes().at(name, line.place());
    contigs.require_length(chromosome, genome.chromosomes().source());
    const int64_t position = line.whole_number(kPosition, "position", 1);
    if (columns[kRef].empty() || columns[kRef].find_first_not_of(kAnyBases) != std::string::npos) {
      fail("{}: REF must be bases, not '{:.40}'; an indel includes the base before it", line.place(), columns[kRef]);
    }
    ++sites;
    const std::string problem = disagreement(line, chromosome, position, genome);
    if (!problem.empty() && wrong++ == 0) first_wrong = problem;
    for (const std::string& alt : boost::split(alleles, columns[kAlt], [](char letter) { return letter == ','; })) {
      if (alt.empty() || alt == "-") fail("{}: ALT has no bases; an indel includes the base before it", line.place());
      if (alt != ".") variants.push_back({name, position, std::string(columns[kId]), std::string(columns[kRef]), alt});
    }
  });
  if (wrong > 0) {
    fail("{}. Of {}, {} disagree{}: are the variants of another assembly, or do their positions not count from 1?",
         first_wrong, counted(sites, "site"), wrong, wrong == 1 ? "s" : "");
  }
  if (variants.empty()) fail("{} has no variants", file.string());
  if (const auto other = std::ranges::find_if_not(variants, &Variant::is_spelled_out); other != variants.end()) {
    cache.warn(
        fmt::format("{} has {} without bases, such as {:.40}, whose scores are NA", file.string(),
                    counted(std::ssize(variants) - std::ranges::count_if(variants, &Variant::is_spelled_out), "allele"),
                    other->alt));
  }
  return variants;
}

}  // namespace lockstep::data::genome
