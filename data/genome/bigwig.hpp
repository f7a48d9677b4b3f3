#pragma once

#include <strings.h>

#include <filesystem>

#include "lockstep/data/genome/chromosomes.hpp"
#include "lockstep/kernels/stream.hpp"

// bigWig files, through libBigWig.
namespace lockstep::data::genome {

/// Bases that have one value.
struct Run {
  uint32_t start, end;
  float value;
};

/// By its name.
inline bool is_bigwig(const std::filesystem::path& file) {
  return strcasecmp(file.extension().c_str(), ".bw") == 0 || strcasecmp(file.extension().c_str(), ".bigwig") == 0;
}

/// Any thread may use it. However many there are, at most 128 of their files stay open between reads.
class BigWig : public kernels::Interface {
 public:
  /// What the file says of all its values.
  struct Summary {
    int64_t bytes, bases;
    double least, most, sum;
  };

  static std::unique_ptr<BigWig> open(const std::filesystem::path& file);

  virtual const Chromosomes& chromosomes() const = 0;
  virtual Summary summary() const = 0;
  /// In order, cut to the range, and without those of zero or NaN.
  virtual std::vector<Run> read(const Chromosome& chromosome, int64_t start, int64_t end) = 0;
};

/// Writes a bigWig file with zoom levels. It takes its name in `finish`, so a failure leaves no part of it behind.
class BigWigWriter : public kernels::Interface {
 public:
  static std::unique_ptr<BigWigWriter> open(const std::filesystem::path& file, const Chromosomes& chromosomes);

  /// Runs must come in the order of the chromosomes and along each, and must not overlap.
  virtual void add(const Chromosome& chromosome, const Run& run) = 0;
  virtual void finish() = 0;
};

}  // namespace lockstep::data::genome
