#include "lockstep/engine/batch_context.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/dropout.hpp"

namespace lockstep {
namespace {

thread_local BatchScope* current_scope = nullptr;
int unplanned_stream = 0;

}  // namespace

int64_t random_word_count(int64_t samples) { return kernels::kRandomKeyWords + samples; }

void write_random_words(int32_t* words, uint64_t seed, int64_t step, std::span<const int64_t> places) {
  const kernels::RandomKey key{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32),
                               static_cast<uint32_t>(step)};
  std::memcpy(words, &key, sizeof key);
  std::copy(places.begin(), places.end(), words + kernels::kRandomKeyWords);
}

BatchScope::BatchScope(BatchContext context)
    : context_(std::move(context)), outer_(std::exchange(current_scope, this)) {}

BatchScope::~BatchScope() { current_scope = outer_; }

BatchScope* BatchScope::current() { return current_scope; }

Bookmark BatchScope::bookmark() {
  const bool inside = current_scope != nullptr;
  return [inside, context = inside ? current_scope->context_ : BatchContext(),
          uses = inside ? current_scope->uses_ : decltype(uses_)()](const std::function<void()>& body) {
    BatchScope scope(context);
    scope.uses_ = uses;
    if (!inside) current_scope = nullptr;
    body();
  };
}

Tensor unplanned_random_words(int64_t samples, Device device) {
  std::vector<int64_t> places(samples);
  std::iota(places.begin(), places.end(), 0);
  const Tensor words = Tensor::empty({random_word_count(samples)}, Device::cpu(), DType::kInt32);
  write_random_words(words.data<int32_t>(), default_generator().bits(), unplanned_stream, places);
  return words.to(device);
}

void set_unplanned_stream(int rank) { unplanned_stream = rank; }

}  // namespace lockstep
