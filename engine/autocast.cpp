#include "lockstep/engine/autocast.hpp"

#include <functional>
#include <utility>

#include "lockstep/engine/compute.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

thread_local const Autocast* current = nullptr;

}  // namespace

/// The buffer lists the layers last first, so it is converted up to the end of the first weight that is asked for. That
/// leaves out any layers before it that read their weights in float32.
class Autocast::Weights {
 public:
  Weights(const Tensor& exact, DType dtype)
      : exact_(exact), converted_(Tensor::empty(exact.shape(), exact.device(), dtype)) {}

  /// Undefined if it is not one of them.
  Tensor view_of(const Tensor& parameter) {
    const float *first = exact_.data(), *own = parameter.data();
    if (std::less<>()(own, first) || !std::less<>()(own, first + exact_.numel())) return {};
    int64_t end = own - first + parameter.numel();
    if (end > done_) {
      constexpr int64_t kWorthLeaving = 1 << 20;
      end = done_ == 0 && exact_.numel() - end > kWorthLeaving ? kernels::round_up(end, 64) : exact_.numel();
      converted_.flat(done_, end - done_).copy_from(exact_.flat(done_, end - done_));
      done_ = end;
    }
    return converted_.view(parameter.shape(), parameter.strides(), own - first);
  }

 private:
  Tensor exact_, converted_;
  int64_t done_ = 0;
};

Autocast::Autocast(Precision precision, const Tensor& weights, bool tf32_convolutions)
    : precision_(precision),
      tf32_convolutions_(tf32_convolutions),
      weights_(weights.defined() && storage_type(precision) != DType::kFloat32
                   ? std::make_shared<Weights>(weights, storage_type(precision))
                   : nullptr),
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
  if (current != nullptr && current->weights_) {
    if (Tensor view = current->weights_->view_of(parameter); view.defined()) return view;
  }
  return compute::in_layout(parameter.detach(), parameter.order(), storage_type(on(parameter.device())));
}

Bookmark Autocast::bookmark() {
  const Autocast none(Precision::kFp32);
  const Autocast& now = none.outer_ != nullptr ? *none.outer_ : none;
  return [precision = now.precision_, tf32 = now.tf32_convolutions_,
          weights = now.weights_](const std::function<void()>& body) {
    Autocast scope(precision, {}, tf32);
    scope.weights_ = weights;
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
