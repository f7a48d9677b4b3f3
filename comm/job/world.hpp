#pragma once

#include <optional>

#include "lockstep/comm/group/group.hpp"
#include "lockstep/comm/job/session.hpp"
#include "lockstep/comm/launch/node.hpp"

namespace lockstep {

enum class DeviceChoice { kAuto, kCpu, kCuda };

struct WorldOptions {
  /// kAuto takes a GPU if there is one. A GPU that is present but unusable is an error all the same.
  DeviceChoice device = DeviceChoice::kAuto;
  /// How long a rank may be silent, or get nothing done. Collectives then throw on all the others.
  double timeout_seconds = 1800;
  /// For run_program, which starts so many ranks on this machine if no launcher has.
  std::optional<int64_t> local_ranks;
  /// For run_program too, which writes the timeline of the first steps to this file.
  std::string trace;
  GradientChannel gradient_channel = GradientChannel::kAuto;
};

/// All ranks of the job. Make it first, so that it outlives whatever communicates through it.
class World {
 public:
  /// Joins the job that the launcher started, or makes a job of one. Gives the rank a device, dealing the node's GPUs
  /// out in turn, and unless OMP_NUM_THREADS is set, as many threads as it has cores.
  static World join(int& argc, char**& argv, const WorldOptions& options = {});
  /// The same over the ranks of an MPI_Comm, all of which must call it. The communicator stays the caller's, and gets
  /// none of our messages. MPI must have MPI_THREAD_MULTIPLE, and run until all that uses this World is gone.
  template <class MpiComm>
  static World adopt(MpiComm communicator, const WorldOptions& options = {}) {
    const WatchOptions watch{Seconds(options.timeout_seconds)};
    return {std::make_shared<Session>(std::as_bytes(std::span(&communicator, 1)), watch), options};
  }
  World(std::shared_ptr<Session> session, const WorldOptions& options);

  int rank() const { return group_->rank(); }
  int size() const { return group_->size(); }
  Device device() const { return group_->device(); }
  const NodeShare& node() const { return node_; }
  const std::shared_ptr<Group>& group() const { return group_; }
  Transport& transport() const { return group_->transport(); }
  const Launch& launch() const { return session_->launch(); }

  /// The ranks that pass the same `part`, which is zero or more, on the devices that they have. All must call it.
  std::shared_ptr<Group> split(int part) const;
  /// The same ranks, as if they were a job of their own.
  World subworld(int part) const;

 private:
  std::shared_ptr<Session> session_;
  NodeShare node_;
  std::shared_ptr<Group> group_;
  GradientChannel gradient_channel_;
};

}  // namespace lockstep
