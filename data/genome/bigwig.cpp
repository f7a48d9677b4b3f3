#include "lockstep/data/genome/bigwig.hpp"

#define NOCURL  // Only spares us curl's headers. It is local_file that keeps the library from fetching.
#include <bigWig.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <utility>

#include "lockstep/data/files/file_stamp.hpp"
#include "lockstep/data/files/local_file.hpp"
#include "lockstep/data/genome/handle_pool.hpp"

namespace lockstep::data::genome {
namespace {

namespace fs = std::filesystem;
using Handles = HandlePool<bigWigFile_t>;

Handles& handles() {
  static Handles all(/*most_idle=*/128, /*most_uses=*/64);
  return all;
}

/// The four bytes at one end of a file. A whole bigWig file has its signature at both.
uint32_t signature_of(const fs::path& file, std::ios::seekdir end) {
  uint32_t signature = 0;
  open_for_reading(file).seekg(end == std::ios::end ? -4 : 0, end).read(reinterpret_cast<char*>(&signature), 4);
  return signature;
}

class Reader final : public BigWig {
 public:
  explicit Reader(const fs::path& file) : chromosomes_(file), stamp_(local_file(file)) {
    const uint32_t signature = signature_of(file, std::ios::beg);
    if (signature == BIGBED_MAGIC) fail("{} is a bigBed file, and not a bigWig", file.string());
    if (signature != BIGWIG_MAGIC) {
      fail("{} is not a bigWig file; bedGraphToBigWig and bamCoverage make them from other formats", file.string());
    }
    if (signature_of(file, std::ios::end) != BIGWIG_MAGIC) fail("{} is cut short; copy it again", file.string());
    const Handles::Owned handle = open_handle();
    for (int64_t i = 0; i < handle->cl->nKeys; ++i) {
      if (handle->cl->chrom[i] == nullptr) fail("{} is damaged", file.string());
      chromosomes_.add({handle->cl->chrom[i], handle->cl->len[i]});
    }
    const bigWigHdr_t& header = *handle->hdr;
    summary_ = {stamp_.bytes(), static_cast<int64_t>(header.nBasesCovered), header.minVal, header.maxVal,
                header.sumData};
    is_empty_ = header.indexOffset == 0;
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() override { handles().close(this); }

  const Chromosomes& chromosomes() const override { return chromosomes_; }
  Summary summary() const override { return summary_; }

  std::vector<Run> read(const Chromosome& chromosome, int64_t start, int64_t end) override {
    if (is_empty_) return {};
    const auto read_runs = [&](bigWigFile_t* handle) {
      const std::unique_ptr<bwOverlappingIntervals_t, void (*)(bwOverlappingIntervals_t*)> found(
          bwGetOverlappingIntervals(handle, chromosome.name.c_str(), start, end), bwDestroyOverlappingIntervals);
      stamp_.require_unchanged();
      if (!found) fail("{} is damaged in {}:{}-{}", chromosomes_.source(), chromosome.name, start, end);
      std::vector<Run> runs;
      for (uint32_t i = 0; i < found->l; ++i) {
        if (found->value[i] == 0 || std::isnan(found->value[i])) continue;
        const Run run{std::max<uint32_t>(found->start[i], start), std::min<uint32_t>(found->end[i], end),
                      found->value[i]};
        if (run.end < run.start || (!runs.empty() && run.start < runs.back().end)) {
          fail("{} has entries that overlap or are out of order, at {}:{}", chromosomes_.source(), chromosome.name,
               run.start);
        }
        runs.push_back(run);
      }
      runs.shrink_to_fit();
      return runs;
    };
    return handles().use(
        this, [&] { return open_handle(); }, read_runs);
  }

 private:
  Handles::Owned open_handle() const {
    errno = 0;
    Handles::Owned handle(bwOpen(stamp_.path().c_str(), nullptr, "r"), bwClose);
    if (!handle) fail("cannot read {}: {}", chromosomes_.source(), errno != 0 ? std::strerror(errno) : "it is damaged");
    return handle;
  }

  Chromosomes chromosomes_;
  FileStamp stamp_;
  Summary summary_{};
  bool is_empty_ = false;
};

class Writer final : public BigWigWriter {
 public:
  Writer(fs::path file, const Chromosomes& chromosomes)
      : file_(std::move(file)), temporary_(temporary_name(fs::absolute(file_))) {
    constexpr int kZoomLevels = 10;
    std::vector<const char*> names;
    std::vector<uint32_t> lengths;
    for (const auto& [name, length] : chromosomes.all()) {
      if (length > UINT32_MAX) fail("{} has {} bases, which is too many for a bigWig file", name, length);
      names.push_back(name.c_str());
      lengths.push_back(length);
    }
    require(std::ofstream(temporary_).is_open());  // The library crashes if it cannot open a file to write.
    handle_.reset(bwOpen(temporary_.c_str(), nullptr, "w"));
    require(handle_ && bwCreateHdr(handle_.get(), kZoomLevels) == 0);
    handle_->cl = bwCreateChromList(names.data(), lengths.data(), std::ssize(names));
    require(handle_->cl != nullptr && bwWriteHdr(handle_.get()) == 0);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() override { std::remove(temporary_.c_str()); }

  void add(const Chromosome& chromosome, const Run& run) override {
    const char* name = chromosome.name.c_str();
    // The library overlooks a greatest value that is the least so far, as the first is.
    double& most = handle_->hdr->maxVal;
    most = last_ != nullptr ? std::max<double>(most, run.value) : run.value;
    const bool goes_on = std::exchange(last_, &chromosome) == &chromosome;
    require((goes_on ? bwAppendIntervals(handle_.get(), &run.start, &run.end, &run.value, 1)
                     : bwAddIntervals(handle_.get(), &name, &run.start, &run.end, &run.value, 1)) == 0);
  }

  void finish() override {
    handle_.reset();  // It returns no error, but writes the closing signature last.
    require(signature_of(temporary_, std::ios::end) == BIGWIG_MAGIC);
    require(std::rename(temporary_.c_str(), file_.c_str()) == 0);
  }

 private:
  void require(bool has_worked) const {
    if (has_worked) return;
    const int error = errno;
    std::remove(temporary_.c_str());
    fail("cannot write {}: {}", file_.string(), std::strerror(error));
  }

  fs::path file_, temporary_;
  Handles::Owned handle_{nullptr, bwClose};
  const Chromosome* last_ = nullptr;
};

}  // namespace

std::unique_ptr<BigWig> BigWig::open(const fs::path& file) { return std::make_unique<Reader>(file); }

std::unique_ptr<BigWigWriter> BigWigWriter::open(const fs::path& file, const Chromosomes& chromosomes) {
  return std::make_unique<Writer>(file, chromosomes);
}

}  // namespace lockstep::data::genome
