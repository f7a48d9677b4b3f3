#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

// A file of settings: flat TOML, with a key for each flag. Only `sweep` may be a section.
namespace lockstep {

struct Setting {
  enum class Kind { kText, kPlain, kList, kLines };

  /// Without the dashes in front.
  std::string name;
  /// As on a command line: "true" for a switch, and commas in a list. `sweep` has a line for each of its items.
  std::string value;
  Kind kind = Kind::kText;
  /// Where it was read.
  int line = 0;
};

std::vector<Setting> read_config(const std::filesystem::path& file);
std::string format_config(std::span<const Setting> settings);

}  // namespace lockstep
