#include "lockstep/data/hdf5/array.hpp"

#include <algorithm>
#include <numeric>

#include "lockstep/data/hdf5/file.hpp"
#include "lockstep/data/hdf5/header.hpp"
#include "lockstep/data/hdf5/npy.hpp"
#include "lockstep/data/hdf5/storage.hpp"

namespace lockstep::data {
namespace {

/// For labels, regions and the like. Samples go through a SampleArray, which has no such limit.
constexpr int64_t kMostValuesAtOnce = int64_t{1} << 28;

}  // namespace

Hdf5Array::Hdf5Array(const std::filesystem::path& file, const std::string& name) {
  if (name.empty() && is_npy(file)) {
    storage_ = open_npy(file);
    return;
  }
  const Hdf5Turn turn;
  storage_ = std::make_shared<Hdf5Storage>(open_dataset(file, name), describe_dataset(file, name));
}

const Hdf5Header& Hdf5Array::header() const { return storage_->header(); }

std::vector<std::string> Hdf5Array::gaps() const { return storage_->gaps(); }
size_t Hdf5Array::version() const { return storage_->version(); }

void Hdf5Array::read_stored(const Selection& selection, std::byte* out) const {
  if (std::ssize(selection) != shape().size()) fail("cannot read {} along {} axes", description(), selection.size());
  Part part;
  for (int axis = 0; axis < shape().size(); ++axis) {
    const std::vector<int64_t>& indices = selection[axis];
    if (indices.empty()) return;
    if (indices.front() < 0 || indices.back() >= shape()[axis] ||
        std::ranges::adjacent_find(indices, std::greater_equal()) != indices.end()) {
      fail("the indices on axis {} of {} must ascend within its shape {}", axis, description(), shape().str());
    }
    part[axis] = indices;
  }
  storage_->read(part, out);
}

template <class T>
std::vector<T> Hdf5Array::read(const Selection& selection) const {
  Shape selected;
  for (const auto& indices : selection) selected.push_back(std::ssize(indices));
  const Buffer stored(selected.product() * header().type.size);
  read_stored(selection, stored.data());
  std::vector<T> values(selected.product());
  header().encoding.decode(header().type, stored.data(), selected.product(), values.data());
  return values;
}

template <class T>
std::vector<T> Hdf5Array::read_all() const {
  if (shape().product() == 0) return {};
  if (shape().product() > kMostValuesAtOnce) fail("{} has shape {}, which is too large", description(), shape().str());
  Selection all;
  for (const int64_t size : shape()) all.push_back(index_range(0, size));
  return read<T>(all);
}

template std::vector<float> Hdf5Array::read(const Selection&) const;
template std::vector<int64_t> Hdf5Array::read(const Selection&) const;
template std::vector<float> Hdf5Array::read_all() const;
template std::vector<int64_t> Hdf5Array::read_all() const;

std::string Hdf5Array::read_bytes(int64_t first, int64_t end) const {
  if (shape().size() != 1 || header().type.size != 1 || first < 0 || end < first || end > shape()[0] ||
      end - first > kMostValuesAtOnce) {
    fail("cannot read bytes {} to {} of {}, which is {} of shape {}", first, end, description(), header().type_name,
         shape().str());
  }
  std::string bytes(end - first, '\0');
  read_stored({index_range(first, end)}, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

Dims reversed(Dims dims) {
  std::ranges::reverse(dims);
  return dims;
}

std::vector<int64_t> index_range(int64_t first, int64_t end) {
  std::vector<int64_t> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

Hdf5Header read_hdf5_header(const std::filesystem::path& file, const std::string& name) {
  const Hdf5Turn turn;
  return read_header(open_dataset(file, name), describe_dataset(file, name));
}

std::string only_dataset(const std::filesystem::path& file,
                         const std::function<bool(const std::string& name, const Shape& shape)>& fits) {
  std::vector<std::string> names = hdf5_datasets(file);
  std::erase_if(names, [&](const std::string& name) {
    const Hdf5Header header = read_hdf5_header(file, name);
    return !header.holds_numbers || !fits(name, header.shape);
  });
  return names.size() == 1 ? names[0] : "";
}

std::string hdf5_version() {
  unsigned major = 0, minor = 0, release = 0;
  H5get_libversion(&major, &minor, &release);
  return fmt::format("HDF5 {}.{}.{}", major, minor, release);
}

}  // namespace lockstep::data
