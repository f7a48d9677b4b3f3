#include "lockstep/engine/autocast.hpp"

#include <utility>

#include "lockstep/engine/compute.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

thread_local const Autocast* current = nullptr;

}  // namespace

Autocast::Autocast(Precision precision, const Tensor& weights, bool tf32_convolutions)
    : precision_(precision),
      tf32_convolutions_(tf32_convolutions),
      weights_(weights),
      converted_weights_(weights.defined() ? compute::in_layout(weights, {0}, storage_type(precision)) : weights),
      outer_(std::exchange(current, this)) {}

Autocast::~Autocast() { current = outer_; }

Precision Autocast::on(Device device) {
  const Precision precision = current != nullptr ? current->precision_ : Precision::kFp32;
  require_precision(device, precision);
  return precision;
}

Precision Autocast::of_convolutions_on(Device device) {
  const Precision precision = on(device);
  const bool may_round = precision == Precision::kFp32 && current != nullptr && current->tf32_convolutions_;
  return may_round && device.backend().supports(Precision::kTf32) ? Precision::kTf32 : precision;
}

Tensor Autocast::converted(const Tensor& parameter) {
  if (!parameter.defined()) return parameter;
  if (current != nullptr && current->weights_.defined()) {
    const float *first = current->weights_.data(), *own = parameter.data();
    if (std::less_equal<>()(first, own) && std::less<>()(own, first + current->weights_.numel())) {
      return current->converted_weights_.view(parameter.shape(), parameter.strides(), own - first);
    }
  }
  return compute::in_layout(parameter.detach(), parameter.order(), storage_type(on(parameter.device())));
}

Bookmark Autocast::bookmark() {
  const Autocast none(Precision::kFp32);
  const Autocast& now = none.outer_ != nullptr ? *none.outer_ : none;
  return [precision = now.precision_, tf32 = now.tf32_convolutions_, weights = now.weights_,
          converted = now.converted_weights_](const std::function<void()>& body) {
    Autocast scope(precision, {}, tf32);
    scope.weights_ = weights;
    scope.converted_weights_ = converted;
    body();
  };
}

void require_precision(Device device, Precision precision) {
  if (device.backend().supports(precision)) return;
  const bool lacks_instructions = !device.is_cuda() && precision == Precision::kBf16;
  fail("{} cannot compute in {}{}; use {}", device.backend().description(), name_of(precision),
       lacks_instructions ? ", as it lacks the instructions of AVX512_BF16" : "",
       device.backend().supports(Precision::kFp16) ? "fp32 or fp16" : "fp32");
}

}  // namespace lockstep
