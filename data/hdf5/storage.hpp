#pragma once

#include <optional>

#include "lockstep/data/hdf5/array_storage.hpp"
#include "lockstep/data/hdf5/filters.hpp"
#include "lockstep/data/hdf5/sources.hpp"

namespace lockstep::data {

/// Gets a dataset's values out of its file. The library serves one thread at a time, so where we can, we read
/// contiguous values ourselves, and ask it only for chunks as they are stored.
class Hdf5Storage final : public ArrayStorage {
 public:
  /// Throws unless the dataset can be read. The caller holds an Hdf5Turn.
  Hdf5Storage(Hdf5Handle dataset, const std::string& description);

  const Hdf5Header& header() const override { return header_; }
  std::vector<std::string> gaps() const override;
  size_t version() const override;
  void read(const Part& part, std::byte* out) const override;

 private:
  enum class Route { kLibrary, kContiguous, kChunks };

  Route choose_route(hid_t creation);
  /// Cuts `part` where chunks end, from `axis` on. `strides` are those of `out`.
  void read_chunks(Part part, int axis, const Dims& strides, std::byte* out) const;
  /// The whole chunk that starts at `corner`. Nothing if it was never written, or if the library has another
  /// reason not to give it. H5Dread then has either the fill values or the error.
  std::optional<Buffer> fetch_chunk(const Dims& corner) const;
  void read_with_library(const Part& part, std::byte* out) const;

  std::string action_;
  Hdf5Handle dataset_, type_;
  int file_;
  FileStamp stamp_;
  std::shared_ptr<const Hdf5Source> source_;
  const Hdf5Header& header_;
  Hdf5Filters filters_;
  bool is_standard_, is_big_endian_;
  Route route_;
  int64_t address_ = 0;
};

}  // namespace lockstep::data
