#pragma once

#include "lockstep/data/genome/bigwig.hpp"

#include "support/support.hpp"

namespace lockstep::test {

/// A file of golden/make_genome.py.
inline std::string golden_genome(const std::string& file) { return program_folder() / "golden/genome" / file; }

/// One chromosome, with an entry for each value that is not zero.
inline void write_bigwig(const std::string& file, const std::string& chromosome, const std::vector<float>& values) {
  data::genome::Chromosomes all;
  all.add({chromosome, std::ssize(values)});
  const auto writer = data::genome::BigWigWriter::open(file, all);
  for (uint32_t base = 0; base < values.size(); ++base) {
    if (values[base] != 0) writer->add(all.all()[0], {base, base + 1, values[base]});
  }
  writer->finish();
}

inline std::vector<float> read_bigwig(const std::string& file, const std::string& chromosome, int64_t start,
                                      int64_t end) {
  const auto reader = data::genome::BigWig::open(file);
  std::vector<float> values(end - start);
  for (const auto& run : reader->read(reader->chromosomes().at(chromosome, "the test"), start, end))
    std::fill(values.begin() + (run.start - start), values.begin() + (run.end - start), run.value);
  return values;
}

}  // namespace lockstep::test
