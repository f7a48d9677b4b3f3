#include "lockstep/data/genome/score_table.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <numeric>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data::genome {
namespace {

using Bins = std::span<const float>;

/// It stays one cell, and a spreadsheet does not take it for a formula.
std::string as_text(std::string text) {
  std::ranges::replace_if(
      text, [](char letter) { return letter == '\t' || letter == '\n' || letter == '\r'; }, ' ');
  return text.find_first_of("=+-@\"") == 0 ? "'" + text : text;
}

std::string as_number(double value) { return std::isfinite(value) ? fmt::format("{:.7g}", value) : "NA"; }

double sum_of(Bins bins) { return std::accumulate(bins.begin(), bins.end(), 0.0); }

/// In bits, so from 0 to 1. NaN if either has no counts.
double jensen_shannon_distance(Bins ref, Bins alt) {
  const double ref_sum = sum_of(ref), alt_sum = sum_of(alt);
  if (!(ref_sum > 0 && alt_sum > 0)) return NAN;
  double divergence = 0;
  for (size_t bin = 0; bin < ref.size(); ++bin) {
    const double p = ref[bin] / ref_sum, q = alt[bin] / alt_sum;
    for (const double own : {p, q}) divergence += own > 0 ? own * std::log2(2 * own / (p + q)) / 2 : 0;
  }
  return std::sqrt(std::max(divergence, 0.0));
}

}  // namespace

ScoreTable::ScoreTable(std::filesystem::path file, std::span<const std::string> tracks, bool profiles)
    : file_(std::move(file)),
      temporary_(temporary_name(file_)),
      tracks_(tracks.size()),
      profiles_(profiles),
      out_(temporary_) {
  require_written();
  out_ << "chrom\tpos\tid\tref\talt";
  for (const std::string& track : tracks) {
    out_ << fmt::format("\t{0}_diff\t{0}_log2_ratio", as_text(track));
    if (profiles_) out_ << fmt::format("\t{}_jsd", as_text(track));
  }
  out_ << '\n';
}

ScoreTable::~ScoreTable() { std::remove(temporary_.c_str()); }

void ScoreTable::add(const Variant& variant, Bins ref, Bins alt) {
  out_ << fmt::format("{}\t{}\t{}\t{}\t{}", as_text(variant.chromosome), variant.position, as_text(variant.id),
                      variant.ref, as_text(variant.alt));
  const size_t bins = ref.size() / tracks_;
  for (size_t track = 0; track < tracks_; ++track) {
    const Bins before = ref.subspan(track * bins, bins), after = alt.subspan(track * bins, bins);
    const double from = bins > 0 ? sum_of(before) : NAN, to = sum_of(after);
    out_ << '\t' << as_number(to - from) << '\t' << as_number(std::log2(to) - std::log2(from));
    if (profiles_) out_ << '\t' << as_number(jensen_shannon_distance(before, after));
  }
  out_ << '\n';
  require_written();
}

void ScoreTable::finish() {
  out_.close();
  require_written();
  std::filesystem::rename(temporary_, file_);
}

void ScoreTable::require_written() const {
  if (!out_) fail("cannot write {}: {}", file_.string(), std::strerror(errno));
}

}  // namespace lockstep::data::genome
