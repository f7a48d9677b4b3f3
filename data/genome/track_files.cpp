#include "lockstep/data/genome/track_files.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>
#include <set>

#include "lockstep/data/files/file_range.hpp"
#include "lockstep/data/genome/bigwig.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::genome {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kScratch = "the scratch file of predictions";

/// Takes the windows of one chromosome by their starts, and writes the bases that no later one can cover.
class Merger {
 public:
  Merger(BigWigWriter& writer, const Chromosome& chromosome) : writer_(writer), chromosome_(chromosome) {}

  void add(int64_t start, int64_t end, std::vector<float> bins) {
    write_up_to(start);
    open_.push_back({start, end, (end - start) / std::ssize(bins), std::move(bins)});
  }

  void write_up_to(int64_t limit) {
    for (limit = std::min(limit, chromosome_.length); at_ < limit;) {
      open_.remove_if([&](const Open& window) { return window.end <= at_; });
      int64_t end = limit;
      double total = 0, count = 0;
      for (const auto& [start, ignored, width, bins] : open_) {
        const int64_t bin = (at_ - start) / width;
        end = std::min(end, start + (bin + 1) * width);
        if (!std::isfinite(bins[bin])) continue;
        total += bins[bin];
        ++count;
      }
      if (count > 0)
        writer_.add(chromosome_,
                    {static_cast<uint32_t>(at_), static_cast<uint32_t>(end), static_cast<float>(total / count)});
      at_ = end;
    }
  }

 private:
  struct Open {
    int64_t start, end, width;
    std::vector<float> bins;
  };

  BigWigWriter& writer_;
  const Chromosome& chromosome_;
  std::list<Open> open_;
  int64_t at_ = 0;
};

}  // namespace

TrackFiles::TrackFiles(const fs::path& file, std::span<const std::string> tracks, const Chromosomes& genome)
    : genome_(genome), scratch_(NamelessFile::in_folder(fs::absolute(file).parent_path())) {
  if (!scratch_.is_open()) fail("cannot write {}: {}", file.string(), std::strerror(scratch_.error()));
  std::set<std::string> distinct;
  for (std::string name : tracks) {
    std::ranges::replace(name, '/', '_');
    files_.push_back(tracks.size() == 1 ? file
                                        : fs::path(file).replace_extension("." + name + file.extension().string()));
    if (!distinct.insert(name).second) fail("two tracks would both be written to {}", files_.back());
    require_absent(files_.back());
  }
  // What keeps a file from being written shows now, and not once all is predicted.
  BigWigWriter::open(std::ranges::max(files_, {}, &std::string::size), genome_);
}

void TrackFiles::add(const Region& region, std::span<const float> values) {
  const auto bytes = static_cast<int64_t>(values.size_bytes());
  bins_ = std::ssize(values) / std::ssize(files_);
  if (region.length() < bins_ || region.length() % bins_ != 0)
    fail("{} cannot be divided into {} equal bins", region.str(), bins_);
  windows_.push_back(
      {&genome_.at(region.chromosome, "a window"), region.start, region.end, std::ssize(windows_) * bytes});
  write_at(scratch_.descriptor(), windows_.back().offset, bytes, std::as_bytes(values).data(), kScratch);
}

std::vector<std::string> TrackFiles::finish() {
  std::ranges::stable_sort(windows_, {},
                           [](const Stored& window) { return std::pair(window.chromosome, window.start); });
  for (size_t track = 0; track < files_.size(); ++track) write(track);
  return files_;
}

void TrackFiles::write(size_t track) const {
  const std::unique_ptr<BigWigWriter> writer = BigWigWriter::open(files_[track], genome_);
  const int64_t bytes = bins_ * int64_t{sizeof(float)};
  for (auto window = windows_.begin(); window != windows_.end();) {
    const Chromosome& chromosome = *window->chromosome;
    Merger merger(*writer, chromosome);
    for (; window != windows_.end() && window->chromosome == &chromosome; ++window) {
      std::vector<float> bins(bins_);
      read_at(scratch_.descriptor(), window->offset + track * bytes, bytes, reinterpret_cast<std::byte*>(bins.data()),
              kScratch);
      merger.add(window->start, window->end, std::move(bins));
    }
    merger.write_up_to(chromosome.length);
  }
  writer->finish();
}

}  // namespace lockstep::data::genome
