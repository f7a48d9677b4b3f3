#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "lockstep/data/arrays/panels.hpp"

namespace lockstep::data {

/// A dataset of one HDF5 file, or without a name, a .npy file.
struct ArrayName {
  std::filesystem::path file;
  std::string name;
};

/// Which samples to take from arrays, and how a model wants them.
struct SampleSpec {
  /// Joined along the sample axis. They agree in type, and in the sizes of their other axes.
  std::vector<ArrayName> arrays;
  int sample_axis = 0;
  /// For some axes of the arrays, the indices to take, ascending and without repeats. The others are taken whole.
  std::map<int, std::vector<int64_t>> picks;
  /// The arrays' other axes, in the order that a sample is to have them in memory. If empty, as they are stored.
  Dims order;
  /// Whether samples keep their type, as far as tensors have it. Otherwise they are float32, as packed and masked
  /// values always are.
  bool keeps_type = false;

  /// For arrays that have all their `rank` axes the other way round, as MATLAB and R write them.
  SampleSpec with_reversed_axes(int rank) const;
};

/// The samples of HDF5 arrays, cut into tiles that are cheap to read, whatever the layout.
///
/// A block is a run of samples, a panel is the same part of each sample, and a tile is one panel of one block. No chunk
/// is in two tiles. A row is a sample as caches hold it: one panel after another, in the stored type.
class SampleArray {
 public:
  struct Block {
    int64_t first, count;
  };
  /// Where a panel is in a row, in bytes.
  struct Span {
    int64_t offset, size;
  };

  explicit SampleArray(SampleSpec spec);

  /// Of the first dataset.
  const std::string& name() const { return spec_.arrays[0].name; }
  /// As in "dataset targets of E116.h5".
  const std::string& description() const { return description_; }
  /// As in "row 7 of dataset x_train of b.h5".
  std::string describe(int64_t sample) const;
  /// The same text on any rank that has opened the same samples.
  std::string identity() const;
  /// For a log: how the first array that has an encoding is read. Empty if none has.
  std::string describe_encoding() const;
  /// For a warning: the arrays that have no samples, and values that were never written. It opens every file.
  std::vector<std::string> gaps() const;
  const StoredType& type() const { return type_; }
  /// The type and the shape of an unpacked sample, which is row-major in that shape.
  DType dtype() const { return dtype_; }
  const Shape& sample_shape() const { return sample_shape_; }
  int64_t size() const { return size_; }
  int64_t sample_values() const { return panels_.shape().product(); }
  int64_t row_bytes() const { return row_bytes_; }
  int64_t bytes() const { return size_ * row_bytes_; }

  int64_t blocks() const { return blocks_; }
  Block block(int64_t index) const;
  int64_t block_of(int64_t sample) const;
  /// In the largest block.
  int64_t block_samples() const { return block_samples_; }
  int64_t panels() const { return panels_.count(); }
  Span panel(int64_t index) const;
  int64_t tiles() const { return blocks_ * panels(); }
  /// Its block and its panel. Tiles are numbered in the order that they have in the files.
  std::pair<int64_t, int64_t> tile(int64_t index) const;

  /// Writes the panel of the block's first sample at `out`, and each further one `stride` bytes on. Any number of
  /// threads may call it at once.
  void read_tile(int64_t block_index, int64_t panel_index, std::byte* out, int64_t stride) const;
  int64_t tiles_read() const { return tiles_read_; }
  /// Turns a sample's row into that sample, by the encoding of its file.
  void unpack(int64_t sample, const std::byte* row, void* out) const;
  /// By that of the first file.
  void unpack(const std::byte* row, void* out) const { unpack(0, row, out); }

 private:
  struct Part {
    int64_t first_sample, first_block, samples, block_samples;
    Encoding encoding;
    size_t version;
  };

  void cut_panels(const Hdf5Header& header);
  void add_part(const Hdf5Array& array);
  const Part& find_part(int64_t Part::*first, int64_t index) const;
  Hdf5Array open(size_t part) const;

  SampleSpec spec_;
  std::string description_;
  StoredType type_;
  DType dtype_ = DType::kFloat32;
  Shape sample_shape_;
  std::vector<Part> parts_;
  int64_t size_ = 0, blocks_ = 0, block_samples_ = 0, row_bytes_ = 0;
  Panels panels_;
  Dims strides_;  ///< Of an unpacked sample.

  mutable std::mutex mutex_;
  /// The few files that are open, by their part.
  mutable std::deque<std::pair<size_t, Hdf5Array>> opened_;
  mutable std::atomic<int64_t> tiles_read_ = 0;
};

}  // namespace lockstep::data
