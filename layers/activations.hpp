#pragma once

#include "lockstep/layers/fusable.hpp"

// The activations beyond those of fusable.hpp. All but PReLU fuse with BatchNorm and dropout, as ReLU does.
namespace lockstep::nn {

/// One that has no settings.
template <class Function>
struct ActivationOf : Activation {
  ActivationOf() : Activation(Function{}) {}
};

struct SiLU : ActivationOf<kernels::fn::Silu> {};
struct Mish : ActivationOf<kernels::fn::Mish> {};
struct ReLU6 : ActivationOf<kernels::fn::Relu6> {};
struct Hardswish : ActivationOf<kernels::fn::Hardswish> {};
struct Hardsigmoid : ActivationOf<kernels::fn::Hardsigmoid> {};
struct Sigmoid : ActivationOf<kernels::fn::Sigmoid> {};
struct Tanh : ActivationOf<kernels::fn::Tanh> {};

struct GELU : Activation {
  /// "none" or "tanh".
  explicit GELU(std::string_view approximate = "none");
};

struct ELU : Activation {
  explicit ELU(double alpha = 1) : Activation(kernels::fn::Elu{static_cast<float>(alpha)}) {}
};

struct SELU : Activation {
  SELU() : Activation(kernels::fn::kSelu) {}
};

struct Hardtanh : Activation {
  explicit Hardtanh(double low = -1, double high = 1);
};

/// A LeakyReLU whose slope is learnt: one in all, or one for each channel.
class PReLU : public Module {
 public:
  explicit PReLU(int64_t num_parameters = 1, double init = 0.25);

  Tensor forward(const Tensor& x) override;
  bool is_static() const override { return true; }

 private:
  Tensor weight_;
};

}  // namespace lockstep::nn
