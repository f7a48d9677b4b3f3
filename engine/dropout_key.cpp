#include "lockstep/engine/dropout_key.hpp"

#include <cmath>

#include "lockstep/engine/batch_context.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {

DropoutKey::DropoutKey(const Shape& shape, Device device, double probability, uint32_t layer) {
  if (!(probability >= 0 && probability <= 1)) fail("dropout must be in [0, 1], not {}", probability);
  if (probability == 0 || shape.product() == 0) return;
  const int64_t rows = shape.empty() ? 1 : shape[0];
  BatchScope* scope = BatchScope::current();
  words = scope != nullptr ? scope->context().random : unplanned_random_words(rows, device);
  if (words.device() != device)
    fail("dropout: one tensor is on {} and another on {}", device.name(), words.device().name());
  const int64_t samples = words.numel() - random_word_count(0);
  if (samples == 0 || rows % samples != 0) {
    fail("dropout: the first axis of shape {} is not the batch of {} samples", shape.str(), samples);
  }
  mask = {words.data<uint32_t>(), scope != nullptr ? scope->next_key(layer) : layer,
          static_cast<uint32_t>(std::lround(probability * 65536)),
          probability < 1 ? static_cast<float>(1 / (1 - probability)) : 0, shape.product() / samples};
}

}  // namespace lockstep
