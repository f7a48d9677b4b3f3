#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "lockstep/data/arrays/finder.hpp"
#include "lockstep/data/cache/cache.hpp"
#include "lockstep/data/genome/chromosomes.hpp"

namespace lockstep::data {
class Hdf5Writer;
}

namespace lockstep::data::genome {

/// Bases count from 0, and `end` is not included, as in a BED file.
struct Region {
  std::string chromosome;
  int64_t start = 0, end = 0;
  bool is_minus = false;
  Split split = Split::kTrain;
  std::optional<int64_t> summit = {};

  int64_t length() const { return end - start; }
  /// The one of so many bases around the summit, or else around the middle.
  Region centred(int64_t bases) const;
  /// That one, and unless there is a summit, as many more on both sides as it takes to cover the region.
  std::vector<Region> covered_by(int64_t bases) const;
  bool contains(const Region& other) const;
  /// As in "chr1:0-512".
  std::string str() const;
};

/// Reads a BED or narrowPeak file, and names the chromosomes as `genome` does. Throws if a region is not on it.
std::vector<Region> read_bed(const std::filesystem::path& file, const Chromosomes& genome, Cache& cache);

/// The base that "chr1:5000" names, or the middle one of "chr1:4,000-6,000". `option` is for the error message.
Region parse_position(const std::string& text, std::string_view option);

/// The reverse of `str`, for the first word of a text.
std::optional<Region> region_in(const std::string& text);

/// Writes `regions`, rows of chromosome, start and end. A chromosome without a number is -1 there, and `chromosomes`
/// then has all their names.
void write_regions(std::span<const Region> regions, Hdf5Writer& file);

/// Each once, in the order that they come in.
std::vector<std::string> chromosomes_of(std::span<const Region> regions);

}  // namespace lockstep::data::genome
