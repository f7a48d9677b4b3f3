#pragma once

#include "lockstep/data/hdf5/array_storage.hpp"

// NumPy's .npy files, which are read as a contiguous HDF5 dataset is.
namespace lockstep::data {

/// By its name. An .npz counts too, so that opening it says why it will not do.
bool is_npy(const std::filesystem::path& file);

struct NpyHeader {
  Hdf5Header array;
  bool is_big_endian = false;
  /// Where the values start.
  int64_t address = 0;
};

/// From the first bytes of a file. Throws unless it holds plain numbers.
NpyHeader parse_npy_header(std::string_view start, const std::string& file);

std::shared_ptr<const ArrayStorage> open_npy(const std::filesystem::path& file);

}  // namespace lockstep::data
