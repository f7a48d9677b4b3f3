#include "lockstep/train/report/picture.hpp"

#include <algorithm>

#include "lockstep/kernels/error.hpp"

namespace lockstep {

PictureCollector::PictureCollector(const Picture& picture, const data::Dataset& samples)
    : picture_(&picture),
      samples_(&samples),
      count_(std::min(picture.samples, samples.size())),
      stride_(1 + picture.width),
      rows_(count_ * stride_) {}

void PictureCollector::add(const data::Batch& batch, const Tensor& output, int64_t first) {
  add(batch, {{batch.input}, {output}, {batch.target}, output, batch.target}, first);
}

void PictureCollector::add(const data::Batch& batch, const ScoredBatch& scored, int64_t first) {
  if (first >= count_ && !picture_->add) return;
  const int64_t size = batch.input.size(0), width = picture_->width;
  const std::vector<int32_t> places = batch.places();
  if (picture_->add) {
    std::vector<int64_t> indices(places.begin(), places.end());
    for (int64_t& index : indices) index += first;
    rows_[0] = 1;
    return picture_->add(scored, indices, *samples_, std::span(rows_).subspan(1, width));
  }
  if (first + places[0] >= count_) return;
  const std::vector<float> kept = picture_->keep(batch.input, scored.output, scored.target);
  if (std::ssize(kept) != size * width) {
    fail("a picture kept {} numbers of {} samples, but its width is {}", kept.size(), size, width);
  }
  for (int64_t i = 0; i < size && first + places[i] < count_; ++i) {
    float* out = &rows_[(first + places[i]) * stride_];
    out[0] = 1;
    std::copy_n(&kept[i * width], width, out + 1);
  }
}

void PictureCollector::gather(Transport& ranks, int64_t earlier) {
  ranks.sum(std::span(rows_), "the gathering of the report's picture");
  if (picture_->remember && count_ > 0) picture_->remember(row(0).subspan(1), *samples_, earlier);
}

report::Markup PictureCollector::draw() const {
  std::vector<PicturedSample> seen;
  for (int64_t index = 0; index < count_; ++index) {
    if (row(index)[0] != 0) seen.push_back({index, row(index).subspan(1)});
  }
  return seen.empty() ? report::Markup() : picture_->draw(seen, *samples_);
}

}  // namespace lockstep
