#pragma once

#include "lockstep/data/loading/plan.hpp"
#include "lockstep/engine/safetensors.hpp"
#include "lockstep/engine/schedule.hpp"
#include "lockstep/train/step/stepper.hpp"

namespace lockstep {

struct TrainOptions {
  /// Whichever comes first ends the run.
  int64_t epochs = 100;
  std::optional<int64_t> max_steps;
  /// Samples in one pass on one rank. `global_batch_size`, the samples in one update, overrides it.
  int64_t batch_size = 32;
  std::optional<int64_t> global_batch_size;
  int64_t accumulate = 1;
  bool shuffle = true;
  bool drop_last = false;
  uint64_t seed = 0;
  /// See data::PlanOptions.
  std::optional<int64_t> shuffle_window;
  StepperOptions step;
  /// Its plateau follows the validation loss, or else the training loss.
  optim::ScheduleOptions schedule;
  /// Stops after so many rounds without new best weights. A round is an epoch, or `eval_every` steps.
  std::optional<int64_t> early_stop;
  /// A safetensors file to start from.
  std::string init;
  /// The run's folder. If it is empty, nothing is written.
  std::string out;
  /// Continues from the folder's checkpoint if it has one, with that run's global batch.
  bool resume = false;
  /// Steps between checkpoints. Otherwise they go by the clock. One is also saved when the run ends or stops.
  std::optional<int64_t> checkpoint_every;
  Seconds checkpoint_interval{600};
  /// Asked at each step. Once it is true on any rank, all save at the same step, and return `interrupted`.
  std::function<bool()> should_stop = [] { return false; };
  /// The text of the folder's config.toml, if it is to have one.
  std::string config;
  /// Goes at the top of the report, as in "resnet: 4 ranks on the CPU".
  std::string headline;
  /// Starts each line of the log.
  std::string label;
  bool quiet = false;
  /// Tensors of `init` whose shapes differ from the model's start afresh.
  bool new_head = false;
  /// Validates after every so many steps, and not after each epoch.
  std::optional<int64_t> eval_every;
  /// The score that chooses the best weights, with ":max" or ":min" after it unless its metric knows which is better.
  /// Otherwise the validation loss does, or else the training loss.
  std::string monitor;
  /// Goes into the files of weights.
  Metadata metadata;
  /// More that a checkpoint must share with this run to be resumed, by the name that an error gives it.
  std::map<std::string, std::string> identity;
  /// Above 1, the run saves and pauses once it has had its rounds divided by this, rounded up. It can be resumed.
  int64_t pause_divisor = 1;

  int64_t global_batch(int ranks) const {
    return global_batch_size.value_or(Dims{batch_size, ranks, accumulate}.product());
  }
  data::PlanOptions training_plan(int ranks) const {
    return {global_batch(ranks), accumulate, shuffle, drop_last, seed, /*keep_weightless=*/false, shuffle_window};
  }
  /// Every sample, in order, as many at a time as one pass of training takes.
  data::PlanOptions evaluation_plan(int ranks) const {
    return {
        .global_batch = kernels::ceil_div(global_batch(ranks), accumulate), .shuffle = false, .keep_weightless = true};
  }
};

}  // namespace lockstep
