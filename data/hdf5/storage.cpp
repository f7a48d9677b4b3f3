#include "lockstep/data/hdf5/storage.hpp"

#include <algorithm>
#include <cstring>

#include "lockstep/data/hdf5/header.hpp"
#include "lockstep/data/hdf5/texts.hpp"
#include "lockstep/engine/layout.hpp"

namespace lockstep::data {
namespace {

using Sizes = std::array<hsize_t, kMaxRank>;

Dims row_major(const Shape& shape) { return dense_strides(shape, Dims::iota(shape.size())); }

/// Adds the boxes that runs of neighbouring indices make, from `axis` on.
void select_boxes(hid_t space, const Part& part, int axis, Sizes& start, Sizes& count) {
  if (axis == kMaxRank || part[axis].empty()) {
    hdf5_check(H5Sselect_hyperslab(space, H5S_SELECT_OR, start.data(), nullptr, count.data(), nullptr),
               "select a range");
    return;
  }
  const std::span<const int64_t> indices = part[axis];
  for (size_t first = 0, end = 0; first < indices.size(); first = end) {
    for (end = first + 1; end < indices.size() && indices[end] == indices[end - 1] + 1;) ++end;
    start[axis] = indices[first];
    count[axis] = end - first;
    select_boxes(space, part, axis + 1, start, count);
  }
}

Sizes to_sizes(const Dims& dims) {
  Sizes sizes{};
  std::ranges::copy(dims, sizes.begin());
  return sizes;
}

herr_t read_raw_chunk(hid_t dataset, const Sizes& place, uint32_t& skipped_filters, const Buffer& out) {
#if H5_VERSION_GE(2, 0, 0)
  size_t capacity = out.size();
  return H5Dread_chunk2(dataset, H5P_DEFAULT, place.data(), &skipped_filters, out.data(), &capacity);
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, place.data(), &skipped_filters, out.data());
#endif
}

/// The file stays open while its dataset is.
int descriptor_of(hid_t dataset, std::string_view action) {
  void* descriptor = nullptr;
  hdf5_check(H5Fget_vfd_handle(Hdf5Handle(H5Iget_file_id(dataset), action), H5P_DEFAULT, &descriptor), action);
  return *static_cast<int*>(descriptor);
}

}  // namespace

Hdf5Storage::Hdf5Storage(Hdf5Handle dataset, const std::string& description)
    : action_("read " + description),
      dataset_(std::move(dataset)),
      type_(H5Dget_type(dataset_), action_),
      file_(descriptor_of(dataset_, action_)),
      stamp_(file_of(dataset_), file_),
      source_(survey(dataset_, description)),
      header_(source_->header),
      filters_(Hdf5Handle(H5Dget_create_plist(dataset_), action_)) {
  if (!header_.holds_numbers) fail("{} holds {}, but should be an array of numbers", description, header_.type_name);
  is_standard_ = is_standard(type_);
  is_big_endian_ = is_standard_ && H5Tget_order(type_) == H5T_ORDER_BE;

  if (header_.is_virtual) source_->require_spare_descriptors();
  const Hdf5Handle creation(H5Dget_create_plist(dataset_), action_);
  route_ = is_standard_ && source_->raw_files.empty() ? choose_route(creation) : Route::kLibrary;
}

std::vector<std::string> Hdf5Storage::gaps() const {
  const Hdf5Turn turn;
  return source_->gaps(dataset_);
}

size_t Hdf5Storage::version() const {
  size_t sum = 0;
  for (const Hdf5Source* source : source_->behind()) {
    sum += source->file.hash();
    for (const FileStamp& raw : source->raw_files) sum += raw.hash();
  }
  return sum;
}

Hdf5Storage::Route Hdf5Storage::choose_route(hid_t creation) {
  if (!header_.chunk.empty()) {
    unsigned options = 0;
    H5Pget_chunk_opts(creation, &options);
    return filters_.are_ours() && options == 0 ? Route::kChunks : Route::kLibrary;
  }
  if (H5Pget_layout(creation) != H5D_CONTIGUOUS || H5Dget_storage_size(dataset_) == 0) return Route::kLibrary;
  address_ = static_cast<int64_t>(H5Dget_offset(dataset_));  // It counts a user block in.
  const int64_t bytes = header_.shape.product() * header_.type.size;
  if (address_ < 0 || bytes > stamp_.bytes() - address_ ||
      static_cast<hsize_t>(bytes) > H5Dget_storage_size(dataset_)) {
    fail("{} claims shape {}, or {} bytes, which its file does not have for it; the file is damaged or cut short",
         header_.description, header_.shape.str(), bytes);
  }
  return Route::kContiguous;
}

