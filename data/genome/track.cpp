#include "lockstep/data/genome/track.hpp"

#include <algorithm>
#include <cmath>

#include "lockstep/kernels/format.hpp"

namespace lockstep::data::genome {
namespace {

double squashed(double value, Track::Squash squash, Convention convention) {
  using enum Track::Squash;
  if (squash == kNone) return value;
  if (squash == kPeak) return std::min(std::sqrt(4 * value), 1.0);
  if (squash == kThreeQuarters) return std::pow(1 + value, 0.75) - 1;
  return convention == Convention::kCurrent ? std::sqrt(1 + value) - 1 : std::pow(value, 0.75);
}

}  // namespace

void Track::transform(std::span<float> values) const {
  const bool is_current = convention == Convention::kCurrent;
  const double factor = is_current ? 1 : scale, offset = is_current ? 1 : 0;
  if (squash == Squash::kNone && !clip_soft && !clip && factor == 1) return;
  for (float& stored : values) {
    double value = squashed(stored, squash, convention);
    if (clip_soft && value > *clip_soft) value = *clip_soft - offset + std::sqrt(value - *clip_soft + offset);
    if (clip) value = std::clamp(value, -*clip, *clip);
    stored = static_cast<float>(factor * value);
  }
}

std::string Track::recipe() const {
  return fmt::format("{} {} {} {} {} {} {}", partner, static_cast<int>(pooling), static_cast<int>(squash), scale,
                     clip_soft.value_or(INFINITY), clip.value_or(INFINITY), static_cast<int>(convention));
}

}  // namespace lockstep::data::genome
