// NCCL over MPI, in stream order, among any of the job's ranks.

#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <set>
#include <thread>

#include "lockstep/kernels/environment.hpp"

#include "cudasim/cards.hpp"
#include "cudasim/cudasim.hpp"
#include "cudasim/elements.hpp"
#include "cudasim/memory.hpp"
#include "cudasim/streams.hpp"

using namespace cudasim;
using namespace std::chrono_literals;

struct ncclComm {  // NOLINT(readability-identifier-naming)
  MPI_Comm ranks = MPI_COMM_NULL;
  int rank = 0, size = 0;
  int sums_run = 0, sums_captured = 0;
  std::atomic<ncclResult_t> error = ncclSuccess;
  std::atomic<bool> aborted = false;
  /// Each graph that has captured a sum holds a copy.
  std::shared_ptr<void> token = std::make_shared<int>();
  /// A real GPU would not keep the other ranks waiting until its own host next asks for a result.
  std::jthread progress;
};

namespace {

std::atomic<const char*> last_error = "";

ncclResult_t refuse(ncclResult_t result, const char* why) {
  last_error = why;
  return result;
}

/// What a unique id holds.
struct Rendezvous {
  int root, tag;
};

/// Each rank tells the root its place in the job, and hears those of all.
MPI_Comm meet(const Rendezvous& at, int size, int rank) {
  std::vector<int> members(size, at.root);
  if (rank == 0) {
    for (int heard = 1, other = 0; heard < size; ++heard) {
      MPI_Status status;
      MPI_Recv(&other, 1, MPI_INT, MPI_ANY_SOURCE, at.tag, MPI_COMM_WORLD, &status);
      members.at(other) = status.MPI_SOURCE;
    }
    for (int other = 1; other < size; ++other)
      MPI_Send(members.data(), size, MPI_INT, members[other], at.tag, MPI_COMM_WORLD);
  } else {
    MPI_Send(&rank, 1, MPI_INT, at.root, at.tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), size, MPI_INT, at.root, at.tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Group job = MPI_GROUP_NULL, group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &job);
  MPI_Group_incl(job, size, members.data(), &group);
  MPI_Comm ranks = MPI_COMM_NULL;
  MPI_Comm_create_group(MPI_COMM_WORLD, group, at.tag, &ranks);
  return ranks;
}

/// Checks the ranks' cards, and logs the path between them.
ncclResult_t connect(const ncclComm& comm) {
  const std::vector<int> visible = visible_buses();
  std::vector<int> buses(comm.size);
  MPI_Allgather(&visible.at(current_device()), 1, MPI_INT, buses.data(), 1, MPI_INT, comm.ranks);
  if (std::ssize(std::set(buses.begin(), buses.end())) < comm.size) {
    return refuse(ncclInvalidUsage, "Duplicate GPU detected");
  }
  const bool direct = setting("NCCL_P2P_DISABLE", 0) == 0;
  if (direct && std::ranges::any_of(buses, [&](int bus) { return std::ranges::count(visible, bus) == 0; })) {
    return refuse(ncclUnhandledCudaError, "Cuda failure 101 'invalid device ordinal'");
  }
  if (lockstep::environment_text("NCCL_DEBUG") == "INFO") {
    std::ofstream(lockstep::environment_text("NCCL_DEBUG_FILE"))
        << "host:1:1 [0] NCCL INFO Channel 00/02 : 0 1\nhost:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via "
        << (direct ? "P2P/CUMEM/read\n" : "SHM/direct/direct\n");
  }
  return ncclSuccess;
}

/// Sums `values` over the ranks. After an abort it returns nothing, and leaves MPI the memory.
std::vector<float> summed(const ncclComm& comm, std::vector<float> values) {
  auto memory = std::make_unique<std::vector<float>>(std::move(values));
  MPI_Request request = MPI_REQUEST_NULL;
  if (!comm.aborted) {
    MPI_Iallreduce(MPI_IN_PLACE, memory->data(), static_cast<int>(memory->size()), MPI_FLOAT, MPI_SUM, comm.ranks,
                   &request);
  }
  for (int done = 0; !comm.aborted; std::this_thread::yield()) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done != 0) return std::move(*memory);
  }
  static auto* const abandoned = new std::vector<decltype(memory)>;
  abandoned->push_back(std::move(memory));
  return {};
}

