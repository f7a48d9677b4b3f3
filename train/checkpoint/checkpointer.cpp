#include "lockstep/train/checkpoint/checkpointer.hpp"

#include <nlohmann/json.hpp>

#include <sstream>

#include "lockstep/kernels/math.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {

// These names, and those of the tensors, are the format. Checkpoints that users keep depend on them.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LossMeter::Sums, total, weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress::Work, samples, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, steps, epochs, epoch_open, epoch_loss, epoch, run, empty_steps, validation,
                                   left_out_of_training, left_out_of_validation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunIdentity, facts, sketches)

namespace {

namespace fs = std::filesystem;
using nlohmann::json;

json read_notes(const Checkpoint& checkpoint) {
  return json::parse(checkpoint.notes, [](int /*depth*/, json::parse_event_t event, json& value) {
    if (event == json::parse_event_t::value && value.is_null()) value = kernels::kNaN;  // As it was before writing.
    return true;
  });
}

void insert(StateDict& all, const std::string& prefix, const StateDict& part) {
  for (const auto& [name, tensor] : part) all[prefix + name] = tensor;
}

StateDict extract(StateDict& all, const std::string& prefix) {
  StateDict part;
  for (auto each = all.lower_bound(prefix); each != all.end() && each->first.starts_with(prefix);
       each = all.erase(each)) {
    part[each->first.substr(prefix.size())] = each->second;
  }
  return part;
}

/// Cuts the optimizer's flat buffers up by parameter, so that the file does not depend on how they lie in memory.
StateDict optimizer_tensors(const RunState& state) {
  const Tensor& values = state.model.parameters()->values();
  StateDict tensors;
  for (const auto& [kind, buffer] : state.optimizer.state_dict()) {
    if (buffer.shape() != values.shape()) {
      tensors[kind] = buffer;
      continue;
    }
    for (const auto& [name, weights] : state.model.state_dict()) {
      if (!weights.requires_grad()) continue;
      tensors[fmt::format("{}.{}", kind, name)] =
          buffer.view(weights.shape(), weights.strides(), weights.data() - values.data());
    }
  }
  return tensors;
}

void load(const RunState& state, StateDict saved, const std::string& origin) {
  load_state(state.model.state_dict(), extract(saved, "model."), "the model in " + origin);
  StateDict optimizer = optimizer_tensors(state), saved_optimizer = extract(saved, "optimizer.");
  // The precision may have changed, and the moving average may have been turned on or off.
  const auto drop_unless_in_both = [&](const std::string& key, const std::string& prefix) {
    if (optimizer.contains(key) == saved_optimizer.contains(key)) return;
    for (StateDict* each : {&optimizer, &saved_optimizer}) extract(*each, prefix);
  };
  if (optimizer.contains("average_statistics")) state.model.parameters()->start_average();
  drop_unless_in_both("loss_scale", "loss_scale");
  drop_unless_in_both("average_statistics", "average");
  load_state(optimizer, saved_optimizer, "the optimizer in " + origin);
  state.best = extract(saved, "best.");
  load_state(state.others, saved, origin);
}

/// The lines of one config.toml that another lacks.
std::vector<std::string> new_settings(const std::string& now, const std::string& then) {
  std::vector<std::string> found;
  std::istringstream lines(now);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#') && then.find("\n" + line + "\n") == std::string::npos) found.push_back(line);
  }
  return found;
}

}  // namespace

Checkpointer::Checkpointer(const Task& task, const TrainOptions& options, Group& group, RunFolder* folder)
    : options_(options), group_(group), folder_(folder), files_(options.out) {
  if (options.out.empty()) return;
  group.on_first_rank([&] {
    identity_ = RunIdentity::of(task, options);
    return "";
  });
}

void Checkpointer::restore(const RunState& state, Console& console) {
  std::optional<CheckpointFolder::Found> found;
  const std::string file = group_.on_first_rank([&]() -> std::string {
    if (found = files_.latest(); !found) {
      RunFolder::require_unfinished(options_.out);
      return "";
    }
    for (const auto& [name, reason] : found->damaged)
      console.line(fmt::format("cannot use {}: {}", name.string(), reason));
    const std::string differences = identity_.differences(read_notes(parse_checkpoint(found->bytes)).at("identity"));
    if (!differences.empty()) {
      fail("{} is from another run; to start a new one, choose another `out`{}", found->file.string(), differences);
    }
    return found->file;
  });
  if (file.empty()) {
    if (folder_ != nullptr) folder_->begin("");
    return console.line(fmt::format("{} has no checkpoint, so the run starts", options_.out));
  }

  Checkpoint checkpoint = parse_checkpoint(group_.on_first_rank([&] { return std::move(found->bytes); }));
  const json notes = read_notes(checkpoint);
  load(state, std::move(checkpoint.tensors), file);
  state.progress = notes.at("progress");
  state.progress.epoch_hits = notes.value("hits", LossMeter::Sums());
  if (folder_ == nullptr) return;
  CheckpointFolder::set_aside(*found);
  folder_->begin(notes.at("metrics"));
  if (!state.best.empty()) folder_->save_best(state.best);
  const auto changes = new_settings(options_.config, notes.at("config"));
  console.line(fmt::format("resuming after step {}, from {}{}", state.progress.steps, file,
                           changes.empty() ? "" : "; now with " + list_some(changes)));
}

void Checkpointer::save(const RunState& state) {
  if (folder_ == nullptr) return;
  folder_->require_held();
  const json notes = {{"global_batch", options_.global_batch(1)},
                      {"progress", state.progress},
                      {"hits", state.progress.epoch_hits},
                      {"identity", identity_},
                      {"metrics", folder_->metrics()},
                      {"config", options_.config}};
  Checkpoint checkpoint{notes.dump(-1, ' ', false, json::error_handler_t::replace), state.others};
  insert(checkpoint.tensors, "model.", state.model.state_dict());
  insert(checkpoint.tensors, "optimizer.", optimizer_tensors(state));
  insert(checkpoint.tensors, "best.", state.best);
  files_.save(state.progress.steps, checkpoint);
}

bool Checkpointer::is_due() {
  files_.check();
  const auto now = std::chrono::steady_clock::now();
  if (folder_ == nullptr || options_.checkpoint_every || now - last_due_ < options_.checkpoint_interval) return false;
  last_due_ = now;
  return true;
}

void Checkpointer::finish() {
  group_.on_first_rank([this] {
    files_.finish();
    return "";
  });
}

void keep_global_batch(TrainOptions& options, Group& group) {
  if (!options.resume || options.global_batch_size) return;
  const std::string saved = group.on_first_rank([&]() -> std::string {
    std::vector<fs::path> runs = {options.out};
    std::error_code ignored;
    for (const fs::path& each : fs::directory_iterator(options.out, ignored)) {
      if (each.filename().string().starts_with("fold")) runs.push_back(each);
    }
    for (const fs::path& run : runs) {
      if (const auto found = CheckpointFolder(run).latest()) {
        return read_notes(parse_checkpoint(found->bytes)).at("global_batch").dump();
      }
    }
    return "";
  });
  if (!saved.empty()) options.global_batch_size = std::stoll(saved);
}

}  // namespace lockstep
