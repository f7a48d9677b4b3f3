#include "lockstep/train/loop/start.hpp"

#include <cmath>

#include "lockstep/kernels/text.hpp"
#include "lockstep/train/checkpoint/checkpointer.hpp"
#include "lockstep/train/output/log.hpp"

namespace lockstep {

TrainOptions settled(TrainOptions options, const Task& task, Group& group) {
  if (options.resume && options.out.empty()) fail("a run can only be resumed from a folder");
  if (options.new_head && options.init.empty()) fail("`new_head` needs `init`, the weights to start from");
  if (options.eval_every.value_or(1) < 1) fail("`eval_every` must be 1 or more");
  if (options.pause_divisor < 1) fail("`pause_divisor` must be 1 or more");
  const Objective objective = task.objective();
  for (const data::Dataset* samples : {&task.train, task.validation, task.test}) {
    for (size_t head = 0; samples != nullptr && head < objective.heads().size(); ++head)
      objective.target_of(head, samples->fields());
  }
  keep_global_batch(options, group);
  options.global_batch_size = options.global_batch(group.size());
  options.metadata.insert({"lockstep.model", task.model.title()});
  return options;
}

std::string load_first_weights(const nn::Module& model, const TrainOptions& options) {
  if (options.init.empty()) return "";
  if (!options.new_head) {
    load_state(model.state_dict(), load_safetensors(options.init), options.init);
    return "";
  }
  const auto fresh = load_state_that_fits(model.state_dict(), load_safetensors(options.init), options.init);
  if (fresh.empty())
    return fmt::format("every tensor of {} has the model's shape, so none starts afresh", options.init);
  return fmt::format("these have other shapes in {}, and start afresh: {}", options.init,
                     list_some(fresh, fresh.size()));
}

Summary summary_at_start(const Task& task, const TrainOptions& options, const Group& group) {
  return {.ranks = group.size(),
          .device = group.device().is_cuda() ? "cuda" : "cpu",
          .model = task.model.title(),
          .parameters = task.model.parameters()->count(),
          .global_batch = options.global_batch(group.size()),
          .train_samples = task.train.size(),
          .val_samples = task.validation != nullptr ? task.validation->size() : 0,
          .test_samples = task.test != nullptr ? task.test->size() : 0};
}

std::vector<std::string> outline(const Trainer& trainer, const Summary& start, bool uses_graph) {
  const Task& task = trainer.task();
  const StepperOptions& step = trainer.options().step;
  const int64_t fixed = task.model.frozen_values();
  const std::string frozen = fixed > 0 ? fmt::format(" to train and {} frozen", fixed) : "";
  const std::string test = task.test != nullptr ? fmt::format(" and {} test", start.test_samples) : "";
  const bool rounds = step.tf32_convolutions && task.model.parameters()->values().device().is_cuda();
  return {fmt::format("model: {}, with {}{}, in {}{}{}", start.model, counted(start.parameters, "parameter"), frozen,
                      name_of(step.precision), rounds ? " and for convolutions tf32, if the GPU has it" : "",
                      uses_graph ? ", replayed from a graph" : ""),
          fmt::format("data: {} training{} {} validation{} samples of shape {}", start.train_samples,
                      test.empty() ? " and" : ",", start.val_samples, test,
                      data::Fields::describe(task.train.fields().inputs)),
          fmt::format("plan: {} of a global batch of {}, {} an epoch", counted(trainer.last_step(), "step"),
                      start.global_batch, trainer.steps_per_epoch())};
}

void check_warmup(const Trainer& trainer) {
  const double epochs = trainer.options().schedule.warmup_epochs;
  const int64_t warmup = std::llround(epochs * static_cast<double>(trainer.steps_per_epoch())),
                run = trainer.last_step();
  if (run == 0 || warmup <= run) return;
  write_log(Severity::kWarning,
            fmt::format("the warm-up is longer than the run: it takes {} steps, and the run has {}, so the learning "
                        "rate reaches only {:.3g}% of its full value",
                        warmup, run, 100.0 * static_cast<double>(run) / static_cast<double>(warmup)));
}

}  // namespace lockstep
