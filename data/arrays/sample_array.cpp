#include "lockstep/data/arrays/sample_array.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "lockstep/data/files/buffer.hpp"
#include "lockstep/data/files/file_list.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/portable.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data {
namespace {

/// Small blocks shuffle well. A virtual dataset's are larger, since we don't know where its sources' chunks end.
constexpr int64_t kBlockBytes = 256 << 10, kVirtualBlockBytes = 2 << 20;
constexpr int64_t kMostAlongAxis = 1 << 26;
constexpr size_t kMostOpenFiles = 32;

Dims without(const Dims& dims, int axis) { return dims.slice(0, axis).joined(dims.slice(axis + 1, dims.size())); }

Dims order_of(const SampleSpec& spec, int rank) {
  return spec.order.empty() ? without(Dims::iota(rank), spec.sample_axis) : spec.order;
}

Shape chunk_or_ones(const Hdf5Header& header) {
  return header.chunk.empty() ? Dims::filled(header.shape.size(), 1) : header.chunk;
}

/// Large samples take much memory in any batch, so their tiles may too.
int64_t tile_bytes(int64_t row_bytes) { return std::clamp<int64_t>(2 * row_bytes, 4 << 20, 32 << 20); }

/// The fewest neighbouring samples that are worth reading. Where each is scattered over a contiguous array, a tile is
/// square: the pieces that are read are as long as those that are written.
int64_t least_samples(const Hdf5Header& header, int axis, int64_t row_bytes) {
  const Shape& shape = header.shape;
  if (!header.chunk.empty() || shape.slice(0, axis).product() == 1) return chunk_or_ones(header)[axis];
  const int64_t piece = shape.slice(axis + 1, shape.size()).product() * header.type.size;
  return std::max<int64_t>(1, std::llround(std::sqrt(tile_bytes(row_bytes) / piece)));
}

/// Turns (outer, samples) pieces of `size` bytes into rows, `stride` bytes apart. It works in patches, which stay in
/// the processor's cache.
template <class Size>
void transpose(const std::byte* pieces, int64_t outer, int64_t samples, Size size, std::byte* rows, int64_t stride) {
  constexpr int64_t kSide = 8, kBand = 256;
  for (int64_t band = 0; band < samples; band += kBand) {
    for (int64_t first = 0; first < outer; first += kSide) {
      const int64_t end = std::min(outer, first + kSide);
      for (int64_t sample = band; sample < std::min(samples, band + kBand); ++sample) {
        for (int64_t i = first; i < end; ++i) {
          std::memcpy(rows + sample * stride + i * size, pieces + (i * samples + sample) * size, size);
        }
      }
    }
  }
}

}  // namespace

SampleSpec SampleSpec::with_reversed_axes(int rank) const {
  SampleSpec result{.arrays = arrays, .sample_axis = rank - 1 - sample_axis, .keeps_type = keeps_type};
  for (const auto& [axis, indices] : picks) result.picks[rank - 1 - axis] = indices;
  for (const int64_t axis : order_of(*this, rank)) result.order.push_back(rank - 1 - axis);
  return result;
}

SampleArray::SampleArray(SampleSpec spec) : spec_(std::move(spec)) {
  if (spec_.arrays.empty()) fail("samples need at least one array");
  const Hdf5Header first = open(0).header();
  const int axis = spec_.sample_axis;
  if (axis < 0 || axis >= first.shape.size()) {
    fail("{} has shape {}, which has no axis {} for samples", first.description, first.shape.str(), axis);
  }
  const int64_t others = std::ssize(spec_.arrays) - 1;
  description_ = first.description + (others > 0 ? " and " + counted(others, "other file") : "");
  type_ = first.type;
  if (spec_.keeps_type) dtype_ = first.holds_booleans ? DType::kBool : type_.tensor_type();
  cut_panels(first);
  for (size_t part = 0; part < spec_.arrays.size(); ++part) {
    const Hdf5Array array = open(part);
    const Hdf5Header& header = array.header();
    if (header.is_reversed != first.is_reversed) {
      fail("only one of {} and {} is in Fortran order; save them alike", header.description, first.description);
    }
    if (header.type != type_ || header.shape.size() != first.shape.size() ||
        without(header.shape, axis) != without(first.shape, axis)) {
      fail(
          "{} is {} of shape {}, but {} is {} of shape {}; the files of a data set may differ only in their number of "
          "samples, on axis {}",
          header.description, header.type_name, header.shape.str(), first.description, first.type_name,
          first.shape.str(), axis);
    }
    add_part(array);
    if (!header.encoding.is_plain()) dtype_ = DType::kFloat32;
  }
  if (size_ == 0) fail("{} is empty: it has shape {}", description_, first.shape.str());
}

void SampleArray::cut_panels(const Hdf5Header& header) {
  const int sample_axis = spec_.sample_axis;
  Selection indices;
  for (int axis = 0; axis < header.shape.size(); ++axis) {
    if (axis == sample_axis) continue;
    const int64_t size = header.shape[axis];
    if (size == 0) fail("{} is empty: it has shape {}", header.description, header.shape.str());
    if (size > kMostAlongAxis) {
      fail("{} has shape {}, but a sample's axes can have at most {} values", header.description, header.shape.str(),
           kMostAlongAxis);
    }
    indices.push_back(spec_.picks.contains(axis) ? spec_.picks[axis] : index_range(0, size));
  }
  row_bytes_ = type_.size;
  for (const std::vector<int64_t>& each : indices) row_bytes_ *= std::ssize(each);
  if (row_bytes_ == 0) fail("no index of {} was picked", description_);
  const int64_t samples = std::min(least_samples(header, sample_axis, row_bytes_), header.shape[sample_axis]);
  panels_ = Panels(std::move(indices), without(chunk_or_ones(header), sample_axis),
                   tile_bytes(row_bytes_) / type_.size / std::max<int64_t>(samples, 1));

  Dims order = order_of(spec_, header.shape.size());
  for (int64_t& axis : order) axis -= axis > sample_axis ? 1 : 0;
  strides_ = dense_strides(panels_.shape(), order);
  sample_shape_ = panels_.shape().pick(order);
}

