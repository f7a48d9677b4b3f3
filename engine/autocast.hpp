#pragma once

#include "lockstep/engine/bookmark.hpp"
#include "lockstep/engine/tensor.hpp"

namespace lockstep {

/// While one lives, this thread's convolutions and matrix products compute in `precision`, converting their
/// arguments as needed. Their gradients do the same later. Reductions and losses always give float32.
class Autocast {
 public:
  /// `weights`, if given, is a flat buffer of parameters that will not change meanwhile. It is converted in a piece or
  /// two, which spares a kernel for each parameter. With `tf32_convolutions`, fp32 means what it does by default in
  /// PyTorch: convolutions take tf32 on a device that has it.
  explicit Autocast(Precision precision, const Tensor& weights = {}, bool tf32_convolutions = false);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// The precision in force, which is fp32 outside any scope. Throws if `device` lacks it.
  static Precision on(Device device);
  static Precision of_convolutions_on(Device device);
  /// A dense float32 parameter in the type that the precision stores, and unknown to autograd. It may be undefined.
  static Tensor converted(const Tensor& parameter);
  /// Of the precision in force, and the weights that were converted for it.
  static Bookmark bookmark();

 private:
  class Weights;

  Precision precision_;
  bool tf32_convolutions_;
  std::shared_ptr<Weights> weights_;
  const Autocast* outer_;
};

/// Throws if `device` cannot compute in `precision`.
void require_precision(Device device, Precision precision);

}  // namespace lockstep
