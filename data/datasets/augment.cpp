#include "lockstep/data/datasets/augment.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/datasets/views.hpp"
#include "lockstep/data/files/buffer.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {
namespace {

Dims parse_crop(std::string_view text) {
  Dims sizes;
  for (const char *at = text.data(), *end = at + text.size();; ++at) {
    int64_t size = 0;
    at = std::from_chars(at, end, size).ptr;
    if (size < 1 || (at != end && *at != 'x')) fail("`augment` takes crop=64 or crop=64x48, not crop={}", text);
    sizes.push_back(size);
    if (at == end) return sizes;
  }
}

Dims last_of(const Dims& dims, int count) { return dims.slice(std::max(dims.size() - count, 0), dims.size()); }

/// Where a sample's values are taken from, within one channel.
struct Window {
  Shape shape;
  Dims strides;
  int64_t start = 0;

  void flip(int axis) {
    start += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }

  void turn() {
    const int last = shape.size() - 1;
    flip(last);
    std::swap(strides[last - 1], strides[last]);
  }

  /// From `axis` on. Returns the end of what it wrote.
  template <class Size>
  std::byte* copy(const std::byte* from, std::byte* to, Size size, int axis = 0) const {
    const int64_t count = shape[axis], step = strides[axis] * size;
    if (axis + 1 == shape.size()) {
      for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * step, size);
      return to + count * size;
    }
    for (int64_t i = 0; i < count; ++i) to = copy(from + i * step, to, size, axis + 1);
    return to;
  }
};

class Augmented final : public DatasetView {
 public:
  Augmented(const std::shared_ptr<Dataset>& samples, const AugmentOptions& options, bool is_random)
      : DatasetView(samples), samples_(*samples), whole_(samples->fields()), options_(options), is_random_(is_random) {
    choose_axes();
    fields_ = whole_;
    for (std::vector<Field>* list : {&fields_.inputs, &fields_.targets}) {
      for (Field& field : *list) is_spatial_.push_back(crop(field));
    }
  }

  Fields fields() const override { return fields_; }
  Field input() const override { return fields_.inputs[0]; }
  Field target() const override { return fields_.targets[0]; }
  bool is_fixed_in_memory() const override { return !is_random_ && inner_is_fixed(); }

  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    const Rows whole = Rows::empty(whole_, request.size(), Device::cpu());
    whole.read(samples_, whole_, request);
    std::vector<Tensor> out = {inputs};
    out.insert(out.end(), request.other_inputs.begin(), request.other_inputs.end());
    out.push_back(targets);
    out.insert(out.end(), request.other_targets.begin(), request.other_targets.end());
    for (size_t i = 0; i < out.size(); ++i) {
      if (!is_spatial_[i]) out[i].copy_from(whole.tensors[i]);
      for (int64_t row = 0; is_spatial_[i] && row < request.size(); ++row) {
        take(draw(request.random(row)), some_rows(whole.tensors[i], row, 1), some_rows(out[i], row, 1));
      }
    }
  }

 private:
  void choose_axes() {
    const Shape widest = std::ranges::max(whole_.inputs, {}, [](const Field& each) { return each.shape.size(); }).shape;
    if (widest.size() < 2) {
      fail("`augment` needs an input with channels and then spatial axes, but the samples have shape {}",
           Fields::describe(whole_.inputs));
    }
    space_ = last_of(widest, widest.size() - 1);
    const Dims& crop = options_.crop;
    window_ = crop.empty() ? space_ : crop.size() == 1 ? Dims::filled(space_.size(), crop[0]) : crop;
    if (window_.size() != space_.size() || !std::ranges::equal(window_, space_, std::less_equal())) {
      fail("`augment`: a crop of {} does not fit in the spatial axes {} of samples of shape {}", window_.str(),
           space_.str(), widest.str());
    }
    if (options_.rot90 && (window_.size() < 2 || window_.back() != window_[window_.size() - 2])) {
      fail("`augment`: rot90 needs two last spatial axes of one size, but they are {}", window_.str());
    }
  }

  /// Gives a field its new shape, and says whether it has the spatial axes.
  bool crop(Field& field) const {
    const Shape& shape = field.shape;
    if (last_of(shape, space_.size()) == space_) {
      if (field.channels_last) fail("`augment` cannot change {}, which is channels-last", field.name);
      field.shape = shape.slice(0, shape.size() - space_.size()).joined(window_);
      return true;
    }
    if (std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) >= std::max(space_.size(), 2)) {
      fail("`augment` cannot keep {} in step with the input: it has shape {}, which does not end in the axes {}",
           field.name, shape.str(), space_.str());
    }
    return false;
  }

  Window draw(Generator random) const {
    Window window{window_, dense_strides(space_, Dims::iota(space_.size()))};
    for (int axis = 0; axis < space_.size(); ++axis) {
      const int64_t spare = space_[axis] - window_[axis];
      window.start += (is_random_ ? random.below(spare + 1) : spare / 2) * window.strides[axis];
      if (options_.flip && random.below(2) == 1) window.flip(axis);
    }
    for (int64_t turns = options_.rot90 ? random.below(4) : 0; turns > 0; --turns) window.turn();
    return window;
  }

  void take(const Window& window, const Tensor& sample, const Tensor& out) const {
    with_element_size(size_of(sample.dtype()), [&](auto size) {
      std::byte* to = out.data<std::byte>();
      for (int64_t channel = 0; channel < sample.numel(); channel += space_.product()) {
        to = window.copy(sample.data<std::byte>() + (channel + window.start) * size, to, size);
      }
    });
  }

  Dataset& samples_;
  Fields whole_, fields_;
  AugmentOptions options_;
  bool is_random_;
  Shape space_, window_;
  std::vector<bool> is_spatial_;  ///< In the order of Fields::all.
};

}  // namespace

AugmentOptions AugmentOptions::parse(std::span<const std::string> words) {
  constexpr std::string_view kCrop = "crop=";
  AugmentOptions options;
  for (const std::string_view word : words) {
    if (word == "flip") {
      options.flip = true;
    } else if (word == "rot90") {
      options.rot90 = true;
    } else if (word.starts_with(kCrop)) {
      options.crop = parse_crop(word.substr(kCrop.size()));
    } else {
      fail("`augment` takes flip, rot90 and crop=SIZE, not '{}'", word);
    }
  }
  return options;
}

std::shared_ptr<Dataset> augmented(std::shared_ptr<Dataset> samples, const AugmentOptions& options) {
  if (!options.flip && !options.rot90 && options.crop.empty()) return samples;
  return std::make_shared<Augmented>(samples, options, /*is_random=*/true);
}

std::shared_ptr<Dataset> centre_cropped(std::shared_ptr<Dataset> samples, const Dims& crop) {
  if (crop.empty()) return samples;
  return std::make_shared<Augmented>(samples, AugmentOptions{.crop = crop}, /*is_random=*/false);
}

}  // namespace lockstep::data
