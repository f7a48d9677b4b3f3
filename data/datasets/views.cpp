#include "lockstep/data/datasets/views.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/hdf5/array.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::data {
namespace {

class Subset final : public DatasetView {
 public:
  Subset(std::shared_ptr<Dataset> samples, std::vector<int64_t> indices)
      : DatasetView(std::move(samples)), indices_(std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  bool is_fixed_in_memory() const override { return inner_is_fixed(); }
  std::string describe(int64_t index) const override { return DatasetView::describe(indices_[index]); }

  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    const std::vector<int64_t> indices = original(request.indices);
    Request inner = request;
    inner.indices = indices;
    DatasetView::read(inner, inputs, targets);
  }

  std::vector<Origin> origins() const override {
    std::vector<Origin> all = DatasetView::origins();
    for (Origin& origin : all) origin.row = [this, row = origin.row](int64_t index) { return row(indices_[index]); };
    return all;
  }

  void identify(std::span<const int64_t> indices, Hdf5Writer& file) const override {
    DatasetView::identify(original(indices), file);
  }

 private:
  std::vector<int64_t> original(std::span<const int64_t> indices) const {
    std::vector<int64_t> result;
    for (const int64_t index : indices) result.push_back(indices_[index]);
    return result;
  }

  std::vector<int64_t> indices_;
};

class Reconstruction final : public DatasetView {
 public:
  using DatasetView::DatasetView;

  Field target() const override { return input(); }
  bool is_fixed_in_memory() const override { return inner_is_fixed(); }
  double weight(const Tensor& /*targets*/, int64_t /*row*/) const override { return 1; }
  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    read_inputs(request, inputs);
    std::memcpy(targets.data(), inputs.data(), inputs.bytes());
  }
};

class WithoutTargets final : public DatasetView {
 public:
  WithoutTargets(std::shared_ptr<Dataset> samples, Fields inner)
      : DatasetView(std::move(samples)), inner_(std::move(inner)) {}

  Field target() const override { return Field::none(); }
  Fields fields() const override { return {inner_.inputs, {target()}}; }
  double weight(const Tensor& /*targets*/, int64_t /*row*/) const override { return 1; }
  void read(const Request& request, const Tensor& inputs, const Tensor& /*targets*/) override {
    const Rows unused = Rows::empty({{}, inner_.targets}, request.size(), Device::cpu());
    Request whole = request;
    whole.other_targets = std::span(unused.tensors).subspan(1);
    DatasetView::read(whole, inputs, unused.tensors[0]);
  }

 private:
  Fields inner_;
};

/// Each index below `total` draws a different lot below it. These are the ones whose lots win, in order.
std::vector<int64_t> draw(int64_t total, Generator random, const std::function<bool(int64_t)>& wins) {
  const std::vector<int64_t> lots = random.permutation(total);
  std::vector<int64_t> chosen;
  for (int64_t index = 0; index < total; ++index) {
    if (wins(lots[index])) chosen.push_back(index);
  }
  return chosen;
}

std::shared_ptr<Dataset> take_out(std::shared_ptr<Dataset>& samples, const std::vector<int64_t>& chosen) {
  std::vector<int64_t> others;
  std::ranges::set_difference(index_range(0, samples->size()), chosen, std::back_inserter(others));
  return subset(std::exchange(samples, subset(samples, others)), chosen);
}

}  // namespace

Fields DatasetView::fields() const {
  Fields all = inner_->fields();
  all.inputs[0] = input();
  all.targets[0] = target();
  return all;
}

void DatasetView::read_inputs(const Request& request, const Tensor& inputs) {
  inner_->read(request, inputs, empty_rows(inner_->target(), request.size(), Device::cpu()));
}

std::shared_ptr<Dataset> subset(std::shared_ptr<Dataset> samples, std::vector<int64_t> indices) {
  for (const int64_t index : indices) {
    if (index < 0 || index >= samples->size()) fail("subset: there is no sample {} among {}", index, samples->size());
  }
  return std::make_shared<Subset>(std::move(samples), std::move(indices));
}

std::shared_ptr<Dataset> at_most(std::shared_ptr<Dataset> samples, int64_t count, uint64_t seed) {
  if (count >= samples->size()) return samples;
  const auto is_kept = [&](int64_t lot) { return lot < count; };
  return subset(samples, draw(samples->size(), Generator(seed, Generator::kSubset), is_kept));
}

std::vector<int64_t> held_out_indices(int64_t total, double fraction, uint64_t seed) {
  const int64_t count = std::llround(fraction * static_cast<double>(total));
  if (count < 1 || count >= total) {
    fail("`val_fraction` {} of {} samples leaves none for {}", fraction, total, count < 1 ? "validation" : "training");
  }
  return draw(total, Generator(seed, Generator::kSplit), [&](int64_t lot) { return lot < count; });
}

std::shared_ptr<Dataset> hold_out(std::shared_ptr<Dataset>& samples, double fraction, uint64_t seed) {
  return take_out(samples, held_out_indices(samples->size(), fraction, seed));
}

std::shared_ptr<Dataset> hold_out_fold(std::shared_ptr<Dataset>& samples, int64_t fold, int64_t folds, uint64_t seed) {
  if (folds > samples->size()) fail("`cross_validate` is {}, but there are only {} samples", folds, samples->size());
  const auto is_in_fold = [&](int64_t lot) { return lot % folds == fold; };
  return take_out(samples, draw(samples->size(), Generator(seed, Generator::kSplit), is_in_fold));
}

std::shared_ptr<Dataset> without_targets(std::shared_ptr<Dataset> samples) {
  Fields fields = samples->fields();
  return std::make_shared<WithoutTargets>(std::move(samples), std::move(fields));
}

std::shared_ptr<Dataset> reconstruction(std::shared_ptr<Dataset> samples) {
  return std::make_shared<Reconstruction>(std::move(samples));
}

}  // namespace lockstep::data
