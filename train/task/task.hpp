#pragma once

#include "lockstep/data/datasets/dataset.hpp"
#include "lockstep/layers/module.hpp"
#include "lockstep/train/report/picture.hpp"
#include "lockstep/train/step/hit_meter.hpp"
#include "lockstep/train/step/objective.hpp"

namespace lockstep {

/// What is to be learnt.
struct Task {
  nn::Module& model;
  /// For a model with one output. One with several has `heads` instead.
  Loss loss;
  data::Dataset& train;
  data::Dataset* validation = nullptr;
  /// Like `test_metric` and `picture`, it sees the first output and that head's target.
  const Metric* metric = nullptr;
  /// Never steers training. It is scored once, at the end, with the best weights, which the model then keeps.
  data::Dataset* test = nullptr;
  const Metric* test_metric = nullptr;
  /// For the report.
  const Picture* picture = nullptr;
  /// One for each output.
  std::vector<TaskHead> heads;
  /// In place of `loss`, for all outputs and targets at once. `heads` then have only their targets and metrics.
  JointLoss joint_loss;
  /// For a classifier, such as `class_hits`. The run then has a `train_accuracy`.
  Hits hits;
  /// The samples of `train` as validation would read them, if `train` augments. A fold is held out of these.
  data::Dataset* unaugmented = nullptr;

  /// Throws unless the task has one kind of loss.
  Objective objective() const;
  /// The same task, with other training and validation data.
  Task with_data(data::Dataset& other_train, data::Dataset* other_validation) const;
};

}  // namespace lockstep
