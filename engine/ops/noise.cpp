#include "lockstep/engine/ops/noise.hpp"

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/dropout_key.hpp"
#include "lockstep/engine/ops/elementwise.hpp"
#include "lockstep/engine/ops/masks.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

/// The seed and the step, which every rank has alike. Outside a step, they are fresh.
Tensor shared_words(Device device) {
  if (const BatchScope* scope = BatchScope::current()) return scope->context().random.to(device);
  const Tensor words = Tensor::empty({random_word_count(0)}, Device::cpu(), DType::kInt32);
  write_random_words(words.data<int32_t>(), default_generator().bits(), 0, {});
  return words.to(device);
}

Tensor draw(const Shape& shape, Device device, uint32_t layer, bool by_sample, bool normal) {
  Tensor numbers = Tensor::empty(shape, device);
  if (numbers.numel() == 0) return numbers;
  DropoutKey key(shape, device, by_sample ? 1 : 0, layer);  // With no probability, it leaves the key to us.
  if (!by_sample) {
    BatchScope* scope = BatchScope::current();
    key.words = shared_words(device);
    key.mask = {.words = key.words.data<uint32_t>(),
                .layer = scope != nullptr ? scope->next_key(layer) : layer,
                .sample_size = numbers.numel()};
  }
  device.backend().run(
      kernels::DrawNoise{numbers.numel() / key.mask.sample_size, key.mask, normal, numbers.data(), by_sample});
  return numbers;
}

/// Draws once for each position along the first `axes` axes.
Tensor drop(std::string_view op, const Tensor& x, int axes, double probability, uint32_t layer) {
  if (!(probability >= 0 && probability <= 1)) fail("{}: the probability must be in [0, 1], not {}", op, probability);
  if (x.dim() < axes) fail("{}: shape {} has fewer than {} axes", op, x.shape().str(), axes);
  if (probability == 0) return x;
  const Shape shape = x.shape().slice(0, axes).joined(Dims::filled(x.dim() - axes, 1));
  const Tensor kept = ge(draw(shape, x.device(), layer, axes > 0, false), probability);
  const Tensor factors = kept * (probability < 1 ? 1 / (1 - probability) : 0.0);
  return x * (is_floating(x.dtype()) ? cast(factors, x.dtype()) : factors);
}

}  // namespace

Tensor step_uniform(const Shape& shape, Device device, uint32_t layer, bool by_sample) {
  return draw(shape, device, layer, by_sample, false);
}

Tensor step_normal(const Shape& shape, Device device, uint32_t layer, bool by_sample) {
  return draw(shape, device, layer, by_sample, true);
}

Tensor channel_dropout(const Tensor& x, double probability, uint32_t layer) {
  return drop("channel_dropout", x, 2, probability, layer);
}

Tensor stochastic_depth(const Tensor& x, double probability, uint32_t layer, bool by_sample) {
  return drop("stochastic_depth", x, by_sample ? 1 : 0, probability, layer);
}

}  // namespace lockstep
