#include <utility>

#include "lockstep/comm/group/channel.hpp"
#include "lockstep/comm/group/nccl_communicator.hpp"
#include "lockstep/comm/transports/libraries.hpp"
#include "lockstep/engine/trace.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/environment.hpp"

namespace lockstep {
namespace {

class NcclChannel final : public Channel {
 public:
  NcclChannel(Transport& transport, kernels::Backend& backend, std::string remark)
      : backend_(backend),
        compute_(backend.compute_stream()),
        stream_(backend.make_stream()),
        written_(backend.make_event()),
        summed_(backend.make_event()),
        communicator_(transport),  // On the thread's current GPU, which making the stream has set.
        remark_(std::move(remark)) {}

  void start_sum(const Tensor& tensor, const char* name) override {
    keep_clear_of_replays();
    compute_.record(*written_);
    stream_->wait(*written_);
    in_phase({name, "sums", stream_.get(), tensor.bytes()}, [&] { communicator_.sum(tensor, *stream_); });
    pending_ = true;
  }

  void follow_asides(kernels::Backend& backend) override { backend.rejoin_to(*stream_); }

  void finish() override {
    if (!std::exchange(pending_, false)) return;
    stream_->record(*summed_);
    compute_.wait(*summed_);
  }

  bool capturable() const override { return true; }
  std::string name() const override { return "NCCL" + remark_; }

 private:
  /// With this setting, NCCL allows no eager sum while a replay is under way, however the streams order them.
  void keep_clear_of_replays() {
    if (backend_.capturing()) {
      must_wait_for_replays_ = environment_number("NCCL_GRAPH_MIXING_SUPPORT") == 0;
    } else if (must_wait_for_replays_ && !pending_) {
      compute_.synchronize();
    }
  }

  kernels::Backend& backend_;
  kernels::Stream& compute_;
  std::unique_ptr<kernels::Stream> stream_;
  std::unique_ptr<kernels::Event> written_, summed_;
  NcclCommunicator communicator_;
  std::string remark_;
  bool pending_ = false, must_wait_for_replays_ = false;
};

}  // namespace

std::unique_ptr<Channel> make_nccl_channel(Transport& transport, Device device, const std::string& remark) {
  return std::make_unique<NcclChannel>(transport, device.backend(), remark);
}

std::string nccl_version() {
  int version = 0;
  ncclGetVersion(&version);
  return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace lockstep
