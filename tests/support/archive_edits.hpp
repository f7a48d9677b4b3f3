#pragma once

#include <nlohmann/json.hpp>
#include <zip.h>

#include <filesystem>
#include <functional>

#include "lockstep/importer/archive/zip.hpp"

namespace lockstep::test {

/// Copies a .pt2 archive, with one of its JSON files changed and all checksums right.
inline void edit_archive(const std::filesystem::path& from, const std::filesystem::path& to, const std::string& name,
                         const std::function<void(nlohmann::json&)>& edit) {
  nlohmann::json tree = importer::Zip(from).json(name);
  edit(tree);
  const std::string text = tree.dump();
  std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
  zip_t* archive = zip_open(to.c_str(), 0, nullptr);
  const std::string first = zip_get_name(archive, 0, 0);
  const zip_int64_t index = zip_name_locate(archive, (first.substr(0, first.find('/') + 1) + name).c_str(), 0);
  zip_file_replace(archive, index, zip_source_buffer(archive, text.data(), text.size(), 0), 0);
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  if (zip_close(archive) != 0) throw std::runtime_error("cannot write " + to.string());
}

/// Spoils one place in a tree, which `where` picks. `how` picks an awkward value, or another place to copy from.
inline void spoil(nlohmann::json& tree, uint64_t where, uint64_t how) {
  std::vector<nlohmann::json*> places = {&tree};
  for (size_t i = 0; i < places.size(); ++i) {
    if (!places[i]->is_structured()) continue;
    for (nlohmann::json& child : *places[i]) places.push_back(&child);
  }
  static const nlohmann::json kAwkward = nlohmann::json::parse(
      R"([0, 1, -1, 2, 7, 4611686018427387904, -9223372036854775808, 1e300, null, true, "", [], {}, {"as_none": true}])");
  nlohmann::json& place = *places[where % places.size()];
  if (how % 2 == 0) {
    place = kAwkward[how / 2 % kAwkward.size()];
    return;
  }
  std::erase_if(places, [&](const nlohmann::json* other) { return other->type() != place.type(); });
  place = nlohmann::json(*places[how / 2 % places.size()]);
}

}  // namespace lockstep::test
