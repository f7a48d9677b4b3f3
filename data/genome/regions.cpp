#include "lockstep/data/genome/regions.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <unordered_set>

#include "lockstep/data/hdf5/writer.hpp"
#include "lockstep/data/text/lines.hpp"
#include "lockstep/data/text/number.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data::genome {
namespace {

enum Column : size_t { kChromosome, kStart, kEnd, kName, kScore, kStrand, kSummit = 9 };

bool is_remark(const Line& line) {
  const std::string_view word = line.columns[0].substr(0, line.columns[0].find(' '));
  return word.starts_with('#') || word == "track" || word == "browser";
}

bool is_header(const Line& line) {
  return line.columns.size() > kEnd && boost::icontains(line.columns[kStart], "start") &&
         !plain_number(line.columns[kEnd]);
}

std::optional<Split> split_of(const Line& line) {
  static const std::map<std::string, Split> kWords = {{"train", Split::kTrain},           {"training", Split::kTrain},
                                                      {"val", Split::kValidation},        {"valid", Split::kValidation},
                                                      {"validation", Split::kValidation}, {"test", Split::kTest}};
  if (line.columns.size() <= kName) return std::nullopt;
  const auto found = kWords.find(boost::to_lower_copy(std::string(line.columns[kName]), std::locale::classic()));
  return found == kWords.end() ? std::nullopt : std::optional(found->second);
}

Region region_of(const Line& line, bool is_narrow_peak) {
  const auto& columns = line.columns;
  if (columns.size() <= kEnd)
    fail("{}: a region needs a chromosome, a start and an end, with tabs between", line.place());
  Region region{std::string(columns[kChromosome]), line.whole_number(kStart, "start"), line.whole_number(kEnd, "end")};
  if (region.end < region.start) fail("{}: {} ends before it starts", line.place(), region.str());
  region.is_minus = columns[std::min<size_t>(kStrand, columns.size() - 1)] == "-";
  const bool has_summit = columns.size() == kSummit + 1 || (is_narrow_peak && columns.size() > kSummit);
  if (!has_summit || plain_number(columns[kSummit]).value_or(-1) == -1) return region;
  region.summit = region.start + line.whole_number(kSummit, "summit");
  if (*region.summit > region.end) {
    fail("{}: the tenth column, a narrowPeak's summit, counts from the start, but {} lies outside {}", line.place(),
         columns[kSummit], region.str());
  }
  return region;
}

}  // namespace

Region Region::centred(int64_t bases) const {
  const int64_t first = summit.value_or((start + end) / 2) - bases / 2;
  return {chromosome, first, first + bases, is_minus, split};
}

std::vector<Region> Region::covered_by(int64_t bases) const {
  Region part = centred(bases);
  if (summit || length() <= bases) return {part};
  std::vector<Region> parts;
  for (part.start -= kernels::ceil_div(part.start - start, bases) * bases; part.start < end; part.start += bases) {
    part.end = part.start + bases;
    parts.push_back(part);
  }
  return parts;
}

bool Region::contains(const Region& other) const {
  return start <= other.start && other.end <= end && plain_name(chromosome) == plain_name(other.chromosome);
}

std::string Region::str() const { return fmt::format("{}:{}-{}", chromosome, start, end); }

std::vector<Region> read_bed(const std::filesystem::path& file, const Chromosomes& genome, Cache& cache) {
  const bool is_narrow_peak = boost::icontains(file.filename().string(), "narrowpeak");
  std::vector<Region> regions;
  std::vector<std::string> overhanging;
  std::string first_without_split;
  bool has_splits = false;
  for_each_line(file, [&](const Line& line) {
    if (is_remark(line) || is_header(line)) return;
    Region& region = regions.emplace_back(region_of(line, is_narrow_peak));
    const auto& [name, length] = genome.at(region.chromosome, line.place());
    if (region.start >= length) {
      fail("{}: {} lies beyond the {} bases of {} in {}; are they of different assemblies?", line.place(), region.str(),
           length, name, genome.source());
    }
    if (region.end > length) overhanging.push_back(region.str());
    region.chromosome = name;
    const std::optional<Split> split = split_of(line);
    region.split = split.value_or(Split::kTrain);
    has_splits = has_splits || split;
    if (!split && first_without_split.empty()) first_without_split = line.place();
  });
  if (regions.empty()) fail("{} has no regions", file.string());
  if (has_splits && !first_without_split.empty()) {
    fail("{}: the fourth column must be train, valid or test, as it is on other lines", first_without_split);
  }
  if (!overhanging.empty()) {
    cache.warn(fmt::format("{} has {} past a chromosome's end ({}); is it of the same assembly as {}?", file.string(),
                           counted(std::ssize(overhanging), "region"), list_some(overhanging, 3), genome.source()));
  }
  return regions;
}

Region parse_position(const std::string& text, std::string_view option) {
  std::string plain = text;
  std::erase(plain, ',');
  const size_t colon = plain.rfind(':'), dash = plain.find('-', colon);
  const auto first = plain_number(plain.substr(colon + 1, dash - colon - 1));
  const auto last = dash == std::string::npos ? first : plain_number(plain.substr(dash + 1));
  if (colon == std::string::npos || !first || !last || !(*first >= 0 && *first <= *last && *last < 0x1p53)) {
    fail("{} takes a position such as chr1:5000, not '{}'", option, text);
  }
  const auto base = static_cast<int64_t>((*first + *last) / 2);
  return {plain.substr(0, colon), base, base + 1};
}

std::optional<Region> region_in(const std::string& text) {
  const size_t colon = text.rfind(':', text.find(' '));
  if (colon == std::string::npos) return std::nullopt;
  Region region{text.substr(0, colon)};
  char dash = 0;
  const bool is_whole = std::istringstream(text.substr(colon + 1)) >> region.start >> dash >> region.end && dash == '-';
  return is_whole ? std::optional(region) : std::nullopt;
}

void write_regions(std::span<const Region> regions, Hdf5Writer& file) {
  std::vector<int64_t> values;
  std::vector<std::string> names;
  bool has_numbers = true;
  for (const Region& region : regions) {
    const std::optional<double> number = plain_number(plain_name(region.chromosome));
    has_numbers = has_numbers && number;
    values.insert(values.end(), {std::llround(number.value_or(-1)), region.start, region.end});
    names.push_back(region.chromosome);
  }
  file.write("regions", Tensor::from(values, {std::ssize(regions), 3}));
  if (!has_numbers) file.write("chromosomes", names);
}

std::vector<std::string> chromosomes_of(std::span<const Region> regions) {
  std::unordered_set<std::string_view> seen;
  std::vector<std::string> names;
  for (const Region& region : regions) {
    if (seen.insert(region.chromosome).second) names.push_back(region.chromosome);
  }
  return names;
}

}  // namespace lockstep::data::genome
