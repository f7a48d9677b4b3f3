#include "lockstep/data/text/lines.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "lockstep/data/files/local_file.hpp"
#include "lockstep/data/text/number.hpp"

namespace lockstep::data {
namespace {

constexpr size_t kLongestLine = 1 << 26, kMostColumns = 32;

void split(std::string_view text, std::vector<std::string_view>& columns) {
  constexpr std::string_view kByteOrderMark = "\ufeff", kPadding = " \"";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const char delimiter = text.find('\t') != text.npos ? '\t' : ' ';
  columns.clear();
  while (!text.empty() && columns.size() < kMostColumns) {
    std::string_view column = text.substr(0, text.find(delimiter));
    text.remove_prefix(std::min(column.size() + 1, text.size()));
    if (column.empty() && delimiter == ' ') continue;
    column = column.substr(0, column.find_last_not_of(kPadding) + 1);
    columns.push_back(column.substr(std::min(column.find_first_not_of(kPadding), column.size())));
  }
}

}  // namespace

std::string Line::place() const { return fmt::format("{}, line {}", file.string(), number); }

int64_t Line::whole_number(size_t column, std::string_view what, int64_t least) const {
  const double value = plain_number(columns[column]).value_or(NAN);  // R writes 1e+05.
  if (value >= static_cast<double>(least) && value < 0x1p53 && value == std::floor(value)) return std::llround(value);
  fail("{}: the {} must be a whole number of {} or more, not '{:.40}'", place(), what, least, columns[column]);
}

void for_each_line(const std::filesystem::path& file, const std::function<void(const Line&)>& visit) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(local_file(file).c_str(), "rbe"), gzclose);
  if (!stream) fail("cannot read {}", file.string());
  std::string text, piece(1 << 16, '\0');
  std::vector<std::string_view> columns;
  int64_t number = 0;
  const auto end_line = [&] {
    split(text, columns);
    ++number;
    if (!columns.empty()) visit({file, number, columns});
    text.clear();
  };
  char last = '\0';
  for (int count = 0; (count = gzread(stream.get(), piece.data(), piece.size())) > 0;) {
    for (const char next : std::string_view(piece.data(), count)) {
      if (next == '\0') fail("{} is not plain or gzipped text; save it as text, in UTF-8", file.string());
      if (next != '\n' && next != '\r') text += next;
      if (next == '\r' || (next == '\n' && last != '\r')) end_line();
      last = next;
    }
    if (text.size() > kLongestLine) fail("{}, line {} is longer than 64 MiB", file.string(), number + 1);
  }
  int error = Z_OK;
  gzerror(stream.get(), &error);
  if (error != Z_OK) fail("{} is damaged or cut short after line {}", file.string(), number);
  end_line();
}

}  // namespace lockstep::data
