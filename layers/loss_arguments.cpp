#include "lockstep/layers/loss_arguments.hpp"

#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {

void require_same_shape(std::string_view op, const Tensor& output, const Tensor& target) {
  if (output.shape() != target.shape()) {
    fail("{}: the output has shape {} but the target has {}", op, output.shape().str(), target.shape().str());
  }
}

std::pair<Tensor, Tensor> as_floats(std::string_view op, const Tensor& output, const Tensor& target) {
  require_same_shape(op, output, target);
  compute::require_one_device(op, {output, target});
  return {cast(output, DType::kFloat32), cast(target, DType::kFloat32)};
}

Tensor whole_labels(const Tensor& labels) {
  if (!is_floating(labels.dtype())) return labels;
  const Tensor whole = cast(labels, DType::kInt64);
  return where(eq(labels, whole), whole, -1);
}

ClassLabels::ClassLabels(std::string_view op, const Tensor& given, int64_t classes, std::optional<int64_t> ignore_index)
    : counted(ignore_index ? ne(given, *ignore_index) : Tensor()) {
  const Tensor kept = ignore_index ? where(counted, given, 0) : given;
  labels = kept.dtype() == DType::kBool ? cast(kept, DType::kInt32) : whole_labels(kept);
  if (labels.device().is_cuda() || labels.numel() == 0) return;
  const Tensor stray = logical_or(lt(labels, 0), ge(labels, classes));
  if (amax(stray).item() == 0) return;
  fail(
      "{}: the label {} is none of the {} classes, which count from 0; if it marks what is not labelled, make it the "
      "`ignore_index`",
      op, amax(where(stray, cast(kept, DType::kFloat32), -kernels::kInfinity)).item(), classes);
}

}  // namespace lockstep
