#pragma once

#include "lockstep/data/hdf5/array.hpp"

namespace lockstep::data {

/// Cuts a sample into boxes, along the edges of chunks. A row has these panels one after another, each row-major.
class Panels {
 public:
  struct Panel {
    /// Counted among the sample's own indices.
    Dims corner, shape;
    /// Where it starts in a row, in values.
    int64_t offset;
  };

  Panels() = default;
  /// `indices` are those that a sample takes on each axis of an array, whose chunks have the shape `chunk` there.
  /// Panels have about `values` values, or else one chunk's.
  Panels(Selection indices, const Shape& chunk, int64_t values);

  /// Of a sample.
  const Shape& shape() const { return shape_; }
  int64_t count() const { return grid_.product(); }
  /// Of the largest panel.
  int64_t most_values() const { return most_values_; }
  Panel operator[](int64_t index) const;
  /// Its indices in the array.
  Selection select(const Panel& panel) const;
  /// Converts a row into a sample that has these strides. A `dtype` of one or two bytes must be the stored type, and
  /// only float32 can have an encoding.
  void unpack(const StoredType& type, const std::byte* row, const Dims& strides, void* out,
              DType dtype = DType::kFloat32, const Encoding& encoding = {}) const;

 private:
  template <class T>
  void unpack_as(const StoredType& type, const std::byte* row, const Dims& strides, T* out,
                 const Encoding& encoding) const;

  Selection indices_;
  /// On each axis, where panels start among its indices, and where the last one ends.
  Selection cuts_;
  Shape shape_, grid_;
  int64_t most_values_ = 1;
};

}  // namespace lockstep::data
