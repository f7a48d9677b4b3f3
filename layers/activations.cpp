#include "lockstep/layers/activations.hpp"

#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

namespace fn = kernels::fn;

GELU::GELU(std::string_view approximate)
    : Activation(approximate == "tanh" ? kernels::Activation(fn::GeluTanh{}) : fn::Gelu{}) {
  if (approximate != "none" && approximate != "tanh") fail("GELU: `approximate` is none or tanh, not {}", approximate);
}

Hardtanh::Hardtanh(double low, double high)
    : Activation(fn::Hardtanh{static_cast<float>(low), static_cast<float>(high)}) {
  if (!(low <= high)) fail("Hardtanh cannot run from {} to {}", low, high);
}

PReLU::PReLU(int64_t num_parameters, double init) {
  if (num_parameters < 1) fail("PReLU cannot have {} parameters", num_parameters);
  weight_ = add_parameter("weight", Tensor::full({num_parameters}, static_cast<float>(init)));
}

Tensor PReLU::forward(const Tensor& x) { return prelu(x, weight_); }

}  // namespace lockstep::nn
