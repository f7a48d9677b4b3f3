#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "lockstep/data/hdf5/encoding.hpp"

namespace lockstep::data {

class ArrayStorage;

/// For each axis, the indices to read, ascending and without repeats.
using Selection = std::vector<std::vector<int64_t>>;

struct Hdf5Header {
  /// As in "dataset targets of E116.h5".
  std::string description;
  Shape shape;
  /// Empty unless the dataset is chunked.
  Shape chunk;
  std::vector<std::string> filters;
  bool is_virtual = false;
  bool holds_numbers = true;
  /// float64 stands in for odd types of numbers, such as those of 24 or 128 bits.
  StoredType type;
  /// That type's name, or what the dataset holds instead, such as "text".
  std::string type_name;
  Encoding encoding;
  /// As h5py writes NumPy's.
  bool holds_booleans = false;
  /// Whether its writer saw the axes the other way round from `shape`, as with a .npy file in Fortran order.
  bool is_reversed = false;
};

/// A numeric dataset of an HDF5 file, open for reading. Any number of threads may read it at once.
class Hdf5Array {
 public:
  /// Without a name, a .npy file.
  Hdf5Array(const std::filesystem::path& file, const std::string& name);

  const Hdf5Header& header() const;
  const Shape& shape() const { return header().shape; }
  const std::string& description() const { return header().description; }
  /// A sentence for each place where values were never written, and so are fill values. It goes through the index of
  /// chunks.
  std::vector<std::string> gaps() const;
  /// The same for each opening of the same files, until one of them is written to.
  size_t version() const;

  /// Every combination of the selected indices, row-major, in the stored type. Throws if a file has changed
  /// since it was opened.
  void read_stored(const Selection& selection, std::byte* out) const;
  /// What they mean by the header's encoding, as T, which is float or int64_t.
  template <class T>
  std::vector<T> read(const Selection& selection) const;
  template <class T>
  std::vector<T> read_all() const;
  /// Elements [first, end) of a dataset of bytes with one axis.
  std::string read_bytes(int64_t first, int64_t end) const;

 private:
  std::shared_ptr<const ArrayStorage> storage_;
};

/// For a message about a shape that would have been right the other way round.
inline constexpr std::string_view kReversedAxes = "; its axes seem reversed, as MATLAB and R write them";
Dims reversed(Dims dims);

/// first, first + 1, ..., end - 1.
std::vector<int64_t> index_range(int64_t first, int64_t end);

/// The paths of a file's datasets, groups and links, and of what linked groups have.
std::vector<std::string> hdf5_names(const std::filesystem::path& file);
/// Those of them that are, or lead to, datasets.
std::vector<std::string> hdf5_datasets(const std::filesystem::path& file);
/// Of any dataset, even one that cannot be read.
Hdf5Header read_hdf5_header(const std::filesystem::path& file, const std::string& name);
/// The one dataset of numbers that `fits`. Empty if there is none, or several.
std::string only_dataset(const std::filesystem::path& file,
                         const std::function<bool(const std::string& name, const Shape& shape)>& fits);
/// Row-major, whether they have a fixed length or not.
std::vector<std::string> read_hdf5_texts(const std::filesystem::path& file, const std::string& name);
/// Throws if `name` is a link to nothing.
void require_unbroken(const std::filesystem::path& file, const std::string& name);
/// Throws, listing what the file has instead.
[[noreturn]] void fail_without_dataset(const std::filesystem::path& file, std::string_view wanted);

/// As in "HDF5 1.10.8".
std::string hdf5_version();

}  // namespace lockstep::data