void Hdf5Storage::read(const Part& part, std::byte* out) const {
  const Shape shape = shape_of(part);
  if (route_ != Route::kContiguous) stamp_.require_unchanged();  // The library would follow stale addresses.
  if (route_ == Route::kLibrary) read_with_library(part, out);
  if (route_ == Route::kChunks) read_chunks(part, 0, row_major(shape), out);
  if (route_ == Route::kContiguous) read_contiguous(file_, address_, part, out);
  stamp_.require_unchanged();
  if (is_big_endian_) header_.type.swap_bytes(out, shape.product());
}

void Hdf5Storage::read_chunks(Part part, int axis, const Dims& strides, std::byte* out) const {
  const Shape& chunk = header_.chunk;
  const int64_t size = header_.type.size;
  if (axis < chunk.size()) {
    const std::span<const int64_t> all = part[axis];
    for (auto first = all.begin(); first != all.end(); first += std::ssize(part[axis])) {
      part[axis] = {first, std::lower_bound(first, all.end(), (*first / chunk[axis] + 1) * chunk[axis])};
      read_chunks(part, axis + 1, strides, out + (first - all.begin()) * strides[axis] * size);
    }
    return;
  }
  Dims corner;
  for (int each = 0; each < chunk.size(); ++each) corner.push_back(part[each][0] / chunk[each] * chunk[each]);
  const auto copy = [&](const Runs& runs, const std::byte* values) {
    with_element_size(runs.length() * size, [&](auto bytes) {
      runs.for_each([=](int64_t from, int64_t to) { std::memcpy(out + to * size, values + from * size, bytes); });
    });
  };
  if (const auto stored = fetch_chunk(corner)) return copy({part, corner, row_major(chunk), strides}, stored->data());

  const Shape shape = shape_of(part);
  const Buffer values(shape.product() * size);
  read_with_library(part, values.data());
  const std::vector<int64_t> places = index_range(0, std::ranges::max(shape));
  for (int each = 0; each < shape.size(); ++each) part[each] = std::span(places).first(shape[each]);
  copy({part, Dims::filled(shape.size(), 0), row_major(shape), strides}, values.data());
}

/// Asking for a chunk's address instead would let us read it ourselves too, but each such call walks the whole index.
std::optional<Buffer> Hdf5Storage::fetch_chunk(const Dims& corner) const {
  try {
    const Sizes place = to_sizes(corner);
    uint32_t skipped = 0;
    std::optional<Buffer> chunk;
    {
      const Hdf5Turn turn;
      hsize_t size = 0;
      if (H5Dget_chunk_storage_size(dataset_, place.data(), &size) < 0 || size == 0) return std::nullopt;
      if (size > static_cast<hsize_t>(stamp_.bytes()))
        fail("it claims {} bytes, which is more than the file has", size);
      chunk.emplace(size);
      if (read_raw_chunk(dataset_, place, skipped, *chunk) < 0) return std::nullopt;
    }
    return filters_.undo(std::move(*chunk), skipped, header_.chunk.product() * header_.type.size);
  } catch (const Error& error) {
    stamp_.require_unchanged();
    fail("the chunk at {} of {} is damaged: {}; copy the file again", corner.str(), header_.description, error.what());
  }
}

void Hdf5Storage::read_with_library(const Part& part, std::byte* out) const {
  const Shape shape = shape_of(part);
  Dims corner;
  for (int axis = 0; axis < shape.size(); ++axis) corner.push_back(part[axis][0]);
  const std::string action = fmt::format("{} from {} on", action_, corner.str());
  std::memset(out, 0, shape.product() * header_.type.size);  // A dataset may have no fill value.
  const Hdf5Turn turn;
  const Hdf5Handle in_file(H5Dget_space(dataset_), action);
  if (Sizes start{}, count{}; !shape.empty()) {
    H5Sselect_none(in_file);
    select_boxes(in_file, part, 0, start, count);
  }
  const Hdf5Handle in_memory(H5Screate_simple(shape.size(), to_sizes(shape).data(), nullptr), action);
  const herr_t status =
      H5Dread(dataset_, is_standard_ ? hid_t{type_} : H5T_NATIVE_DOUBLE, in_memory, in_file, H5P_DEFAULT, out);
  if (status < 0) stamp_.require_unchanged();
  source_->confirm(part);
  hdf5_check(status, action);
}

}  // namespace lockstep::data
