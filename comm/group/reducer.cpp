#include "lockstep/comm/group/reducer.hpp"

#include <algorithm>

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/trace.hpp"

namespace lockstep {

Reducer::Reducer(std::shared_ptr<Parameters> parameters, std::shared_ptr<Group> group, const ReducerOptions& options)
    : parameters_(std::move(parameters)), group_(std::move(group)), overlap_(options.overlap) {
  constexpr double kFloatsPerMb = (1 << 20) / 4.0;
  // The first bucket is small, so that the network starts early. Statistics and the loss never start a bucket.
  double room = std::min(options.bucket_mb, 1.0) * kFloatsPerMb;
  const std::span segments(parameters_->segments());
  size_t first = 0;
  for (size_t next = 1; next < segments.size() && segments[next].leaf != nullptr; ++next) {
    if (static_cast<double>(segments[next].begin - segments[first].begin) < room) continue;
    buckets_.push_back({segments.subspan(first, next - first)});
    first = next;
    room = options.bucket_mb * kFloatsPerMb;
  }
  buckets_.push_back({segments.subspan(first)});
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i].name = "bucket " + std::to_string(i);
  if (options.fp16 && group_->size() > 1) {
    halves_ = Tensor::empty(parameters_->values().shape(), group_->device(), DType::kFloat16);
  }
}

void Reducer::backward(autograd::BackwardPass& pass, const Tensor& seed) {
  sent_ = 0;
  kernels::Stream& stream = group_->device().backend().compute_stream();
  in_phase({"backward", "compute", &stream}, [&] {
    pass.run(seed, [&] {
      if (overlap_) send_complete_buckets(pass);
    });
    send_complete_buckets(pass);
  });
  in_phase({"waiting for sums", "compute", &stream}, [&] { finish(); });
  if (group_->rank() == 0) return;
  for (const auto& segment : parameters_->segments()) segment.accumulator->disown();
}

int64_t Reducer::sum_all() {
  int64_t bytes = 0;
  for (const Bucket& bucket : buckets_) bytes += send(bucket);
  finish();
  return bytes;
}

void Reducer::send_complete_buckets(const autograd::BackwardPass& pass) {
  const auto awaited = [&](const Parameters::Segment& segment) { return segment.leaf && pass.awaits(*segment.leaf); };
  for (; sent_ < buckets_.size(); ++sent_) {
    const auto segments = buckets_[sent_].segments;
    if (std::any_of(segments.rbegin(), segments.rend(), awaited)) return;
    for (const auto& segment : segments) segment.accumulator->prepare_to_send();
    send(buckets_[sent_]);
  }
}

int64_t Reducer::send(const Bucket& bucket) {
  kernels::Backend& backend = group_->device().backend();
  halves_.defined() ? backend.rejoin() : group_->follow_asides();  // The compute stream makes the halves.
  const int64_t begin = bucket.segments.front().begin, end = bucket.segments.back().end;
  const int64_t split = halves_.defined() ? std::min(end, halves_.numel()) : begin;
  const int64_t bytes = (split - begin) * size_of(DType::kFloat16) + (end - split) * size_of(DType::kFloat32);
  in_phase({"bucket ready", "compute", &backend.compute_stream(), bytes}, [&] {
    if (begin < split) {
      // A rank's share of a small gradient could vanish in float16, so it travels at full size.
      const Tensor halves = halves_.flat(begin, split - begin);
      const kernels::fn::Affine enlarge{static_cast<float>(group_->size()), 0};
      compute::map_into("reducer", halves, enlarge, {parameters_->sums().flat(begin, split - begin)});
      group_->start_sum(halves, bucket.name.c_str());
    }
    if (split < end) group_->start_sum(parameters_->sums().flat(split, end - split), bucket.name.c_str());
  });
  return bytes;
}

void Reducer::finish() {
  group_->finish();
  if (!halves_.defined()) return;
  const kernels::fn::Affine shrink{1 / static_cast<float>(group_->size()), 0};
  compute::map_into("reducer", parameters_->gradients(), shrink, {halves_});
}

}  // namespace lockstep
