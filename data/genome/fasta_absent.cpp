#include "lockstep/data/genome/fasta.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::genome {

std::unique_ptr<Fasta> Fasta::open(const std::filesystem::path& file, Cache& /*cache*/) {
  fail("cannot read {}: this build has no htslib; install libhts-dev, or set HTS_ROOT, and build again", file.string());
}

}  // namespace lockstep::data::genome