void SampleArray::add_part(const Hdf5Array& array) {
  const Hdf5Header& header = array.header();
  const int64_t samples = header.shape[spec_.sample_axis], unit = least_samples(header, spec_.sample_axis, row_bytes_);
  const int64_t wanted = (header.is_virtual ? kVirtualBlockBytes : kBlockBytes) / row_bytes_;
  const int64_t length = std::max(unit, wanted / unit * unit);
  parts_.push_back({size_, blocks_, samples, length, header.encoding, array.version()});
  size_ += samples;
  blocks_ += kernels::ceil_div(samples, length);
  block_samples_ = std::max(block_samples_, std::min(samples, length));
}

std::string SampleArray::describe(int64_t sample) const {
  const Part& part = find_part(&Part::first_sample, sample);
  const ArrayName& array = spec_.arrays[&part - parts_.data()];
  if (array.name.empty()) return fmt::format("row {} of {}", sample - part.first_sample, array.file.string());
  return fmt::format("row {} of dataset {} of {}", sample - part.first_sample, array.name, array.file.string());
}

std::string SampleArray::identity() const {
  std::string text = fmt::format("{} rows of {} on axis {}", size_, row_bytes_, spec_.sample_axis);
  for (const auto& [file, name] : spec_.arrays) text += fmt::format("\n{} of {}", name, file_identity(file));
  for (const auto& [axis, indices] : spec_.picks) {
    text += fmt::format("\naxis {}:", axis);
    for (const int64_t index : indices) text += fmt::format(" {}", index);
  }
  return text;
}

std::string SampleArray::describe_encoding() const {
  for (size_t part = 0; part < parts_.size(); ++part) {
    const std::string rules = parts_[part].encoding.str();
    if (!rules.empty()) return fmt::format("{} {}", open(part).description(), rules);
  }
  return "";
}

std::vector<std::string> SampleArray::gaps() const {
  std::vector<std::string> lines;
  for (size_t part = 0; part < parts_.size(); ++part) {
    const Hdf5Array array = open(part);
    if (parts_[part].samples == 0) lines.push_back(array.description() + " has no samples");
    std::ranges::move(array.gaps(), std::back_inserter(lines));
  }
  return lines;
}

const SampleArray::Part& SampleArray::find_part(int64_t Part::*first, int64_t index) const {
  return *std::prev(std::ranges::upper_bound(parts_, index, {}, first));
}

SampleArray::Block SampleArray::block(int64_t index) const {
  const Part& part = find_part(&Part::first_block, index);
  const int64_t within = (index - part.first_block) * part.block_samples;
  return {part.first_sample + within, std::min(part.block_samples, part.samples - within)};
}

int64_t SampleArray::block_of(int64_t sample) const {
  const Part& part = find_part(&Part::first_sample, sample);
  return part.first_block + kernels::divide(sample - part.first_sample, part.block_samples).quotient;
}

SampleArray::Span SampleArray::panel(int64_t index) const {
  const Panels::Panel box = panels_[index];
  return {box.offset * type_.size, box.shape.product() * type_.size};
}

std::pair<int64_t, int64_t> SampleArray::tile(int64_t index) const {
  if (spec_.sample_axis == 0) return {index / panels(), index % panels()};
  const Part& part = find_part(&Part::first_block, index / panels());
  const int64_t blocks = kernels::ceil_div(part.samples, part.block_samples);
  const auto [panel, block] = kernels::divide(index - part.first_block * panels(), blocks);
  return {part.first_block + block, panel};
}

Hdf5Array SampleArray::open(size_t part) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, array] : opened_) {
    if (number == part) return array;
  }
  if (opened_.size() == kMostOpenFiles) opened_.pop_front();
  Hdf5Array array(spec_.arrays[part].file, spec_.arrays[part].name);
  if (part < parts_.size() && array.version() != parts_[part].version) {
    fail("{} has changed since it was opened; start again once nothing writes to it", array.description());
  }
  return opened_.emplace_back(part, std::move(array)).second;
}

void SampleArray::unpack(int64_t sample, const std::byte* row, void* out) const {
  panels_.unpack(type_, row, strides_, out, dtype_, find_part(&Part::first_sample, sample).encoding);
}

void SampleArray::read_tile(int64_t block_index, int64_t panel_index, std::byte* out, int64_t stride) const {
  const Part& part = find_part(&Part::first_block, block_index);
  const int64_t first = block(block_index).first - part.first_sample, count = block(block_index).count;
  const Panels::Panel box = panels_[panel_index];
  Selection selection = panels_.select(box);
  selection.insert(selection.begin() + spec_.sample_axis, index_range(first, first + count));
  const Hdf5Array array = open(&part - parts_.data());
  ++tiles_read_;

  const int64_t outer = box.shape.slice(0, spec_.sample_axis).product();
  const int64_t piece = box.shape.product() / outer * type_.size;
  if (count == 1 || (outer == 1 && piece == stride)) return array.read_stored(selection, out);
  const Buffer stored(outer * count * piece);
  array.read_stored(selection, stored.data());
  with_element_size(piece, [&](auto size) { transpose(stored.data(), outer, count, size, out, stride); });
}

}  // namespace lockstep::data
