#include "lockstep/data/genome/signals.hpp"

#include <algorithm>

#include "lockstep/engine/checksum.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::genome {
namespace {

/// As many bases as have about one of the file's blocks, which is the least that the library unpacks.
int64_t tile_of(const BigWig& file) {
  constexpr double kBlockBytes = 1 << 13;
  double bases = 0;
  for (const Chromosome& chromosome : file.chromosomes().all()) bases += static_cast<double>(chromosome.length);
  return static_cast<int64_t>(
      std::clamp(kBlockBytes * bases / static_cast<double>(file.summary().bytes), 0x1p12, 0x1p18));
}

float median_of(std::span<float> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

Signals::Signals(std::vector<Track> tracks, std::shared_ptr<TileCache> tiles)
    : tracks_(std::move(tracks)), tiles_(std::move(tiles)) {
  for (const Track& track : tracks_) {
    File& file = files_.emplace_back(File{BigWig::open(track.file)});
    file.tile = tile_of(*file.bigwig);
  }
}

void Signals::add_chromosomes(Chromosomes& all) const {
  for (const File& file : files_) {
    for (const Chromosome& chromosome : file.bigwig->chromosomes().all()) {
      if (all.find(chromosome.name) == nullptr) all.add(chromosome);
    }
  }
}

void Signals::require_fit(std::span<const Region> regions, const Chromosomes& genome, Cache& cache) const {
  const std::vector<std::string> used = chromosomes_of(regions);
  std::vector<std::string> warnings;
  for (const File& file : files_) {
    const Chromosomes& own = file.bigwig->chromosomes();
    std::vector<std::string> absent;
    for (const std::string& name : used) {
      if (own.find(name) == nullptr) absent.push_back(name);
      if (const Chromosome* expected = genome.find(name)) own.require_length(*expected, genome.source());
    }
    if (absent.size() == used.size()) {
      fail("the regions are on {}, but {} has only {}", list_some(used, 4), own.source(), own.str());
    }
    if (!absent.empty())
      warnings.push_back(fmt::format("{} does not have {}, so it is 0 there", own.source(), list_some(absent, 4)));
  }
  cache.warn(warnings);
}

void Signals::require_within(double most, int64_t bin_size) const {
  for (size_t i = 0; i < files_.size(); ++i) {
    const Track& track = tracks_[i];
    const BigWig::Summary file = files_[i].bigwig->summary();
    if (file.least < 0 && track.scale > 0) {
      fail(
          "{} has negative values, down to {}, which the loss cannot take; if that is how it marks the minus strand, "
          "list "
          "it in a table with a scale of -1",
          track.file.string(), file.least);
    }
    const double bases = track.pooling == Pooling::kSum ? static_cast<double>(bin_size) : 1;
    auto largest = static_cast<float>(bases * track.scale_of_bases() * (track.scale > 0 ? file.most : file.least));
    track.transform({&largest, 1});
    if (largest <= most) continue;
    fail("a bin of {} can come to {}, but the loss takes at most {}; pool it by max or mean, or clip it in a table",
         track.file.string(), largest, most);
  }
}

uint64_t Signals::checksum() const {
  uint64_t sum = 0;
  for (size_t i = 0; i < files_.size(); ++i) {
    const BigWig::Summary file = files_[i].bigwig->summary();
    sum = lockstep::checksum(fmt::format("{} {} {} {}", file.bytes, file.bases, file.sum, tracks_[i].recipe()), sum);
  }
  return sum;
}

void Signals::add_up(const File& file, const Region& region, double factor, std::span<float> bins) const {
  const Chromosome* chromosome = file.bigwig->chromosomes().find(region.chromosome);
  if (chromosome == nullptr) return;
  const int64_t width = region.length() / std::ssize(bins);
  const int64_t start = std::max<int64_t>(region.start, 0), end = std::min(region.end, chromosome->length);
  for (int64_t tile = start / file.tile; start < end && tile * file.tile < end; ++tile) {
    const auto runs = tiles_->get<Run>(*chromosome, tile, [&] {
      return file.bigwig->read(*chromosome, tile * file.tile, std::min((tile + 1) * file.tile, chromosome->length));
    });
    for (auto run = std::ranges::upper_bound(*runs, start, {}, &Run::end); run != runs->end() && run->start < end;
         ++run) {
      const int64_t first = std::max<int64_t>(run->start, start) - region.start;
      const int64_t last = std::min<int64_t>(run->end, end) - region.start;
      for (int64_t bin = first / width; bin * width < last; ++bin) {
        const int64_t bases = std::min(last, (bin + 1) * width) - std::max(first, bin * width);
        bins[bin] += static_cast<float>(factor * run->value * static_cast<double>(bases));
      }
    }
  }
}

void Signals::read(size_t track, const Region& region, std::span<float> out) const {
  const Pooling pooling = tracks_[track].pooling;
  const double scale = tracks_[track].scale_of_bases();
  const int64_t width = region.length() / std::ssize(out);
  if (pooling == Pooling::kSum || pooling == Pooling::kMean) {
    std::ranges::fill(out, 0.F);
    add_up(files_[track], region, pooling == Pooling::kMean ? scale / static_cast<double>(width) : scale, out);
  } else {
    std::vector<float> bases(region.length());
    add_up(files_[track], region, scale, bases);
    for (size_t bin = 0; bin < out.size(); ++bin) {
      const std::span own = std::span(bases).subspan(bin * width, width);
      out[bin] = pooling == Pooling::kMax ? std::ranges::max(own) : median_of(own);
    }
  }
  tracks_[track].transform(out);
}

}  // namespace lockstep::data::genome
