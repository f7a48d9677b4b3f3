#include "lockstep/data/datasets/labels.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/data/datasets/views.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {
namespace {

constexpr float kLargestLabel = 1 << 24;  // Beyond it, float32 skips whole numbers.

class Labelled final : public DatasetView {
 public:
  Labelled(std::shared_ptr<Dataset> samples, std::vector<int32_t> labels, std::vector<float> class_weights)
      : DatasetView(std::move(samples)), labels_(std::move(labels)), class_weights_(std::move(class_weights)) {}

  Field target() const override { return {.dtype = DType::kInt32}; }
  bool is_fixed_in_memory() const override { return inner_is_fixed(); }

  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    read_inputs(request, inputs);
    for (int64_t row = 0; row < request.size(); ++row) targets.data<int32_t>()[row] = labels_[request.indices[row]];
  }

  double weight(const Tensor& targets, int64_t row) const override {
    return class_weights_.empty() ? 1 : class_weights_.at(targets.data<int32_t>()[row]);
  }

 private:
  std::vector<int32_t> labels_;
  std::vector<float> class_weights_;
};

void require_same_length(std::string_view description, int64_t labels, std::string_view inputs, int64_t count) {
  if (labels == count) return;
  fail("{} has {} samples, but {} has {} labels, so row {} has no {}; they must be of one length", inputs, count,
       description, labels, std::min(count, labels), labels < count ? "label" : "sample");
}

}  // namespace

int64_t Labels::classes() const {
  return std::max<int64_t>(one_hot_classes, values.empty() ? 0 : *std::max_element(values.begin(), values.end()) + 1);
}

void Labels::require_within(int64_t classes, std::string_view reason) const {
  const auto outside = std::find_if(values.begin(), values.end(), [&](int32_t label) { return label >= classes; });
  if (outside == values.end()) return;
  const bool from_one = *outside == classes && std::find(values.begin(), values.end(), 0) == values.end();
  fail("{}, row {}: label {} is outside the classes 0 to {}, as {}{}", description, outside - values.begin(), *outside,
       classes - 1, reason, from_one ? "; number the classes from 0" : "");
}

void Labels::require_count(int64_t count, std::string_view inputs) const {
  require_same_length(description, std::ssize(values), inputs, count);
}

bool labels_last_axis(const Shape& labels, const Shape& inputs) {
  return !labels.empty() && !inputs.empty() && labels.back() == inputs.back() && inputs.back() > inputs[0];
}

Labels read_labels(const Hdf5Array& array, int64_t count, std::string_view inputs) {
  const Shape& shape = array.shape();
  if (shape.empty() || shape.size() > 2) {
    fail("{} has shape {}, but labels should be (samples), or (samples, classes) if one-hot", array.description(),
         shape.str());
  }
  const bool transposed = shape.size() == 2 && shape[0] != count && (shape[1] == count || shape[0] == 1);
  require_same_length(array.description(), shape[transposed ? 1 : 0], inputs, count);
  const int64_t width = shape.size() == 2 ? shape[transposed ? 0 : 1] : 1;
  if (width == 0 && count > 0) fail("{} is empty: it has shape {}", array.description(), shape.str());
  const std::vector<float> stored = array.read_all<float>();
  Labels labels{.description = array.description(), .one_hot_classes = width > 1 ? width : 0, .gaps = array.gaps()};
  const std::string encoding = array.header().encoding.str();
  std::vector<float> cells(count > 0 ? width : 0);
  for (int64_t row = 0; row < count; ++row) {
    for (int64_t i = 0; i < width; ++i) cells[i] = stored[transposed ? i * count + row : row * width + i];
    const float *first = cells.data(), *end = first + width;
    if (!encoding.empty() && std::any_of(first, end, [](float cell) { return std::isnan(cell); })) {
      fail("{}, row {}: the label is missing, as the dataset {}; take that sample out, or label it", labels.description,
           row, encoding);
    }
    if (width > 1) {
      const float* one = std::find(first, end, 1.F);
      if (one == end || std::count(first, end, 0.F) != width - 1) {
        fail("{}, row {}: a one-hot label must have a single 1, and otherwise 0", labels.description, row);
      }
      labels.values.push_back(static_cast<int32_t>(one - first));
    } else if (*first >= 0 && *first <= kLargestLabel && *first == std::floor(*first)) {
      labels.values.push_back(static_cast<int32_t>(*first));
    } else {
      fail("{}, row {}: label {} is outside the classes, which are whole numbers from 0", labels.description, row,
           *first);
    }
  }
  return labels;
}

std::vector<std::string> read_class_names(const std::filesystem::path& file) {
  for (const char* name : {"class_names", "classes"}) {
    try {
      return read_hdf5_texts(file, name);
    } catch (const Error&) {
      // It is absent, or is not text. Names are not needed.
    }
  }
  return {};
}

std::shared_ptr<Dataset> with_labels(std::shared_ptr<Dataset> samples, std::vector<int32_t> labels,
                                     std::vector<float> class_weights) {
  if (std::ssize(labels) != samples->size()) fail("{} labels don't fit {} samples", labels.size(), samples->size());
  return std::make_shared<Labelled>(std::move(samples), std::move(labels), std::move(class_weights));
}

}  // namespace lockstep::data
