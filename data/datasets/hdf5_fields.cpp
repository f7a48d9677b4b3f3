#include "lockstep/data/datasets/hdf5_fields.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/data/cache/samples.hpp"
#include "lockstep/data/datasets/multi_dataset.hpp"
#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {
namespace {

constexpr int64_t kMostValuesCheckedAtOnce = 1 << 24;

/// The array of one field.
class Column {
 public:
  Column(Hdf5Field wanted, const std::shared_ptr<Cache>& cache) : wanted_(std::move(wanted)) {
    wanted_.samples.keeps_type = !wanted_.as_float32 && !has_ignored();
    samples_ = std::make_unique<CachedSamples>(wanted_.samples, cache);
    if (field().shape.product() != array().sample_values()) {
      fail("a sample of {} has shape {}, so it cannot be read as {}", array().description(),
           array().sample_shape().str(), field().shape.str());
    }
    if (wanted_.range && array().size() * array().sample_values() <= kMostValuesCheckedAtOnce) check_all();
  }

  CachedSamples& samples() const { return *samples_; }
  const SampleArray& array() const { return samples_->array(); }
  Field field() const {
    return {.shape = wanted_.shape.value_or(array().sample_shape()),
            .dtype = array().dtype(),
            .name = wanted_.name,
            .masked = wanted_.masked || has_ignored()};
  }

  void read(std::span<const int64_t> indices, const Tensor& rows) const {
    samples_->read(indices, rows.data<void>());
    if (!wanted_.range) return;
    if (is_floating(rows.dtype())) {
      check<float>(rows.to_vector(), indices, *wanted_.range);
    } else {
      check<int64_t>(rows.to_vector<int64_t>(), indices, *wanted_.range);
    }
    if (!has_ignored()) return;
    for (float& value : std::span(rows.data(), rows.numel())) {
      if (std::isnan(value) && !wanted_.masked) value = INFINITY;  // It still leaves out its sample.
      if (value == wanted_.range->ignored) value = kernels::kNaN;
    }
  }

 private:
  bool has_ignored() const { return wanted_.range && wanted_.range->ignored && wanted_.range->masks_ignored; }

  template <class T>
  void check(std::span<const T> values, std::span<const int64_t> indices, const ValueRange& range) const {
    const auto wrong = std::ranges::find_if(values, [&](T stored) {
      const auto value = static_cast<double>(stored);
      if (!std::isfinite(value) || value == range.ignored) return false;
      return value < range.least || value > range.most || (range.is_whole && value != std::trunc(value));
    });
    if (wrong == values.end()) return;
    fail("{} has the value {}, {}", array().describe(indices[(wrong - values.begin()) / array().sample_values()]),
         *wrong, range.reason);
  }

  void check_all() const {
    for (int64_t block = 0; block < array().blocks(); ++block) {
      const auto [first, count] = array().block(block);
      read(index_range(first, first + count), empty_rows(field(), count, Device::cpu()));
    }
  }

  Hdf5Field wanted_;
  std::unique_ptr<CachedSamples> samples_;
};

/// The inputs', and then the targets'.
using Columns = std::vector<Column>;

class Hdf5Fields final : public MultiDataset {
 public:
  Hdf5Fields(Fields fields, Columns columns) : MultiDataset(std::move(fields)), columns_(std::move(columns)) {}

  int64_t size() const override { return columns_[0].array().size(); }
  bool is_fixed_in_memory() const override {
    return std::ranges::all_of(columns_, &CachedSamples::is_kept, &Column::samples);
  }
  std::string describe(int64_t index) const override { return columns_[0].array().describe(index); }

  std::vector<Origin> origins() const override {
    std::vector<Origin> all;
    for (const Column& column : columns_) all.push_back({&column.samples(), std::identity()});
    std::ranges::stable_sort(all, {}, [](const Origin& origin) { return origin.samples->array().bytes(); });
    return all;
  }

  void read_fields(const Request& request, const Tensors& inputs, const Tensors& targets) override {
    for (size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].read(request.indices, i < inputs.size() ? inputs[i] : targets[i - inputs.size()]);
    }
  }

 private:
  Columns columns_;
};

}  // namespace

std::shared_ptr<Dataset> hdf5_fields(const std::vector<Hdf5Field>& inputs, const std::vector<Hdf5Field>& targets,
                                     std::shared_ptr<Cache> cache) {
  if (!cache) cache = std::make_shared<Cache>();
  Columns columns;
  const auto open = [&](const Hdf5Field& wanted) {
    const SampleArray& array = columns.emplace_back(wanted, cache).array();
    if (const SampleArray& first = columns[0].array(); array.size() != first.size()) {
      fail("{} has {} samples, but {} has {}; they must be of one length", array.description(), array.size(),
           first.description(), first.size());
    }
    return columns.back().field();
  };
  Fields fields;
  for (const Hdf5Field& input : inputs) fields.inputs.push_back(open(input));
  for (const Hdf5Field& target : targets) fields.targets.push_back(open(target));
  return std::make_shared<Hdf5Fields>(std::move(fields), std::move(columns));
}

}  // namespace lockstep::data
