#include "lockstep/train/output/config.hpp"

#include <boost/algorithm/string/join.hpp>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <map>
#include <sstream>

#include "lockstep/engine/files.hpp"
#include "lockstep/kernels/error.hpp"

// CLI11's own reader is not used, since before 2.4 it cuts a string at a '#' and knows no escapes.
namespace lockstep {
namespace {

constexpr size_t kMostBytes = 4 << 20;
constexpr int kMostDepth = 16;
constexpr std::string_view kEscapedKey = "percent-encoded";

/// It may be a pipe, or have no end.
std::string read_within_limit(const std::filesystem::path& path) {
  std::ifstream file = open_for_reading(path);
  std::string text(kMostBytes + 1, '\0');
  if (file.read(text.data(), std::ssize(text)).bad()) fail("cannot read {}: {}", path.string(), std::strerror(errno));
  text.resize(file.gcount());
  if (text.size() > kMostBytes) {
    fail("{} has more than the {} MiB that a file of settings can have; is it the right file?", path.string(),
         kMostBytes >> 20);
  }
  return text;
}

/// Where the string that opens at `start` has its last quote.
size_t end_of_string(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string mark(text.substr(start).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  size_t at = start + mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark)) at += quote == '"' && text[at] == '\\' ? 2 : 1;
  return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
}

/// The parser recurses for each part of a key and each bracket, and could run out of stack.
void require_shallow(std::string_view text, const std::string& file) {
  int dots = 0, brackets = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') --brackets;
    dots = letter == '\n' || letter == '=' || letter == ',' ? 0 : dots + (letter == '.' ? 1 : 0);
    if (dots < kMostDepth && brackets <= kMostDepth) continue;
    fail("{}, line {}: this is nested more than {} deep, but a setting is a plain name and a value", file,
         1 + std::ranges::count(text.substr(0, at), '\n'), kMostDepth);
  }
}

std::string percent_encoded(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '%' && byte != '"' && byte != '\\';
    text += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return text;
}

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at];
    if (byte == '%' && at + 2 < text.size()) {
      at = std::from_chars(&text[at + 1], text.data() + at + 3, byte, 16).ptr - text.data() - 1;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// A path is any bytes, but TOML's strings hold only UTF-8.
std::string format_text(const std::string& value) {
  std::ostringstream text;
  text << toml::value<std::string>(value);
  try {
    if (toml::parse("text = " + text.str())["text"] == value) return text.str();
  } catch (const toml::parse_error&) {
    // Then it takes the other form.
  }
  return fmt::format(R"({{ {} = "{}" }})", kEscapedKey, percent_encoded(value));
}

std::string text_of(const toml::node& node, const std::string& file) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (const auto* table = node.as_table(); table != nullptr && table->size() == 1) {
    if (const auto* text = table->get_as<std::string>(kEscapedKey)) return percent_decoded(text->get());
  }
  if (!node.is_array()) {
    fail("{}, line {}: a setting is text, a number, true, false or a list, and has no [section]", file,
         node.source().begin.line);
  }
  std::string list;
  for (const toml::node& item : *node.as_array()) list += (list.empty() ? "" : ",") + text_of(item, file);
  return list;
}

/// A key of the section, as in lr=0.1,0.2. A value that has commas of its own goes in brackets.
std::string swept_setting(std::string_view key, const toml::node& node, const std::string& file) {
  if (!node.is_array()) return fmt::format("{}={}", key, text_of(node, file));
  std::vector<std::string> values;
  for (const toml::node& item : *node.as_array()) {
    const std::string text = text_of(item, file);
    values.push_back(item.is_array() || text.find(',') != std::string::npos ? "[" + text + "]" : text);
  }
  return fmt::format("{}={}", key, boost::join(values, ","));
}

/// A line for each item of a list, or for each key of a section, in the file's order.
std::string lines_of(const toml::node& node, const std::string& file) {
  if (node.is_value()) return text_of(node, file);
  std::map<toml::source_position, std::string> lines;
  if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) lines[item.source().begin] = text_of(item, file);
  } else {
    for (const auto& [key, item] : *node.as_table()) lines[item.source().begin] = swept_setting(key.str(), item, file);
  }
  std::string text;
  for (const auto& [place, line] : lines) text += (text.empty() ? "" : "\n") + line;
  return text;
}

std::string format_lines(const std::string& value) {
  std::vector<std::string> items;
  std::istringstream lines(value);
  for (std::string line; std::getline(lines, line);) items.push_back(format_text(line));
  return "[" + boost::join(items, ", ") + "]";
}

}  // namespace

std::vector<Setting> read_config(const std::filesystem::path& file) {
  const std::string text = read_within_limit(file);
  require_shallow(text, file);
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("{}, line {}: this is not TOML ({})", file.string(), error.source().begin.line, error.description());
  }
  std::vector<Setting> settings;
  for (const auto& [key, node] : table) {
    std::string name(key.str());
    std::replace(name.begin(), name.end(), '_', '-');
    settings.push_back({.name = name,
                        .value = (name == "sweep" ? lines_of : text_of)(node, file),
                        .line = static_cast<int>(node.source().begin.line)});
  }
  return settings;
}

std::string format_config(std::span<const Setting> settings) {
  std::ostringstream text;
  for (const Setting& setting : settings) {
    text << setting.name << " = ";
    if (setting.kind == Setting::Kind::kText) {
      text << format_text(setting.value);
    } else if (setting.kind == Setting::Kind::kLines) {
      text << format_lines(setting.value);
    } else {
      text << (setting.kind == Setting::Kind::kList ? "[" + setting.value + "]" : setting.value);
    }
    text << '\n';
  }
  return text.str();
}

}  // namespace lockstep
