#include "lockstep/data/inspect.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "lockstep/data/arrays/sample_array.hpp"
#include "lockstep/data/files/buffer.hpp"
#include "lockstep/data/hdf5/npy.hpp"
#include "lockstep/data/points/las.hpp"
#include "lockstep/engine/files.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::data {
namespace {

namespace fs = std::filesystem;

/// Tile by tile, so that an array of any size takes little memory.
Tally tally(const Hdf5Array& whole, const ArrayName& name, WorkerPool& workers) {
  constexpr int64_t kLongAxis = 1 << 20;
  const Shape& shape = whole.shape();
  Tally total;
  if (shape.product() <= 1) {
    total.add(whole.read_all<float>());
    return total;
  }
  const auto* longest = std::ranges::max_element(shape);
  const SampleArray array({{name}, *longest > kLongAxis ? static_cast<int>(longest - shape.begin()) : 0});
  std::vector<Tally> tiles(array.tiles());
  workers.for_each(array.tiles(), [&](int64_t tile) {
    const auto [block, panel] = array.tile(tile);
    const Buffer stored(array.block(block).count * array.panel(panel).size);
    array.read_tile(block, panel, stored.data(), array.panel(panel).size);
    std::vector<float> values(stored.size() / array.type().size);
    whole.header().encoding.decode(array.type(), stored.data(), std::ssize(values), values.data());
    tiles[tile].add(values);
  });
  for (const Tally& each : tiles) total.add(each);
  return total;
}

std::vector<Inspected> inspect_hdf5(const fs::path& file, WorkerPool& workers) {
  std::vector<Inspected> datasets;
  for (const std::string& name : hdf5_datasets(file)) {
    Inspected& dataset = datasets.emplace_back(Inspected{"/" + name});
    try {
      const Hdf5Header header = read_hdf5_header(file, name);
      dataset = {dataset.name, header.type_name, header.shape, header.chunk, header.filters};
      if (!header.holds_numbers) continue;
      const Hdf5Array array(file, name);
      dataset.notes = array.gaps();
      const std::string encoding = array.header().encoding.str();
      if (!encoding.empty()) dataset.notes.push_back(fmt::format("{} {}", header.description, encoding));
      dataset.values = tally(array, {file, name}, workers);
    } catch (const Error& error) {
      dataset.error = error.what();
    }
  }
  return datasets;
}

std::vector<Inspected> inspect_npy(const fs::path& file, WorkerPool& workers) {
  const Hdf5Array array(file, "");
  const Hdf5Header& header = array.header();
  return {{.name = file.filename(),
           .type = header.type_name,
           .shape = header.is_reversed ? reversed(header.shape) : header.shape,
           .values = tally(array, {file}, workers),
           .notes = array.gaps()}};
}

std::vector<Inspected> inspect_safetensors(const fs::path& file) {
  std::vector<Inspected> tensors;
  for (const auto& [name, tensor] : load_safetensors(file)) {
    std::vector<float> values(tensor.numel());
    if (is_floating(tensor.dtype())) {
      values = tensor.to_vector();
    } else {
      StoredType{StoredType::kSigned, size_of(tensor.dtype())}.convert(tensor.data<std::byte>(), tensor.numel(),
                                                                       values.data());
    }
    tensors.push_back(
        {.name = name, .type = std::string(name_of(tensor.dtype())), .shape = tensor.shape(), .values = Tally()});
    tensors.back().values->add(values);
  }
  return tensors;
}

/// In double precision, since a coordinate on a map has more digits than float32.
std::vector<Inspected> inspect_las(const fs::path& file) {
  const auto [header, positions] = points::read_las(file);
  const std::string type = fmt::format("LAS 1.{}, point format {}", header.minor_version, header.point_format);
  std::vector<Inspected> axes;
  for (size_t axis = 0; axis < 3; ++axis) {
    Tally values{.count = header.points, .last = positions.empty() ? 0 : positions.back()[axis]};
    for (const points::Position& position : positions) values.sum += position[axis];
    axes.push_back({.name = {"xyz"[axis]}, .type = type, .shape = Shape{header.points}, .values = values});
    if (header.compressed) axes.back().filters = {"laszip"};
  }
  return axes;
}

/// NaN if no value is finite.
double mean_of(const Tally& values) { return values.sum / static_cast<double>(values.count - values.non_finite); }

}  // namespace

void Tally::add(std::span<const float> values) {
  Tally more{.count = std::ssize(values), .last = values.empty() ? 0 : values.back()};
  for (const float value : values) {
    more.sum += std::isfinite(value) ? value : 0;
    more.non_finite += std::isfinite(value) ? 0 : 1;
  }
  add(more);
}

void Tally::add(const Tally& later) {
  *this = {count + later.count, non_finite + later.non_finite, sum + later.sum, later.count > 0 ? later.last : last};
}

std::vector<Inspected> inspect(const fs::path& file, WorkerPool& workers) {
  if (is_npy(file)) return inspect_npy(file, workers);
  if (points::is_las(file)) return inspect_las(file);
  std::string start(9, '\0');  // A safetensors file has a length of 8 bytes, and then JSON.
  open_for_reading(file).read(start.data(), std::ssize(start));
  if (file.extension() == ".safetensors" || start.ends_with(std::string("\0\0\0{", 4)))
    return inspect_safetensors(file);
  return inspect_hdf5(file, workers);
}

void require_all_read(std::span<const Inspected> datasets) {
  const auto has_error = [](const Inspected& dataset) { return !dataset.error.empty(); };
  const int64_t count = std::ranges::count_if(datasets, has_error);
  if (count == 0) return;
  fail("{}{}", std::ranges::find_if(datasets, has_error)->error,
       count > 1 ? fmt::format(" ({} cannot be read either)", counted(count - 1, "other dataset")) : "");
}

std::string as_table(std::span<const Inspected> datasets) {
  using Row = std::array<std::string, 7>;
  std::vector<Row> rows = {{"name", "shape", "type", "chunks", "filters", "not finite", "mean"}};
  for (const auto& [name, type, shape, chunk, filters, values, error, notes] : datasets) {
    const bool has_mean = values && values->count > values->non_finite;
    rows.push_back({name, shape ? shape->str() : "", type, chunk.empty() ? "none" : chunk.str(), list_some(filters),
                    values ? std::to_string(values->non_finite) : "",
                    has_mean        ? fmt::format("{:.9g}", mean_of(*values))
                    : error.empty() ? ""
                                    : "cannot be read"});
  }
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) text += fmt::format("{:{}}  ", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  for (const Inspected& dataset : datasets) {
    for (const std::string& note : dataset.notes) text += note + '\n';
  }
  return text;
}

std::string as_json(std::span<const Inspected> datasets) {
  using Json = nlohmann::ordered_json;
  const auto sizes = [](const Shape& shape) { return Json(std::vector(shape.begin(), shape.end())); };
  Json list = Json::array();
  for (const auto& [name, type, shape, chunk, filters, values, error, notes] : datasets) {
    list.push_back({{"name", name},
                    {"shape", shape ? sizes(*shape) : Json()},
                    {"type", type},
                    {"chunks", chunk.empty() ? Json() : sizes(chunk)},
                    {"filters", filters},
                    {"non_finite", values ? Json(values->non_finite) : Json()},
                    {"mean", values ? Json(mean_of(*values)) : Json()},
                    {"last", values && values->count > 0 ? Json(values->last) : Json()}});
    if (!notes.empty()) list.back()["notes"] = notes;
    if (!error.empty()) list.back()["error"] = error;
  }
  return Json{{"datasets", list}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep::data
