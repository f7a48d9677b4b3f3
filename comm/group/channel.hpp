#pragma once

#include "lockstep/engine/tensor.hpp"
#include "lockstep/engine/transport.hpp"
#include "lockstep/kernels/backend.hpp"

namespace lockstep {

/// A group's one ordered queue of sums on device memory. They run beside the compute stream.
class Channel : public kernels::Interface {
 public:
  /// Queues an in-place sum of a dense float32 or float16 tensor, to follow the work that the compute stream has so
  /// far. `name` is for traces, and must last until `finish`.
  virtual void start_sum(const Tensor& tensor, const char* name) = 0;
  /// Makes later sums also follow the work that `backend` has set aside.
  virtual void follow_asides(kernels::Backend& backend) { backend.rejoin(); }
  /// Makes later work on the compute stream follow every sum that was queued.
  virtual void finish() = 0;
  /// Whether a graph can capture it.
  virtual bool capturable() const = 0;
  virtual std::string name() const = 0;
};

/// kAuto takes NCCL if every rank has a card to itself, and otherwise the host.
enum class GradientChannel { kAuto, kNccl, kHost };

/// Null for one rank. All ranks must call it.
std::unique_ptr<Channel> choose_channel(Transport& transport, Device device, GradientChannel choice);

// `remark` is added to the channel's name.

/// Sums in host memory, on a thread of its own: for the CPU, and for ranks that share a GPU, which NCCL refuses.
std::unique_ptr<Channel> make_host_channel(std::unique_ptr<Transport> transport, Device device,
                                           const std::string& remark = "");

/// NCCL on a stream of its own. `transport` only introduces the ranks to each other.
std::unique_ptr<Channel> make_nccl_channel(Transport& transport, Device device, const std::string& remark = "");

}  // namespace lockstep
