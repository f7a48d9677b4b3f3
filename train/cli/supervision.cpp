#include "lockstep/train/cli/supervision.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "lockstep/data/text/number.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"
#include "lockstep/train/cli/imported.hpp"
#include "lockstep/train/cli/named_losses.hpp"
#include "lockstep/train/report/output_picture.hpp"

namespace lockstep {
namespace {

using importer::Port;
using enum OutputKind;

constexpr double kIgnoredLabel = -100;  // As in PyTorch.
constexpr int64_t kMostClasses = 1 << 24;

Shape labels_of(const Port& logits) { return logits.shape.slice(1, logits.shape.size()); }
bool has_classes(const Port& output) { return !output.shape.empty() && output.shape[0] > 1; }

data::ValueRange label_range(int64_t classes, std::optional<double> ignored, bool masks_ignored) {
  const int64_t last = std::min(classes, kMostClasses) - 1;
  return {0,       static_cast<double>(last),
          true,    fmt::format("but the model's classes are 0 to {}", last),
          ignored, masks_ignored};
}

std::optional<data::ValueRange> value_range(const NamedLoss& loss) {
  if (loss.targets == NamedLoss::Targets::kAny) return std::nullopt;
  if (loss.targets == NamedLoss::Targets::kFractions) {
    return {{0, 1, false, fmt::format("but the targets of {} must be from 0 to 1", loss.name)}};
  }
  return {{0, INFINITY, false, fmt::format("but the targets of {} are counts, and cannot be negative", loss.name)}};
}

std::string_view words_for(OutputKind kind, const NamedLoss& loss) {
  if (kind == kValues) return loss.targets == NamedLoss::Targets::kCounts ? "rates" : "values";
  return kind == kProbabilities ? "probabilities" : kind == kLogRates ? "log rates" : "logits";
}

}  // namespace

Supervision::Supervision(importer::Model& model, const std::vector<std::string>& losses, bool masks_nan)
    : model_(model), is_joint_(losses.empty()) {
  const int64_t outputs = std::ssize(model.outputs());
  if (is_joint_ && !model.has_loss()) fail("the archive has no loss, so give --loss, such as --loss cross-entropy");
  if (!is_joint_ && std::ssize(losses) != outputs) {
    fail("--loss needs one loss for each output, in order; it has {}, and the model has {}", losses.size(),
         counted(outputs, "output"));
  }
  if (is_joint_) take_the_archives(masks_nan);
  for (const std::string& word : losses) take_named(word, masks_nan);
}

void Supervision::take_named(const std::string& word, bool masks_nan) {
  const size_t index = outputs_.size(), colon = word.find(':');
  const Port& output = model_.outputs()[index];
  const NamedLoss& loss = named_loss(word.substr(0, colon), output.activation);
  const std::optional<double> weight = colon == std::string::npos ? 1 : data::plain_number(word.substr(colon + 1));
  if (!weight || !(*weight >= 0) || std::isinf(*weight))
    fail("--loss {}: the weight must be a number of 0 or more", word);
  if (masks_nan && loss.terms == nullptr) {
    fail("--mask-nan-targets cannot mask {}, which is no sum over single values; export a loss that does", loss.name);
  }
  if (loss.name == "cross-entropy" && !has_classes(output)) {
    fail(
        "cross-entropy needs a fixed number of classes, two or more, but {} has shape {}; for one logit, give --loss "
        "bce",
        output.name, describe_shape(output.shape));
  }
  outputs_.push_back({&loss, *weight, index});
  targets_.push_back({.masked = masks_nan});
  expect(index, loss.output == kClassLogits && has_classes(output));
}

void Supervision::expect(size_t output, bool labels) {
  const Port& port = model_.outputs()[output];
  const NamedLoss& loss = *outputs_[output].loss;
  targets_[output].port = {port.name, labels ? labels_of(port) : port.shape};
  const auto ignored = loss.terms != nullptr ? std::optional(kIgnoredLabel) : std::nullopt;
  targets_[output].range = labels ? label_range(port.shape[0], ignored, /*masks_ignored=*/true) : value_range(loss);
  outputs_[output].kind = loss.name == "dice" && !labels ? kLogits : loss.output;
}

void Supervision::adapt(size_t target, const Shape& samples, bool will_be_cropped) {
  if (is_joint_) return;
  Shape dense = model_.outputs()[target].shape;
  if (will_be_cropped && !dense.empty()) std::fill(dense.begin() + 1, dense.end(), Port::kAnySize);
  if (fitted(samples, dense)) expect(target, /*labels=*/false);
}

void Supervision::take_the_archives(bool masks_nan) {
  for (const Port& port : model_.targets()) {
    Target& target = targets_.emplace_back(Target{port, {}, masks_nan && is_floating(port.dtype)});
    if (port.classes > 0) target.range = label_range(port.classes, port.ignored_label, /*masks_ignored=*/false);
  }
  const std::string kind = model_.outputs().size() == 1 ? model_.loss_kind() : "";
  for (const Port& port : model_.outputs()) {
    Output output{kind.empty() ? nullptr : &named_loss(kind, port.activation)};
    for (size_t turn = 0; turn < targets_.size() && !output.target; ++turn) {
      const size_t index = (outputs_.size() + turn) % targets_.size();
      const Port& target = targets_[index].port;
      const bool has_labels = has_classes(port) && !is_floating(target.dtype) && fitted(target.shape, labels_of(port));
      if (std::ranges::count(outputs_, std::optional(index), &Output::target) > 0) continue;
      if (!has_labels && !fitted(target.shape, port.shape)) continue;
      output.target = index;
      output.kind = has_labels               ? kClassLogits
                    : output.loss != nullptr ? output.loss->output
                                             : kind_after(port.activation);
      if (kind == "dice" && !has_labels) output.kind = kLogits;
    }
    outputs_.push_back(output);
  }
  if (masks_nan && !kind.empty()) {
    fail("the archive's loss does not pass over NaN; with --mask-nan-targets, give --loss {} too", kind);
  }
}

std::string Supervision::describe() const {
  if (is_joint_) return "the archive's";
  std::vector<std::string> each;
  for (const Output& output : outputs_) {
    const std::string factor = output.weight == 1 ? "" : fmt::format("{} x ", output.weight);
    each.push_back(fmt::format("{}{} of {}", factor, output.loss->name, words_for(output.kind, *output.loss)));
  }
  return list_some(each, each.size());
}

std::vector<std::string> Supervision::doubts() const {
  std::vector<std::string> lines;
  for (size_t i = 0; i < outputs_.size() && !is_joint_; ++i) {
    const Port& port = model_.outputs()[i];
    if (kind_after(port.activation) != kProbabilities || words_for(outputs_[i].kind, *outputs_[i].loss) != "logits")
      continue;
    lines.push_back(fmt::format("{} takes logits, but {} has been through a {} already; export the model without that",
                                outputs_[i].loss->name, port.name, port.activation));
  }
  return lines;
}

std::vector<TaskHead> Supervision::heads() const {
  std::vector<TaskHead> all(outputs_.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const auto& [loss, weight, target, kind] = outputs_[i];
    if (!is_joint_) all[i] = {.loss = loss->mean, .terms = loss->terms, .weight = weight};
    if (is_joint_ && target) all[i].target = targets_[*target].port.name;
  }
  return all;
}

JointLoss Supervision::joint_loss() const {
  if (!is_joint_) return {};
  return [&model = model_](const Tensors& outputs, const Tensors& targets) {
    return model.loss(outputs, model.targets().empty() ? Tensors() : targets);  // Data always has one, if only empty.
  };
}

Objective Supervision::objective() const { return is_joint_ ? Objective(joint_loss(), {}) : Objective(heads()); }

std::vector<std::vector<std::string>> Supervision::share_out(const std::vector<std::string>& metrics) const {
  std::vector<std::vector<std::string>> shares(outputs_.size());
  for (size_t i = 0; i < outputs_.size() && metrics.empty(); ++i) {
    const auto& [loss, weight, target, kind] = outputs_[i];
    if (!target || kind == kUnknown) continue;
    const char* like = kind == kClassLogits ? "cross-entropy" : kind == kProbabilities ? "bce" : "poisson";
    shares[i] = (loss != nullptr ? *loss : named_loss(like, "")).metrics;
    if (kind == kClassLogits && model_.outputs()[i].shape.size() > 2) shares[i] = {"dice", "iou", "accuracy"};
  }
  for (const std::string& metric : metrics) {
    if (metric == "none") continue;
    const auto suits = [&](const Output& output) {
      const Suitability own = suitability(metric, output.kind);
      return output.target ? own : Suitability::kNone;
    };
    const Suitability best = suits(std::ranges::max(outputs_, {}, suits));
    if (best == Suitability::kNone) {
      fail("--metrics {} suits none of the model's outputs; it needs a target of an output's own shape{}", metric,
           suitability(metric, kClassLogits) == Suitability::kNone ? ", and no classes" : ", or labels of its axis 1");
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (suits(outputs_[i]) == best && std::ranges::count(shares[i], metric) == 0) shares[i].push_back(metric);
    }
  }
  return shares;
}

int64_t Supervision::classes() const {
  const Shape& shape = model_.outputs()[0].shape;
  if (outputs_[0].kind == kClassLogits) return shape[0];
  return is_yes_or_no(outputs_[0].kind) && std::ranges::count(shape, 1) == shape.size() ? 2 : 0;
}

void Supervision::complete(Task& task, const std::vector<std::string>& metrics,
                           const std::vector<std::string>& class_names) {
  task.heads = heads();
  task.joint_loss = joint_loss();
  const auto shares = share_out(metrics);
  for (size_t i = 0; i < shares.size(); ++i) {
    if (shares[i].empty()) continue;
    task.heads[i].metric =
        metrics_.emplace_back(metrics_by_name(shares[i], outputs_[i].kind, model_.outputs()[i].shape)).get();
  }
  const auto& [loss, weight, target, kind] = outputs_[0];
  if (!target) return;
  const Shape& shape = model_.outputs()[0].shape;
  picture_ = report::output_picture(kind, shape, class_names);
  task.picture = &picture_;
  if (shape.size() > 1) return;
  if (kind == kClassLogits && targets_[*target].port.shape.product() == 1) task.hits = class_hits;
  if (is_yes_or_no(kind)) task.hits = yes_or_no_hits(kind == kLogits ? 0 : 0.5);
}

}  // namespace lockstep
