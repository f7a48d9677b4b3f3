#include "lockstep/data/genome/fasta.hpp"

#include <htslib/bgzf.h>
#include <htslib/faidx.h>
#include <htslib/hts_log.h>

#include <cstdlib>

#include "lockstep/data/files/file_stamp.hpp"
#include "lockstep/data/files/local_file.hpp"
#include "lockstep/data/genome/handle_pool.hpp"
#include "lockstep/data/text/lines.hpp"

namespace lockstep::data::genome {
namespace {

namespace fs = std::filesystem;
using Stream = std::unique_ptr<BGZF, int (*)(BGZF*)>;

std::string path_of(const NamelessFile& file) { return fmt::format("/proc/self/fd/{}", file.descriptor()); }

/// Up to `count` bytes of the file as it is unpacked.
std::string read_text(BGZF* stream, int64_t offset, int64_t count) {
  std::string text(count, '\0');
  const bool is_there = bgzf_useek(stream, offset, SEEK_SET) == 0;
  text.resize(is_there ? std::max<ssize_t>(bgzf_read(stream, text.data(), count), 0) : 0);
  return text;
}

class HtsFasta final : public Fasta {
 public:
  HtsFasta(const fs::path& file, Cache& cache)
      : name_(file),
        stamp_(local_file(file)),
        fai_(stamp_.path().string() + ".fai"),
        gzi_(stamp_.path().string() + ".gzi") {
    hts_set_log_level(HTS_LOG_OFF);
    const bool is_plain = bgzf_compression(open_stream().get()) == no_compression;
    const bool has_index = fs::exists(fai_) && (is_plain || fs::exists(gzi_));
    if (has_index && read_index()) return;
    if (has_index) cache.warn(fmt::format("{0}.fai does not fit {0}, and is not used", name_));
    cache.say(fmt::format("indexing {0}, which `samtools faidx {0}` would do once for all runs", name_));
    fai_ = path_of(own_fai_);
    gzi_ = path_of(own_gzi_);
    if (fai_build3(stamp_.path().c_str(), fai_.c_str(), gzi_.c_str()) != 0) {
      fail("{} is not a FASTA file, or is damaged, or the lines of a sequence differ in length", name_);
    }
    read_index();
  }

  const Chromosomes& chromosomes() const override { return chromosomes_; }

  std::vector<char> read(const Chromosome& chromosome, int64_t start, int64_t end) override {
    const auto load = [&] {
      HandlePool<faidx_t>::Owned index(fai_load3(stamp_.path().c_str(), fai_.c_str(), gzi_.c_str(), 0), fai_destroy);
      if (!index) fail("cannot open {} with its index; `samtools faidx` makes a new one", name_);
      return index;
    };
    return handles_.use(this, load, [&](const faidx_t* index) {
      hts_pos_t count = 0;
      const std::unique_ptr<char, void (*)(void*)> letters(
          faidx_fetch_seq64(index, chromosome.name.c_str(), start, /*included*/ end - 1, &count), std::free);
      stamp_.require_unchanged();
      if (!letters || count != end - start || std::count(letters.get(), letters.get() + count, '>') > 0) {
        fail("cannot read {}:{}-{} of {}: it is damaged, or its index is of another file", chromosome.name, start, end,
             name_);
      }
      return std::vector<char>(letters.get(), letters.get() + count);
    });
  }

 private:
  Stream open_stream() const {
    Stream stream(bgzf_open(stamp_.path().c_str(), "r"), bgzf_close);
    if (!stream) fail("cannot read {}", name_);
    if (bgzf_compression(stream.get()) != gzip) return stream;
    fail("{} is packed by gzip, which cannot be read from the middle; unpack it, or pack it with bgzip", name_);
  }

  /// Says whether the last sequence starts and ends where the index has it, as it does not once the file is edited.
  bool read_index() {
    constexpr int64_t kLongestHeader = 1 << 14, kTail = 64;
    chromosomes_ = Chromosomes(name_);
    int64_t first = 0, last = 0;
    for_each_line(fai_, [&](const Line& line) {
      if (line.columns.size() != 5) fail("{} is not of a FASTA file's index", line.place());
      const int64_t length = line.whole_number(1, "length"), letters = line.whole_number(3, "line's length");
      chromosomes_.add({std::string(line.columns[0]), length});
      first = line.whole_number(2, "offset");
      last = letters == 0
                 ? 0
                 : first + (length - 1) / letters * line.whole_number(4, "line's size") + (length - 1) % letters;
    });
    const Stream stream = open_stream();
    if (first == 0 ||
        (bgzf_compression(stream.get()) == bgzf && bgzf_index_load(stream.get(), gzi_.c_str(), nullptr) != 0)) {
      return false;
    }
    const int64_t before = std::min(first, kLongestHeader);
    const std::string head = "\n" + read_text(stream.get(), first - before, before);
    const std::string tail = read_text(stream.get(), last, kTail);
    const size_t header = head.rfind("\n>" + chromosomes_.all().back().name);
    return header != std::string::npos && head.find('\n', header + 1) == head.size() - 1 &&
           tail.find_last_not_of(" \r\n") == 0;
  }

  std::string name_;
  FileStamp stamp_;
  std::string fai_, gzi_;
  NamelessFile own_fai_ = NamelessFile::in_memory(), own_gzi_ = NamelessFile::in_memory();
  Chromosomes chromosomes_;
  HandlePool<faidx_t> handles_{/*most_idle=*/64, /*most_uses=*/SIZE_MAX};
};

}  // namespace

std::unique_ptr<Fasta> Fasta::open(const fs::path& file, Cache& cache) {
  return std::make_unique<HtsFasta>(file, cache);
}

}  // namespace lockstep::data::genome
