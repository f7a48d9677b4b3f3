#pragma once

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/data/loading/step.hpp"
#include "lockstep/engine/transport.hpp"
#include "lockstep/train/metrics/metric.hpp"
#include "lockstep/train/report/markup.hpp"

namespace lockstep {

/// What a picture has kept of one sample.
struct PicturedSample {
  /// In its data set.
  int64_t index;
  std::span<const float> values;
};

/// How the report shows predictions on validation and test data.
struct Picture {
  /// It looks at so many samples, from the first, and keeps `width` numbers of each.
  int64_t samples, width;
  /// Gives those numbers, sample by sample, from a batch on the rank's device.
  std::function<std::vector<float>(const Tensor& input, const Tensor& output, const Tensor& target)> keep;
  /// Gives a report::drawing. There is at least one sample, and they are in order.
  std::function<report::Markup(std::span<const PicturedSample>, const data::Dataset&)> draw;
  /// In place of `keep`, for a picture of all samples together. It adds a batch, whose samples have these indices, to
  /// `width` sums. `draw` gets those as its only sample.
  std::function<void(const ScoredBatch&, std::span<const int64_t> indices, const data::Dataset&, std::span<float>)> add;
  /// May be empty. Is shown the sums of each pass, whether they will be drawn or not, and the passes before it.
  std::function<void(std::span<const float>, const data::Dataset&, int64_t earlier)> remember;
};

/// Collects what a picture keeps from the ranks, over one pass through a data set.
class PictureCollector {
 public:
  /// Both must outlive it.
  PictureCollector(const Picture& picture, const data::Dataset& samples);

  /// `first` is the index of the first sample of the batch's step.
  void add(const data::Batch& batch, const Tensor& output, int64_t first);
  void add(const data::Batch& batch, const ScoredBatch& scored, int64_t first);
  /// All ranks must call it. `earlier` counts the passes before this one.
  void gather(Transport& ranks, int64_t earlier = 0);
  /// Empty if every sample was left out.
  report::Markup draw() const;

 private:
  std::span<const float> row(int64_t index) const { return std::span(rows_).subspan(index * stride_, stride_); }

  const Picture* picture_;
  const data::Dataset* samples_;
  int64_t count_, stride_;
  /// For each sample a one, and then its numbers. Zeros stand for those that this rank has not seen.
  std::vector<float> rows_;
};

// Their former names.
using Specimen = PicturedSample;
using Specimens = PictureCollector;

}  // namespace lockstep
