// libFuzzer's way into each parser that we wrote. LOCKSTEP_FUZZ names one; scripts/fuzz runs them in turn. A parser
// may throw Error, and nothing else may go wrong.

#include <cstring>
#include <map>

#include "lockstep/data/aracena/example.hpp"
#include "lockstep/data/aracena/pairing.hpp"
#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/hdf5/npy.hpp"
#include "lockstep/data/images/formats.hpp"
#include "lockstep/data/points/las.hpp"
#include "lockstep/data/text/table.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/train/checkpoint/file.hpp"

#include "support/archive_edits.hpp"

using namespace lockstep;
namespace aracena = data::aracena;
namespace images = data::images;

namespace {

/// For the parsers that take only files. It is in the working folder.
std::string as_file(const std::string& name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void use(const StateDict& tensors) {
  std::string again;
  append_safetensors(again, tensors);
  if (parse_safetensors(again).size() != tensors.size()) std::abort();
}

void table(std::string_view bytes) {
  static const aracena::TrackFile kWindows = [] {
    aracena::write_example(".", {.bins = 8, .train_windows = 8, .validation_windows = 2});
    return aracena::TrackFile("reference.h5", "ref_epigenome");
  }();
  pair_by_table(as_file("table.csv", bytes), "", kWindows, kWindows);
}

/// The same bytes serve as the labels, with their first word put right.
void idx(std::string_view bytes) {
  static const auto kCache = std::make_shared<data::Cache>(data::CacheOptions{.bytes = 1 << 20});
  as_file("train-images-idx3-ubyte", bytes);
  const images::Stored stored = images::read_idx(".", images::Part::kTrain, false, kCache);
  data::Dataset& samples = *stored.samples;
  samples.read({std::array{samples.size() - 1}}, data::empty_rows(samples.input(), 1, Device::cpu()), {});
  as_file("train-labels-idx1-ubyte", std::string("\0\0\x08\x01", 4).append(bytes.substr(4)));
  images::read_idx(".", images::Part::kTrain, true, kCache);
}

void las(std::string_view bytes) {
  data::points::parse_las(bytes, "fuzzed.las");
  data::points::read_plot(as_file("fuzzed.las", bytes));
}

void npy(std::string_view bytes) { data::parse_npy_header(bytes, "fuzzed.npy"); }

void safetensors(std::string_view bytes) { use(parse_safetensors(bytes)); }

/// No fuzzer guesses a checksum, so bytes without a first line are given theirs.
void checkpoint(std::string_view bytes) {
  use(parse_checkpoint((bytes.starts_with("lockstep") ? "" : checkpoint_heading(bytes)).append(bytes)).tensors);
}

/// No fuzzer guesses a graph, so each four bytes say where and how to spoil one of the tests' archives.
void pt2(std::string_view bytes) {
  constexpr std::array kArchives = {"classifier", "transformer", "unet", "two_heads"};
  constexpr std::array kFiles = {"models/train.json", "models/loss.json", "data/weights/train_weights_config.json"};
  if (bytes.empty()) return;
  const auto choice = static_cast<uint8_t>(bytes[0]);
  const std::string source = fmt::format("archives/{}.pt2", kArchives[choice % kArchives.size()]);
  test::edit_archive(source, "fuzzed.pt2", kFiles[choice % kFiles.size()], [&](nlohmann::json& tree) {
    std::array<uint16_t, 2> words{};
    for (size_t at = 1; at + sizeof words <= std::min<size_t>(bytes.size(), 32); at += sizeof words) {
      std::memcpy(words.data(), &bytes[at], sizeof words);
      test::spoil(tree, words[0], words[1]);
    }
  });
  importer::inspect("fuzzed.pt2");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> kParsers = {
      {"table", table},           {"idx", idx}, {"las", las}, {"npy", npy}, {"safetensors", safetensors},
      {"checkpoint", checkpoint}, {"pt2", pt2}};
  static const auto kChosen = kParsers.at(std::getenv("LOCKSTEP_FUZZ"));
  try {
    kChosen({bytes, size});
  } catch (const Error&) {
    // Refusing is right.
  }
  return 0;
}