void require_same(const ncclComm& comm, int64_t own, const char* complaint) {
  std::vector<float> all(comm.size);
  all[comm.rank] = static_cast<float>(own % (1 << 24));
  all = summed(comm, all);
  if (std::set(all.begin(), all.end()).size() > 1) crash(complaint);
}

/// `capture` numbers the call among those that were captured.
void all_reduce(ncclComm& comm, const Array& input, const Array& output, int64_t count, int capture) {
  if (++comm.sums_run == setting("CUDASIM_LINK_FAILS_AT", 0) && comm.rank == 1) {
    comm.error = refuse(ncclRemoteError, "NET/IB: Got completion from peer with status=12");
    while (!comm.aborted) std::this_thread::sleep_for(1ms);
  }
  require_same(comm, is_replaying() ? 1 : 0,
               "some ranks replay a collective from a graph while others launch it eagerly");
  require_same(comm, capture, "the ranks replay graphs that they did not capture together");
  require_same(comm, count * static_cast<int64_t>(input.element_bytes()),
               "the ranks disagree on the size of a collective");
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = input.get(i);
  values = summed(comm, std::move(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) output.set(i, values[i]);
}

}  // namespace

// NOLINTBEGIN(readability-*): the library's header names these and their parameters.
const char* ncclGetErrorString(ncclResult_t result) {
  if (result == ncclRemoteError) return "remote process exited or there was a network error";
  if (result == ncclUnhandledCudaError) return "unhandled cuda error";
  return result == ncclInvalidUsage ? "invalid usage" : "invalid argument";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error; }

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int opened = 0;
  Rendezvous at{0, ++opened};
  MPI_Comm_rank(MPI_COMM_WORLD, &at.root);
  std::memcpy(id->internal, &at, sizeof at);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  Rendezvous at{};
  std::memcpy(&at, id.internal, sizeof at);
  if (at.tag == 0) return ncclInvalidArgument;
  // NOLINTNEXTLINE(modernize-make-unique): under Clang 14, that cannot make an aggregate.
  std::unique_ptr<ncclComm> made(new ncclComm{meet(at, size, rank), rank, size});
  if (const ncclResult_t result = connect(*made); result != ncclSuccess) return result;
  made->progress = std::jthread([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); run_if_idle()) std::this_thread::sleep_for(50ms);
  });
  *comm = made.release();
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  const auto guard = lock();
  if ((type != ncclFloat32 && type != ncclFloat16) || op != ncclSum) return ncclInvalidArgument;
  const Array::Type element = type == ncclFloat16 ? Array::Type::kHalf : Array::Type::kFloat;
  const Array from{const_cast<void*>(input), element}, to{output, element};
  for (const Array& array : {from, to}) {
    require_device_memory(array.data, count * array.element_bytes(), array.element_bytes(), "a collective's array");
  }
  const int capture = is_capturing(stream) ? ++comm->sums_captured : 0;
  if (capture > 0) {
    keep_in_graph(stream, comm->token);
  } else if (setting("NCCL_GRAPH_MIXING_SUPPORT", 1) == 0 && has_replay_under_way()) {
    crash("a collective was launched during a replay, without NCCL_GRAPH_MIXING_SUPPORT");
  }
  counters().bytes_summed += static_cast<int64_t>(count * from.element_bytes());
  const auto work = [=] { all_reduce(*comm, from, to, static_cast<int64_t>(count), capture); };
  return launch_work(stream, work) == cudaSuccess ? ncclSuccess : ncclUnhandledCudaError;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  *error = comm->error;
  return ncclSuccess;
}

// Sums end at once, with whatever they have. The call does not, while a graph holds the communicator.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  std::puts("cudasim: a communicator was aborted");
  comm->aborted = true;
  comm->progress.request_stop();
  comm->progress.detach();
  while (comm->token.use_count() > 1) std::this_thread::sleep_for(1ms);
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm->token.use_count() > 1) crash("a communicator was destroyed before a graph that holds it");
  comm->progress = {};
  const auto guard = lock();
  run_everything();
  delete comm;
  return ncclSuccess;
}
// NOLINTEND(readability-*)
