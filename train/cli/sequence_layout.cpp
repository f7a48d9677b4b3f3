#include "lockstep/train/cli/sequence_layout.hpp"

#include <algorithm>

#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/imported.hpp"

namespace lockstep {
namespace {

using data::genome::WindowShape;
using importer::Port;

void take_input(const std::vector<Port>& inputs, WindowShape& shape) {
  const Shape input = inputs.size() == 1 ? inputs[0].shape : Shape();
  if (input.size() != 2 || (input[0] != 4 && input[1] != 4)) {
    fail("a sequence model takes one-hot bases, (4, length) or (length, 4), but this one takes {}",
         describe_ports(inputs));
  }
  shape.bases_first = input[0] != 4;
  shape.bases = input[shape.bases_first ? 0 : 1];
  if (shape.bases == Port::kAnySize) fail("the windows' length follows from the model, so export it with a fixed one");
}

void take_bin_size(std::optional<int64_t> given, WindowShape& shape, data::Cache& cache) {
  const std::string sizes =
      fmt::format("the model takes {} bases and gives {}", shape.bases, counted(shape.bins, "bin"));
  if (!given && shape.bins * 8 < shape.bases) fail("{}, so give --bin-size, the bases in a bin", sizes);
  if (!given && shape.bins < shape.bases && shape.bases % shape.bins == 0) {
    cache.warn(fmt::format("{}, which are taken as its middle bases; if it pools, give --bin-size {}", sizes,
                           shape.bases / shape.bins));
  }
  shape.bin_size = given.value_or(1);
  if (shape.bin_size > shape.bases / shape.bins) fail("{}, so --bin-size cannot be {}", sizes, shape.bin_size);
}

}  // namespace

SequenceLayout::SequenceLayout(const importer::Model& model, int64_t tracks, std::optional<int64_t> bin_size,
                               data::Cache& cache) {
  take_input(model.inputs(), shape);
  const std::vector<Port>& outputs = model.outputs();
  const auto size = [](const Port& port) { return port.shape.product(); };
  tracks_output = std::ranges::max_element(outputs, {}, size) - outputs.begin();
  shape.tracks = tracks;
  shape.bins = size(outputs[tracks_output]) / tracks;
  if (outputs.size() == 2) shape.counts = size(outputs[1 - tracks_output]);
  const bool counts_fit =
      shape.counts == 0 ||
      (shape.bins > 1 && (shape.counts == 1 || shape.counts == tracks || 2 * shape.counts == tracks));
  if (outputs.size() > 2 || shape.bins < 1 || !has_bins_first(outputs[tracks_output].shape) || !counts_fit) {
    fail(
        "for {0}, a model gives ({1}, bins) or (bins, {1}), and perhaps counts: one, or one for each track or pair; "
        "but this one gives {2}",
        counted(tracks, "track"), tracks, describe_ports(outputs));
  }
  if (shape.counts > 0) kind = OutputKind::kProfileLogits;
  take_bin_size(bin_size, shape, cache);
}

std::optional<bool> SequenceLayout::has_bins_first(const Shape& sample) const {
  const bool is_reversed = sample == Shape{shape.bins, shape.tracks};
  if (!fitted(sample, {shape.tracks, shape.bins})) return is_reversed ? std::optional(true) : std::nullopt;
  return is_reversed && shape.bases_first;  // With as many tracks as bins, the output is laid out as the input is.
}

data::Field SequenceLayout::field_for(const Port& target) const {
  const std::optional<bool> bins_first = has_bins_first(target.shape);
  if (!bins_first && (shape.counts == 0 || target.shape.product() != shape.counts)) {
    fail("the loss's target {} has shape {}, but the tracks have ({}, {})", target.name, describe_shape(target.shape),
         shape.tracks, shape.bins);
  }
  return {.shape = target.shape, .channels_last = bins_first.value_or(false), .name = target.name};
}

std::string SequenceLayout::describe() const {
  return fmt::format("windows of {} bases give {} over the middle {}, in {} of {}{}", shape.bases,
                     counted(shape.tracks, "track"), shape.span(), counted(shape.bins, "bin"), shape.bin_size,
                     shape.counts > 0 ? ", as a profile and " + counted(shape.counts, "log count") : "");
}

Tensor SequenceLayout::as_tracks(const Tensor& x) const {
  const bool bins_first = has_bins_first(x.shape().slice(1, x.dim())).value_or(false);
  return reshape(cast(bins_first ? transpose(x, 1, 2) : x, DType::kFloat32), {x.size(0), shape.tracks, shape.bins});
}

Tensor SequenceLayout::as_profiles(const Tensor& x) const {
  const int64_t profiles = std::max<int64_t>(shape.counts, 1);
  return reshape(as_tracks(x), {x.size(0), profiles, shape.tracks * shape.bins / profiles});
}

Tensor SequenceLayout::predicted(const Tensors& outputs) const {
  Tensor values = as_tracks(outputs[tracks_output]);
  if (kind == OutputKind::kLogRates) return exp(values);
  if (kind == OutputKind::kLogits) return sigmoid(values);
  if (kind == OutputKind::kClassLogits) return softmax(values, 1);
  if (kind != OutputKind::kProfileLogits) return values;
  Tensor shares = softmax(as_profiles(outputs[tracks_output]), 2);
  if (shape.counts > 0) {
    const Tensor log_totals =
        reshape(cast(outputs[1 - tracks_output], DType::kFloat32), {values.size(0), shape.counts, 1});
    shares = shares * expm1(relu(log_totals));
  }
  return reshape(shares, values.shape());
}

const Tensor& SequenceLayout::observed(const ScoredBatch& batch) const {
  return *std::ranges::max_element(batch.targets, {}, &Tensor::numel);
}

TrackValues SequenceLayout::track_values(const ScoredBatch& batch) const {
  TrackValues values{predicted(batch.outputs), as_tracks(observed(batch))};
  if (kind == OutputKind::kProfileLogits && shape.counts == 0)
    values.predicted = values.predicted * sum(values.observed, {1, 2}, /*keep_dims=*/true);
  return values;
}

ProfileValues SequenceLayout::profile_values(const ScoredBatch& batch) const {
  return {as_profiles(batch.outputs[tracks_output]), as_profiles(observed(batch)), batch.outputs[1 - tracks_output]};
}

}  // namespace lockstep
