#include "lockstep/layers/noise.hpp"

#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::nn {

Dropping::Dropping(double probability)
    : probability_(probability), layer_(static_cast<uint32_t>(default_generator().bits())) {
  if (!(probability >= 0 && probability <= 1)) fail("dropout must be in [0, 1], not {}", probability);
}

StochasticDepth::StochasticDepth(double probability, std::string_view mode)
    : Dropping(probability), by_sample_(mode == "row") {
  if (mode != "row" && mode != "batch") fail("StochasticDepth: `mode` is row or batch, not {}", mode);
}

}  // namespace lockstep::nn
