#pragma once

#include "lockstep/data/datasets/hdf5_fields.hpp"
#include "lockstep/importer/model.hpp"
#include "lockstep/train/metrics/by_name.hpp"
#include "lockstep/train/task/task.hpp"

namespace lockstep {

struct NamedLoss;

/// What a PyTorch model is trained towards: the archive's loss, or those of --loss; their targets; and the metrics.
class Supervision {
 public:
  struct Target {
    importer::Port port;
    /// What the loss needs of its values.
    std::optional<data::ValueRange> range;
    bool masked = false;
  };

  /// `losses` are NAME[:WEIGHT] for each output, or none for the archive's own. The model must outlive it.
  Supervision(importer::Model& model, const std::vector<std::string>& losses, bool masks_nan);

  /// With --loss they have the outputs' names.
  const std::vector<Target>& targets() const { return targets_; }
  /// Some losses take either labels or a target of the output's shape. This lets the data decide.
  void adapt(size_t target, const Shape& samples, bool will_be_cropped);
  /// A line for the log, and warnings.
  std::string describe() const;
  std::vector<std::string> doubts() const;

  OutputKind kind_of(size_t output) const { return outputs_[output].kind; }
  /// Those of the first output: two for a single yes or no, and none if it does not classify.
  int64_t classes() const;

  Objective objective() const;
  /// Gives a task its loss, a picture, and these metrics, or else the loss's usual ones. They live as long as this
  /// does.
  void complete(Task& task, const std::vector<std::string>& metrics, const std::vector<std::string>& class_names = {});

 private:
  struct Output {
    /// Null if the archive's loss is of its own kind.
    const NamedLoss* loss = nullptr;
    double weight = 1;
    /// Nothing if none is known to go with it.
    std::optional<size_t> target;
    OutputKind kind = OutputKind::kUnknown;
  };

  void take_named(const std::string& word, bool masks_nan);
  void take_the_archives(bool masks_nan);
  void expect(size_t output, bool labels);
  std::vector<TaskHead> heads() const;
  JointLoss joint_loss() const;
  /// For each output.
  std::vector<std::vector<std::string>> share_out(const std::vector<std::string>& metrics) const;

  importer::Model& model_;
  bool is_joint_;
  std::vector<Output> outputs_;
  std::vector<Target> targets_;
  std::vector<std::unique_ptr<Metric>> metrics_;
  Picture picture_{};
};

}  // namespace lockstep
