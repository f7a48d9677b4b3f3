#include "lockstep/data/datasets/views.hpp"

#include <cmath>
#include <cstring>

#include "lockstep/data/datasets/rows.hpp"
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

/// `count` of the indices below `total`, and the others.
struct Draw {
  Draw(int64_t total, int64_t count, Generator random) {
    const std::vector<int64_t> lots = random.permutation(total);
    for (int64_t index = 0; index < total; ++index) (lots[index] < count ? chosen : others).push_back(index);
  }
  std::vector<int64_t> chosen, others;
};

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
  return subset(samples, Draw(samples->size(), count, Generator(seed, Generator::kSubset)).chosen);
}

std::shared_ptr<Dataset> hold_out(std::shared_ptr<Dataset>& samples, double fraction, uint64_t seed) {
  const int64_t total = samples->size();
  const int64_t count = std::llround(fraction * static_cast<double>(total));
  if (count < 1 || count >= total) {
    fail("`val_fraction` {} of {} samples leaves none for {}", fraction, total, count < 1 ? "validation" : "training");
  }
  const Draw draw(total, count, Generator(seed, Generator::kSplit));
  std::shared_ptr<Dataset> held = subset(samples, draw.chosen);
  samples = subset(samples, draw.others);
  return held;
}

std::shared_ptr<Dataset> hold_out_fold(std::shared_ptr<Dataset>& samples, int64_t fold, int64_t folds, uint64_t seed) {
  if (folds > samples->size()) fail("`cross_validate` is {}, but there are only {} samples", folds, samples->size());
  std::vector<int64_t> chosen, others;
  for (int64_t index = 0; const int64_t lot : Generator(seed, Generator::kSplit).permutation(samples->size())) {
    (lot % folds == fold ? chosen : others).push_back(index++);
  }
  std::shared_ptr<Dataset> held = subset(samples, chosen);
  samples = subset(samples, others);
  return held;
}

std::shared_ptr<Dataset> without_targets(std::shared_ptr<Dataset> samples) {
  Fields fields = samples->fields();
  return std::make_shared<WithoutTargets>(std::move(samples), std::move(fields));
}

std::shared_ptr<Dataset> reconstruction(std::shared_ptr<Dataset> samples) {
  return std::make_shared<Reconstruction>(std::move(samples));
}

}  // namespace lockstep::data
