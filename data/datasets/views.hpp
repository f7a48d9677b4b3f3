#pragma once

#include "lockstep/data/datasets/dataset.hpp"

// Data sets that are made from other data sets.
namespace lockstep::data {

/// Passes everything on to another data set. Derive from it to change one thing.
class DatasetView : public Dataset {
 public:
  explicit DatasetView(std::shared_ptr<Dataset> inner) : inner_(std::move(inner)) {}

  int64_t size() const override { return inner_->size(); }
  Field input() const override { return inner_->input(); }
  Field target() const override { return inner_->target(); }
  /// The inner ones, but for the first of each list, which are `input` and `target`.
  Fields fields() const override;
  void read(const Request& request, const Tensor& inputs, const Tensor& targets) override {
    inner_->read(request, inputs, targets);
  }
  std::vector<Origin> origins() const override { return inner_->origins(); }
  std::vector<Tensor> structure(const Tensor& inputs) override { return inner_->structure(inputs); }
  int64_t most_structure(int64_t samples) const override { return inner_->most_structure(samples); }
  double weight(const Tensor& targets, int64_t row) const override { return inner_->target_weight(0, targets, row); }
  double target_weight(size_t target, const Tensor& values, int64_t row) const override {
    return target == 0 ? weight(values, row) : inner_->target_weight(target, values, row);
  }
  std::string describe(int64_t index) const override { return inner_->describe(index); }
  std::string defect() const override { return inner_->defect(); }
  void identify(std::span<const int64_t> indices, Hdf5Writer& file) const override { inner_->identify(indices, file); }

 protected:
  /// A view may augment, so it is only fixed if it says so.
  bool inner_is_fixed() const { return inner_->is_fixed_in_memory(); }
  /// For a view that has targets of its own.
  void read_inputs(const Request& request, const Tensor& inputs);

 private:
  std::shared_ptr<Dataset> inner_;
};

std::shared_ptr<Dataset> subset(std::shared_ptr<Dataset> samples, std::vector<int64_t> indices);

/// A random choice of so many samples, in their order; or all, if there are no more than that.
std::shared_ptr<Dataset> at_most(std::shared_ptr<Dataset> samples, int64_t count, uint64_t seed);

/// Takes a random fraction out of `samples`, and returns it. Both parts keep their order.
std::shared_ptr<Dataset> hold_out(std::shared_ptr<Dataset>& samples, double fraction, uint64_t seed);

/// The indices of those that it takes out of so many.
std::vector<int64_t> held_out_indices(int64_t total, double fraction, uint64_t seed);

/// As `hold_out`, for one of so many random parts. Their sizes differ by one at most, and each sample is in one of
/// them.
std::shared_ptr<Dataset> hold_out_fold(std::shared_ptr<Dataset>& samples, int64_t fold, int64_t folds, uint64_t seed);

/// The inputs alone, so that no target leaves a sample out.
std::shared_ptr<Dataset> without_targets(std::shared_ptr<Dataset> samples);

/// Each input is its own target.
std::shared_ptr<Dataset> reconstruction(std::shared_ptr<Dataset> samples);

}  // namespace lockstep::data
