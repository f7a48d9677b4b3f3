#include "lockstep/data/genome/bigwig.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::genome {
namespace {

constexpr const char* kRemedy =
    "this build has no libBigWig; install libbigwig-dev, or set BIGWIG_ROOT, and build again";

}  // namespace

std::unique_ptr<BigWig> BigWig::open(const std::filesystem::path& file) {
  fail("cannot read {}: {}", file.string(), kRemedy);
}

std::unique_ptr<BigWigWriter> BigWigWriter::open(const std::filesystem::path& file,
                                                 const Chromosomes& /*chromosomes*/) {
  fail("cannot write {}: {}", file.string(), kRemedy);
}

}  // namespace lockstep::data::genome
