#include "lockstep/data/genome/genome.hpp"

#include <algorithm>

namespace lockstep::data::genome {

void Genome::read(const Chromosome& chromosome, int64_t start, std::span<char> out) const {
  constexpr int64_t kTile = 1 << 15;  // bgzip unpacks twice as much for any read.
  std::ranges::fill(out, 'N');
  const int64_t end = std::min(start + std::ssize(out), chromosome.length);
  for (int64_t at = std::max<int64_t>(start, 0); at < end; at = (at / kTile + 1) * kTile) {
    const int64_t first = at / kTile * kTile, last = std::min(first + kTile, chromosome.length);
    const auto tile = tiles_->get<char>(chromosome, at / kTile, [&] {
      std::vector<char> letters = fasta_->read(chromosome, first, last);
      for (char& letter : letters) letter = static_cast<char>(letter >= 'a' ? letter - 'a' + 'A' : letter);
      return letters;
    });
    std::copy_n(tile->begin() + (at - first), std::min(end, last) - at, out.begin() + (at - start));
  }
}

}  // namespace lockstep::data::genome
