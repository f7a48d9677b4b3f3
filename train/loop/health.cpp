#include "lockstep/train/loop/health.hpp"

#include <algorithm>

#include "lockstep/comm/launch/launch.hpp"
#include "lockstep/engine/checksum.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {

Health::Health(const Parameters& parameters, const optim::Optimizer& optimizer, Group& group, int64_t few)
    : parameters_(parameters),
      optimizer_(optimizer),
      group_(group),
      most_skipped_(parameters.loss_scale().defined() ? kMostSkipped : std::clamp<int64_t>(few, 1, kMostSkipped)),
      updates_(optimizer.updates()),
      skipped_(optimizer.skipped_steps()) {}

void Health::check(int64_t step) {
  if (group_.size() > 1) require_same_weights(step);
  const int64_t updates = optimizer_.updates(), skipped = optimizer_.skipped_steps();
  if (std::exchange(updates_, updates) != updates) skipped_ = skipped;
  if (skipped - skipped_ < most_skipped_) return;
  throw Diverged(fmt::format(
      "training has stopped at step {}, since the loss or the gradient was not finite in every one of the last {}; "
      "lower `lr`, or look for huge values in the data",
      step, counted(skipped - skipped_, "step")));
}

void Health::require_same_weights(int64_t step) const {
  constexpr std::string_view kWhat = "the checksum of the weights";
  const Tensor weights = parameters_.values().to(Device::cpu());
  const auto sums = group_.transport().gather(
      std::to_string(checksum({weights.data<char>(), static_cast<size_t>(weights.bytes())})), kWhat);
  const auto rarer = [&](const std::string& a, const std::string& b) {
    return std::count(sums.begin(), sums.end(), a) < std::count(sums.begin(), sums.end(), b);
  };
  if (std::count(sums.begin(), sums.end(), sums[0]) == group_.size()) return;
  const auto odd = sums.rend() - std::min_element(sums.rbegin(), sums.rend(), rarer) - 1;
  fail(
      "the weights of rank {} on {} have drifted from the others' by step {}, through faulty hardware or code that "
      "changes them; the last checkpoint is sound",
      odd, group_.transport().gather(host_name(), kWhat)[odd], step);
}

}  // namespace lockstep
