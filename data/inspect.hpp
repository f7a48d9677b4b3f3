#pragma once

#include <optional>

#include "lockstep/data/hdf5/array.hpp"
#include "lockstep/engine/worker_pool.hpp"

// What a file holds, as training would read it.
namespace lockstep::data {

struct Tally {
  int64_t count = 0, non_finite = 0;
  /// Of the finite ones.
  double sum = 0;
  double last = 0;

  void add(std::span<const float> values);
  void add(const Tally& later);
};

struct Inspected {
  std::string name, type;
  std::optional<Shape> shape;
  Shape chunk;
  std::vector<std::string> filters;
  /// Nothing if it does not hold numbers, or if there is an error.
  std::optional<Tally> values;
  std::string error;
  /// How its attributes change its values, and which of them were never written.
  std::vector<std::string> notes;
};

/// Reads every dataset of an HDF5 file, a .npy file or every tensor of a safetensors file, as float32, or the
/// coordinates of a LAS file. A dataset that cannot be read gets an `error`, and the others are read all the same.
std::vector<Inspected> inspect(const std::filesystem::path& file, WorkerPool& workers);

/// Throws the first error, if there is any.
void require_all_read(std::span<const Inspected> datasets);
std::string as_table(std::span<const Inspected> datasets);
std::string as_json(std::span<const Inspected> datasets);

}  // namespace lockstep::data
