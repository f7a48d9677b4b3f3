#include "lockstep/train/checkpoint/run_identity.hpp"

#include <cmath>
#include <numeric>

#include "lockstep/data/datasets/rows.hpp"
#include "lockstep/data/loading/read_ahead.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {
namespace {

const std::string kFlag = "--";

using Sketch = std::array<double, 2>;

/// Adds values to a sketch, drawing a sign for each.
void add_to(Sketch& sketch, const Tensor& samples, Generator& signs) {
  const double shift = is_floating(samples.dtype()) ? 0 : 1;  // So that labels of zero count.
  double squares = sketch[0] * sketch[0];
  for (const double stored : samples.flat().to_vector()) {
    const double value = stored + shift, sign = signs.bits() % 2 == 0 ? 1 : -1;
    if (!std::isfinite(value)) continue;
    squares += value * value;
    sketch[1] += sign * value;
  }
  sketch[0] = std::sqrt(squares);
}

/// Sketches each field over some runs of neighbouring samples, which are spread evenly through the data set.
void sketch_fields(data::Dataset& samples, int64_t runs, int64_t length, const std::string& role,
                   RunIdentity& identity) {
  const data::Fields fields = samples.fields();
  const data::Rows rows = data::Rows::empty(fields, length, Device::cpu());
  std::vector<Generator> signs(rows.tensors.size(), Generator(0));
  std::vector<int64_t> indices(length);
  for (int64_t run = 0; run < runs; ++run) {
    std::iota(indices.begin(), indices.end(),
              (samples.size() - length + (runs > 1 ? 1 : 0)) * (2 * run + 1) / (2 * runs));
    rows.read(samples, fields, {indices});
    for (size_t i = 0; i < rows.tensors.size(); ++i) {
      const bool is_input = i < fields.inputs.size();
      const size_t index = is_input ? i : i - fields.inputs.size();
      const std::string number = index > 0 ? fmt::format(" of field {}", index) : "";
      add_to(identity.sketches[fmt::format("{} {}{}", role, is_input ? "inputs" : "targets", number)], rows.tensors[i],
             signs[i]);
    }
  }
}

void describe(data::Dataset& samples, const std::string& role, RunIdentity& identity) {
  constexpr int64_t kNeighbours = 16, kMostBytes = 32 << 20, kSpread = 32;
  const data::Fields fields = samples.fields();
  identity.facts[role + " data"] =
      fmt::format("{} of shape {} with targets of shape {}", counted(samples.size(), "sample"),
                  data::Fields::describe(fields.inputs), data::Fields::describe(fields.targets));
  // The first checkpoints have only this sketch, of the middle.
  sketch_fields(samples, 1, std::min({samples.size(), kNeighbours, 1 + kMostBytes / (1 + fields.inputs[0].bytes())}),
                role, identity);
  sketch_fields(samples, std::min(samples.size(), kSpread), 1, "samples of " + role, identity);
}

/// Checkpoints name a setting by its flag, and messages name it as an option.
std::string as_option(std::string fact) {
  if (!fact.starts_with(kFlag)) return fact;
  std::ranges::replace(fact, '-', '_');
  return fmt::format("`{}`", fact.substr(kFlag.size()));
}

/// Another window, or other chunks, would give another order.
std::string describe_window(const Task& task, const TrainOptions& options) {
  const data::Blocks blocks = data::blocks_of(task.train);
  const auto window = data::Plan(task.train.size(), options.training_plan(1), blocks).window();
  return window ? fmt::format("{}, over {} of the file", *window, counted(blocks.count, "block")) : "all samples";
}

}  // namespace

RunIdentity RunIdentity::of(const Task& task, const TrainOptions& options) {
  constexpr std::array kOptimizers = {"sgd", "adam", "adamw"};
  RunIdentity identity;
  identity.facts = {{kFlag + "global-batch-size", std::to_string(options.global_batch(1))},
                    {kFlag + "seed", std::to_string(options.seed)},
                    {kFlag + "no-shuffle", options.shuffle ? "off" : "on"},
                    {kFlag + "shuffle-window", describe_window(task, options)},
                    {kFlag + "drop-last", options.drop_last ? "on" : "off"},
                    {kFlag + "optimizer", kOptimizers[static_cast<int>(options.step.optimizer)]},
                    {kFlag + "freeze", list_some(options.step.freeze, options.step.freeze.size())},
                    {kFlag + "monitor", options.monitor.empty() ? "the loss" : options.monitor},
                    {"the validation data", "none"}};
  identity.facts.insert(options.identity.begin(), options.identity.end());
  describe(task.train, "the training", identity);
  if (task.validation != nullptr) describe(*task.validation, "the validation", identity);
  return identity;
}

std::string RunIdentity::differences(const RunIdentity& saved) const {
  constexpr double kRounding = 1e-3;
  std::string lines;
  std::map<std::string, std::string> saved_facts = saved.facts;
  saved_facts.insert({{kFlag + "freeze", "none"}, {kFlag + "monitor", "the loss"}});  // If it is older than they are.
  for (const auto& [name, then] : saved_facts) {
    const auto now = facts.find(name);
    if (now != facts.end() && now->second != then)
      lines += fmt::format("\n  {} was {}, and is {}", as_option(name), then, now->second);
  }
  if (!lines.empty()) return lines;
  for (const auto& [name, then] : saved.sketches) {
    const auto now = sketches.find(name);
    if (now != sketches.end() && std::hypot(now->second[0] - then[0], now->second[1] - then[1]) > kRounding * then[0]) {
      lines += fmt::format("\n  the data has changed: {} have other values", name);
    }
  }
  return lines;
}

}  // namespace lockstep
