#pragma once

#include "lockstep/data/hdf5/array.hpp"
#include "lockstep/data/hdf5/runs.hpp"
#include "lockstep/kernels/stream.hpp"

namespace lockstep::data {

/// Gets an array's values out of its file, for an Hdf5Array.
class ArrayStorage : public kernels::Interface {
 public:
  virtual const Hdf5Header& header() const = 0;
  virtual std::vector<std::string> gaps() const = 0;
  virtual size_t version() const = 0;
  /// `part` is within the shape, and not empty.
  virtual void read(const Part& part, std::byte* out) const = 0;

 protected:
  Shape shape_of(const Part& part) const;
  /// For values that lie row-major in a file, from `address` on.
  void read_contiguous(int file, int64_t address, const Part& part, std::byte* out) const;
};

}  // namespace lockstep::data
