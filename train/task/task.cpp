#include "lockstep/train/task/task.hpp"

#include "lockstep/kernels/error.hpp"

namespace lockstep {

Objective Task::objective() const {
  if (joint_loss && loss) fail("a task needs either a loss or a joint loss, and not both");
  if (joint_loss) return {joint_loss, heads};
  if (!loss == heads.empty()) fail("a task needs either a loss or heads, and not both");
  return loss ? Objective(loss) : Objective(heads);
}

Task Task::with_data(data::Dataset& other_train, data::Dataset* other_validation) const {
  return {model, loss, other_train, other_validation, metric, test, test_metric, picture, heads, joint_loss, hits};
}

}  // namespace lockstep
