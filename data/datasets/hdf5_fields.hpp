#pragma once

#include <optional>

#include "lockstep/data/arrays/sample_array.hpp"
#include "lockstep/data/cache/cache.hpp"
#include "lockstep/data/datasets/dataset.hpp"

namespace lockstep::data {

/// What a field's values must be, unless they are NaN.
struct ValueRange {
  double least, most;
  bool is_whole = false;
  /// Ends the error, as in "but the model has 3 classes".
  std::string reason;
  /// Stands for a value that is missing, as the label -100 does. The field is then masked, and float32.
  std::optional<double> ignored;
  /// Or else that value is left as it is, for a loss that knows it.
  bool masks_ignored = true;
};

/// A field that is read from HDF5 arrays, as in {"tokens", {{{"reads.h5", "train/tokens"}}}}.
struct Hdf5Field {
  std::string name;
  SampleSpec samples;
  /// See Field.
  bool masked = false;
  /// Another shape to see a sample in, with as many values.
  std::optional<Shape> shape;
  bool as_float32 = false;
  /// A value outside it is an error, which names its row. A small array is checked at once, and others as they are
  /// read.
  std::optional<ValueRange> range;
};

/// A data set of several arrays, which all have as many samples. A field keeps its type if that is uint8, bool,
/// float16, int32 or int64. Other integers widen to one of the last two, and other floats become float32. Without a
/// cache, the arrays get one of their own.
std::shared_ptr<Dataset> hdf5_fields(const std::vector<Hdf5Field>& inputs, const std::vector<Hdf5Field>& targets,
                                     std::shared_ptr<Cache> cache = nullptr);

}  // namespace lockstep::data
