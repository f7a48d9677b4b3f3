#pragma once

#include "lockstep/comm/group/channel.hpp"
#include "lockstep/engine/collective.hpp"
#include "lockstep/engine/state_dict.hpp"

namespace lockstep {

/// Ranks that train one model together, each on its own device. All of them must make each call.
class Group final : public Collective {
 public:
  /// Chooses NCCL if every rank has a GPU to itself, and otherwise sums through host memory.
  Group(std::unique_ptr<Transport> transport, Device device);
  /// With a channel of the caller's choosing. A group of one rank needs none.
  Group(std::unique_ptr<Transport> transport, Device device, std::unique_ptr<Channel> channel);

  int rank() const override { return transport_->rank(); }
  int size() const override { return transport_->size(); }
  Device device() const { return device_; }
  Transport& transport() { return *transport_; }

  /// See Channel.
  void start_sum(const Tensor& tensor, const char* name = "sum");
  void follow_asides();
  void finish();
  void all_reduce(const Tensor& tensor) override;
  /// How long the device has stood still for sums, all told. Asking waits for the device. NCCL's waits in `all_reduce`
  /// are left out, as timing each would take two kernels.
  double seconds_waited() const;
  /// Whether a step that uses this group can be captured as a graph.
  bool capturable() const { return device_.is_cuda() && (!channel_ || channel_->capturable()); }
  std::string channel_name() const { return channel_ ? channel_->name() : "none"; }

  /// Overwrites the tensors with rank 0's, after checking that the names, shapes and types agree.
  void broadcast(const StateDict& state);
  /// Runs `job` on rank 0. All ranks return its text, or throw its error.
  std::string on_first_rank(const std::function<std::string()>& job);
  /// Throws on every rank, naming `what` and the first line that differs, unless all have the same text.
  void require_same(const std::string& text, std::string_view what);

 private:
  std::unique_ptr<Transport> transport_;
  Device device_;
  std::unique_ptr<Channel> channel_;
  Tensor nanoseconds_waited_ = Tensor::zeros({}, device_, DType::kInt64);
};

}  // namespace lockstep
