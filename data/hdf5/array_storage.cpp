#include "lockstep/data/hdf5/array_storage.hpp"

#include "lockstep/data/files/file_range.hpp"
#include "lockstep/engine/layout.hpp"

namespace lockstep::data {

Shape ArrayStorage::shape_of(const Part& part) const {
  Shape shape;
  for (int axis = 0; axis < header().shape.size(); ++axis) shape.push_back(std::ssize(part[axis]));
  return shape;
}

void ArrayStorage::read_contiguous(int file, int64_t address, const Part& part, std::byte* out) const {
  const Hdf5Header& whole = header();
  const int64_t size = whole.type.size;
  const Dims order = Dims::iota(whole.shape.size());
  const Runs runs(part, Dims::filled(order.size(), 0), dense_strides(whole.shape, order),
                  dense_strides(shape_of(part), order));
  runs.for_each([&](int64_t from, int64_t to) {
    read_at(file, address + from * size, runs.length() * size, out + to * size, whole.description);
  });
}

}  // namespace lockstep::data
