#include "lockstep/train/loop/training_steps.hpp"

#include <utility>

namespace lockstep {

TrainingSteps::TrainingSteps(const Task& task, const std::shared_ptr<Group>& group, const TrainOptions& options)
    : stepper(task.model, task.objective(), group, options.step),
      source(task.train, options.training_plan(group->size()), *group, "training"),
      schedule(options.step.lr, options.schedule, options.epochs, source.steps_per_epoch()),
      meter(group->device()),
      model_(task.model),
      group_(*group),
      rate_(options.step.lr) {
  if (!task.hits) return;
  hits_.emplace(task.hits, group->device());
  stepper.watch_outputs(
      [this, target = task.objective().target_of(0, task.train.fields())](
          const Tensors& outputs, const data::Batch& batch) { hits_->add(outputs[0], batch.targets()[target]); });
}

data::SaveOrStop TrainingSteps::take(data::SaveOrStop wishes) {
  if (!std::exchange(progress.epoch_open, true)) {
    progress.epoch = {};
    progress.epoch_hits = {};
    meter.start_from({});
  }
  if (paused_) {
    model_.train();
    start_clocks();
  }
  // The rate is in device memory, so a graph that is replayed sees the change.
  if (const double rate = schedule.rate(progress.steps); std::exchange(rate_, rate) != rate) {
    stepper.optimizer().set_learning_rate(rate);
  }
  const data::Step step = source.step(progress.steps, wishes);
  stepper.run(step);
  if (step.passes.empty()) {
    ++progress.empty_steps;
  } else {
    meter.add(stepper.loss(), step.weight);
  }
  progress.epochs = kernels::ceil_div(++progress.steps, per_epoch());
  for (Progress::Work* work : {&progress.epoch, &progress.run}) work->samples += step.samples;
  ++timed_steps_;
  return step.wishes;
}

void TrainingSteps::start_clocks() {
  if (timer_) {
    timer_->exclude(kernels::host_seconds() - counted_until_);
  } else {
    timer_.emplace(group_, source);
  }
  counted_until_ = kernels::host_seconds();
  paused_ = false;
}

void TrainingSteps::count_time() {
  if (paused_) return;
  const double now = kernels::host_seconds(), spent = now - std::exchange(counted_until_, now);
  for (Progress::Work* work : {&progress.epoch, &progress.run}) work->seconds += spent;
}

void TrainingSteps::pause() {
  count_time();
  paused_ = true;
}

void TrainingSteps::settle() {
  progress.epoch_loss = meter.finish();
  if (hits_) hits_->collect(progress.epoch_hits, group_.transport());
  progress.left_out_of_training = source.left_out_indices();
  count_time();
}

EpochRecord TrainingSteps::record() {
  if (paused_) start_clocks();
  settle();
  pause();
  EpochRecord result{progress.epochs, progress.steps,        progress.epoch_loss.mean(),
                     rate_,           progress.epoch.rate(), timer_->finish(timed_steps_)};
  if (hits_) result.train_accuracy = progress.epoch_hits.mean();
  return result;
}

void TrainingSteps::close_round(double loss) {
  schedule.observe(loss);
  progress.epoch_open = false;
  timer_.reset();
  timed_steps_ = 0;
}

void TrainingSteps::restore() {
  meter.start_from(progress.epoch_loss);
  source.leave_out(progress.left_out_of_training);
  // The checkpoint has set the optimizer's rate, and the options may have changed since.
  stepper.optimizer().set_learning_rate(rate_ = schedule.rate(std::max<int64_t>(progress.steps - 1, 0)));
}

}  // namespace lockstep
