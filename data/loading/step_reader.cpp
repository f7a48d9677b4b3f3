#include "lockstep/data/loading/step_reader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "lockstep/data/cache/samples.hpp"
#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/memory_advice.hpp"

namespace lockstep::data {
namespace {

constexpr int64_t kWordBytes = 4;
constexpr uint64_t kLongestRun = 256;
constexpr double kNonFinite = -1;  // In place of a weight.

int64_t aligned(int64_t bytes) { return kernels::round_up(bytes, kernels::kAlignment); }

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

void move_row(const Tensor& samples, int64_t to, int64_t from) {
  const int64_t bytes = samples.bytes() / samples.size(0);
  if (to != from) std::memcpy(samples.data<std::byte>() + to * bytes, samples.data<std::byte>() + from * bytes, bytes);
}

/// Tells a batch its part of the global batch, whose targets have the weights `totals`, and all together `total`.
void write_shares(const Batch& batch, double total, std::span<const double> totals) {
  const double share = total > 0 ? batch.weight / total : 0;
  *batch.context.share.data() = static_cast<float>(share);
  for (size_t target = 0; target < totals.size(); ++target) {
    const TargetWeight& own = batch.target_weights[target];
    *own.relative_share().data() = own.sum > 0 ? static_cast<float>(own.sum / totals[target] / share) : 0;
  }
}

}  // namespace

StepReader::StepReader(Dataset& dataset, const PlanOptions& options, std::unique_ptr<Transport> transport)
    : dataset_(dataset),
      fields_(std::make_shared<Fields>(dataset.fields())),
      plan_(dataset.size(), options, blocks_of(dataset)),
      transport_(std::move(transport)),
      read_ahead_(dataset, plan_, transport_->rank(), transport_->size()) {
  fields_->validate();
  const auto parts =
      plan_.split(std::min(options.global_batch, dataset.size()), transport_->rank(), transport_->size());
  most_rows_ = parts[0].size();
  random_at_ = aligned((1 + (2 + most_rows_) * std::ssize(fields_->targets)) * kWordBytes);
  structure_at_ = random_at_ + aligned(random_word_count(most_rows_) * kWordBytes);
  for (const Field& field : fields_->all()) {
    fields_at_.emplace_back(field, structure_at_);
    structure_at_ += aligned(most_rows_ * field.bytes());
  }
  pass_bytes_ = structure_at_ + aligned(dataset.most_structure(most_rows_) * kWordBytes);
  block_bytes_ = pass_bytes_ * std::ssize(parts);
}

int64_t StepReader::longest_run() const {
  constexpr int64_t kMostBytes = 16 << 20, kMostWeights = 1 << 16;
  // Ranks that stream an array through their node's cache must stay close together.
  const bool streams =
      !std::ranges::all_of(dataset_.origins(), [](const Origin& each) { return each.samples->is_kept(); });
  if (transport_->size() == 1 || streams) return 1;
  return std::clamp<int64_t>(std::min(kMostBytes / block_bytes_, kMostWeights / plan_.options().global_batch), 1,
                             kLongestRun);
}

StepReader::Run StepReader::read(int64_t first_step, std::span<const Tensor> blocks, SaveOrStop wishes,
                                 int64_t wanted_length) {
  constexpr std::string_view kWhat = "the agreement on the next batch";
  // Each rank fills in its own places, so a sum gathers the weights. A step's last number counts the ranks that failed.
  // Before those come the votes: for each wish, and for each power of two as the length of a later run.
  enum Vote { kSave, kStop, kLengths, kVotes = kLengths + std::bit_width(kLongestRun) };
  const size_t count = blocks.size(),
               width = std::min(plan_.options().global_batch, dataset_.size()) * fields_->targets.size() + 1;
  std::vector<double> sums = {wishes.save ? 1. : 0., wishes.stop ? 1. : 0.};
  sums.resize(kVotes + count * width);
  sums[kLengths + std::bit_width(std::clamp<uint64_t>(wanted_length, 1, longest_run())) - 1] = 1;
  const auto weights_of = [&](size_t turn) { return std::span(sums).subspan(kVotes + turn * width, width); };
  std::vector<std::vector<int64_t>> samples;
  Run run;
  try {
    for (const Tensor& block : blocks) {
      const int64_t step = first_step + std::ssize(run.steps);
      samples.push_back(plan_.global_batch(step));
      run.steps.push_back(read_step(step, block, samples.back(), weights_of(run.steps.size())));
    }
  } catch (const std::exception& error) {
    run.failure =
        (transport_->size() > 1 ? fmt::format("rank {}: ", transport_->rank()) : "") + kernels::message_of(error);
    weights_of(run.steps.size()).back() = 1;
  }
  transport_->sum(std::span(sums), kWhat);

  size_t sound = 0;
  for (; sound < count && weights_of(sound).back() == 0; ++sound)
    weigh(run.steps[sound], samples[sound], weights_of(sound));
  if (sound < count) {
    const auto messages = transport_->gather(run.steps.size() == sound ? run.failure : "", kWhat);
    run.failure = *std::ranges::find_if_not(messages, &std::string::empty);
  }
  run.steps.resize(sound);
  if (sound > 0) run.steps[0].wishes = {.save = sums[kSave] > 0, .stop = sums[kStop] > 0};
  for (size_t vote = kLengths; sums[vote] == 0; ++vote) run.later_length *= 2;
  return run;
}

Step StepReader::read_step(int64_t step, const Tensor& block, std::span<const int64_t> samples,
                           std::span<double> weights) {
  Step result;
  read_ahead_.reach(step);
  for (const Places places : plan_.split(std::ssize(samples), transport_->rank(), transport_->size())) {
    const Tensor pass = block.flat(std::ssize(result.passes) * pass_bytes_ / kWordBytes, pass_bytes_ / kWordBytes);
    result.passes.push_back(read_pass(step, pass, places, samples, weights));
  }
  return result;
}

void StepReader::weigh(Step& result, std::span<const int64_t> samples, std::span<const double> weights) const {
  const size_t targets = fields_->targets.size();
  std::vector<double> totals(targets);
  for (size_t place = 0; place < samples.size(); ++place) {
    const auto own = weights.subspan(place * targets, targets);
    if (own[0] == kNonFinite) {
      result.non_finite.push_back(samples[place]);
    } else {
      ++result.samples;
      std::ranges::transform(totals, own, totals.begin(), std::plus());
    }
  }
  result.weight = mean_of(totals);
  if (result.weight == 0 && !plan_.options().keep_weightless) result.passes.clear();
  for (Batch& batch : result.passes) {
    write_shares(batch, result.weight, totals);
    batch.context.ends_step = &batch == &result.passes.back();
  }
  result.full = result.samples == plan_.options().global_batch;
}

Rows StepReader::rows_in(const Tensor& pass, int64_t count) const {
  Rows rows;
  for (const auto& [field, at] : fields_at_) {
    const Shape shape = Shape{count}.joined(field.shape);
    rows.tensors.push_back(pass.view_as(field.dtype, shape, dense_strides(shape, order_of(field)), at));
  }
  return rows;
}

Batch StepReader::read_pass(int64_t step, const Tensor& pass, Places places, std::span<const int64_t> samples,
                            std::span<double> weights) {
  const Rows all = rows_in(pass, places.size());
  all.read(dataset_, *fields_,
           {samples.subspan(places.begin, places.size()), plan_.options().seed, step, places.begin});

  std::vector<int64_t> kept;
  std::vector<double> sums(fields_->targets.size());
  for (int64_t row = 0; row < places.size(); ++row) {
    const int64_t place = places.begin + row;
    const std::span own = weights.subspan(place * sums.size(), sums.size());
    if (!all.weigh(dataset_, *fields_, row, own)) {
      own[0] = kNonFinite;
      continue;
    }
    for (size_t target = 0; target < sums.size(); ++target) {
      if (!(own[target] >= 0)) fail("{} has weight {}", dataset_.describe(samples[place]), own[target]);
      sums[target] += own[target];
    }
    for (const Tensor& field : all.tensors) move_row(field, std::ssize(kept), row);
    kept.push_back(place);
  }

  const Tensor random = pass.view_as(DType::kInt32, {random_word_count(std::ssize(kept))}, {1}, random_at_);
  write_random_words(random.data<int32_t>(), plan_.options().seed, step, kept);
  Batch batch{.context = {.random = random, .share = pass.view({}, {})}, .weight = mean_of(sums)};
  batch.set_fields(fields_, rows_in(pass, std::ssize(kept)).tensors);
  for (size_t target = 0; target < sums.size(); ++target) {
    const TargetWeight weight{sums[target], pass.flat(1 + target * (2 + most_rows_), 2 + std::ssize(kept))};
    *weight.sum_on_device().data() = static_cast<float>(weight.sum);
    std::ranges::transform(kept, weight.of_samples().data(),
                           [&](int64_t place) { return weights[place * sums.size() + target]; });
    batch.target_weights.push_back(weight);
  }
  batch.structure = read_structure(pass, batch.input);
  return batch;
}

std::vector<Tensor> StepReader::read_structure(const Tensor& pass, const Tensor& inputs) {
  std::vector<Tensor> views;
  int64_t at = structure_at_;
  for (const Tensor& part : dataset_.structure(inputs)) {
    at = kernels::round_up(at, size_of(part.dtype()));
    if (at + part.bytes() > pass_bytes_) fail("a data set's structure is larger than its most_structure");
    const Dims strides = dense_strides(part.shape(), Dims::iota(part.dim()));
    views.emplace_back(pass.view_as(part.dtype(), part.shape(), strides, at)).copy_from(part);
    at += part.bytes();
  }
  return views;
}

}  // namespace lockstep::data
