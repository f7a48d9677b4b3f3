#include "lockstep/importer/archive/stored_tensors.hpp"

#include <algorithm>

#include "lockstep/engine/compute.hpp"
#include "lockstep/importer/archive/sizes.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

enum Code { kInt8 = 2, kInt16 = 3, kFloat16 = 6, kFloat64 = 8, kBFloat16 = 13 };

template <class From, class To>
Tensor converted(const Tensor& bytes, DType dtype) {
  Tensor result = Tensor::empty({bytes.numel() / static_cast<int64_t>(sizeof(From))}, Device::cpu(), dtype);
  std::transform(bytes.data<From>(), bytes.data<From>() + result.numel(), result.data<To>(),
                 [](From value) { return static_cast<To>(value); });
  return result;
}

Tensor typed(const Tensor& bytes, int64_t code) {
  if (code == kInt8) return converted<int8_t, int32_t>(bytes, DType::kInt32);
  if (code == kInt16) return converted<int16_t, int32_t>(bytes, DType::kInt32);
  if (code == kFloat64) return converted<double, float>(bytes, DType::kFloat32);
  const DType dtype = code == kFloat16 ? DType::kFloat16 : code == kBFloat16 ? DType::kBFloat16 : dtype_of(code);
  return bytes.view_as(dtype, {bytes.numel() / size_of(dtype)}, {1});
}

bool lies_within(const Meta& view, int64_t count) {
  if (view.shape.product() == 0) return true;
  if (view.offset < 0 || view.offset >= count) return false;
  int64_t room = count - 1 - view.offset;
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t steps = view.shape[axis] - 1;
    if (view.strides[axis] < 0 || (steps > 0 && view.strides[axis] > room / steps)) return false;
    room -= steps * view.strides[axis];
  }
  return true;
}

}  // namespace

StoredTensors::StoredTensors(Zip& zip, const std::string& kind, const std::string& program)
    : zip_(zip), folder_("data/" + kind + "/") {
  const std::string index = fmt::format("{}{}_{}_config.json", folder_, program, kind);
  if (!zip.has(index)) fail("it lacks {}, as archives from before PyTorch 2.9 do; export it with a newer one", index);
  entries_ = std::move(zip.json(index).at("config"));
}

std::vector<std::string> StoredTensors::names() const {
  std::vector<std::string> names;
  for (const auto& entry : entries_.items()) names.push_back(entry.key());
  return names;
}

Tensor StoredTensors::storage(const std::string& file, int64_t type) {
  const std::string key = fmt::format("{} {}", file, type);
  if (last_storage_.first != key) last_storage_ = {key, typed(zip_.bytes(folder_ + file), type)};
  return last_storage_.second;
}

Tensor StoredTensors::read(const std::string& name) {
  const nlohmann::json& entry = entries_.at(name);
  if (entry.at("use_pickle")) fail("{} is pickled, and so is not read; make it a plain tensor", name);
  const int64_t type = entry.at("tensor_meta").at("dtype");
  if (type == kFloat64 && is_parameter(name)) fail("{} is float64; call model.float() before exporting", name);
  const std::string file = entry.at("path_name");
  const Meta meta = Sizes().read(entry.at("tensor_meta"));
  Tensor& view = views_[fmt::format("{} {} {} {} {}", file, type, meta.offset, meta.shape.str(), meta.strides.str())];
  if (view.defined()) return view;

  const Tensor all = storage(file, type);
  if (meta.shape.product() == 0) return view = Tensor::empty(meta.shape, Device::cpu(), meta.dtype);
  if (all.numel() == 0) fail("{} has no values, as on PyTorch's meta device; export a model with real weights", name);
  if (!lies_within(meta, all.numel())) fail("{} lies outside its file, {}", name, file);
  zip_.spend(meta.shape.product() * size_of(meta.dtype));
  view = Tensor::empty(meta.shape, Device::cpu(), meta.dtype);
  view.copy_from(all.view(meta.shape, meta.strides, meta.offset));
  return view;
}

}  // namespace lockstep::importer
