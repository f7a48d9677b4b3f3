#pragma once

#include "support/training.hpp"

namespace lockstep::test {

extern World* world;

inline void expect_identical_replicas(const StateDict& state) {
  std::string bytes;
  for (const auto& [name, tensor] : snapshot(state)) bytes.append(tensor.data<char>(), tensor.bytes());
  for (const std::string& other : world->transport().gather(bytes, "a test")) EXPECT_TRUE(other == bytes);
}

/// Calls `run` with all ranks on their devices, and with this rank alone on the CPU.
inline void expect_what_one_rank_gives(const std::function<StateDict(const std::shared_ptr<Group>&)>& run) {
  const StateDict together = run(world->group());
  expect_identical_replicas(together);
  EXPECT_TRUE(close(together, run(solo(Device::cpu())), 1e-4));
}

}  // namespace lockstep::test
