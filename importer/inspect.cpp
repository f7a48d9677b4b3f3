#include <nlohmann/json.hpp>

#include "lockstep/importer/load.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::importer {
namespace {

using Json = nlohmann::ordered_json;

void add_ports(const char* heading, const std::vector<Port>& ports, Json& json, std::string& text) {
  json[heading] = Json::array();
  if (!ports.empty()) text += fmt::format("{}:\n", heading);
  for (const Port& port : ports) {
    json[heading].push_back({{"name", port.name},
                             {"shape", std::vector(port.shape.begin(), port.shape.end())},
                             {"dtype", name_of(port.dtype)}});
    std::string shape = "batch";
    for (const int64_t size : port.shape) shape += size == Port::kAnySize ? ", any" : fmt::format(", {}", size);
    text += fmt::format("  {}: {} ({})\n", port.name, name_of(port.dtype), shape);
  }
}

void add_parameters(const std::vector<Program::State>& state, Json& json, std::string& text) {
  std::set<const float*> seen;  // A tied tensor has several names.
  int64_t trained = 0, frozen = 0;
  for (const Program::State& each : state) {
    if (each.is_parameter && seen.insert(each.tensor.data()).second)
      (each.tensor.requires_grad() ? trained : frozen) += each.tensor.numel();
  }
  json["parameters"] = {{"tensors", seen.size()}, {"trained", trained}, {"frozen", frozen}};
  text += fmt::format("parameters: {} trained and {} frozen, in {}\n", trained, frozen,
                      counted(std::ssize(seen), "tensor"));
}

void add_lines(const char* heading, const std::vector<std::string>& lines, Json& json, std::string& text) {
  json[heading] = lines;
  if (!lines.empty()) text += fmt::format("{}:\n", heading);
  for (const std::string& line : lines) text += fmt::format("  - {}\n", line);
}

}  // namespace

Inspection inspect(const std::filesystem::path& archive) {
  Loaded loaded = load(archive, {});
  if (loaded.mixes_samples && loaded.problems.empty()) {
    for (const std::string& line : load(archive, {.ranks = 2}).problems.lines()) loaded.warnings.push_back(line);
  }
  Json json;
  std::string text;
  add_ports("inputs", loaded.inputs, json, text);
  add_ports("outputs", loaded.outputs, json, text);
  add_ports("targets", loaded.targets, json, text);
  add_parameters(loaded.state, json, text);
  add_lines("warnings", loaded.warnings, json, text);
  add_lines("problems", loaded.problems.lines(), json, text);
  const bool trains = loaded.problems.empty();
  json["has_loss"] = loaded.loss.has_value();
  json["trains"] = trains;
  text += !trains                ? "It cannot be trained."
          : loaded.mixes_samples ? "It can be trained on one rank."
                                 : "It can be trained.";
  return {text, json.dump(2, ' ', false, Json::error_handler_t::replace), trains};
}

}  // namespace lockstep::importer
