#include "lockstep/data/loading/loader.hpp"

#include <algorithm>

#include "lockstep/data/loading/resident.hpp"
#include "lockstep/data/loading/step_reader.hpp"
#include "lockstep/engine/trace.hpp"
#include "lockstep/engine/worker.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/memory_advice.hpp"

namespace lockstep::data {
namespace {

/// Brings blocks to a GPU. A block crosses the bus while the previous step computes. Then one copy within the device
/// puts it at the fixed address that a captured graph reads.
class Uploader {
 public:
  Uploader(int64_t block_size, Device device)
      : staged_(Tensor::empty({block_size}, device)),
        current_(Tensor::empty({block_size}, device)),
        compute_(device.backend().compute_stream()),
        stream_(device.backend().make_stream()),
        uploaded_(device.backend().make_event()),
        unstaged_(device.backend().make_event()) {
    compute_.record(*unstaged_);  // Queued work may still use the memory that was just allocated.
  }

  /// Points the step's tensors, which are views of `block`, at the GPU.
  void upload(const Tensor& block, Step& step) {
    int64_t bytes = 0;  // A structure seldom fills the room that it has.
    const auto repoint = [&](Tensor& tensor) {
      const int64_t offset = tensor.data<std::byte>() - block.data<std::byte>();
      bytes = std::max(bytes, offset + tensor.bytes());
      tensor = current_.view_as(tensor.dtype(), tensor.shape(), tensor.strides(), offset);
    };
    for (Batch& batch : step.passes) {
      for (Tensor* tensor : {&batch.input, &batch.target, &batch.context.random, &batch.context.share})
        repoint(*tensor);
      for (auto* list : {&batch.other_inputs, &batch.other_targets, &batch.structure})
        std::ranges::for_each(*list, repoint);
      for (TargetWeight& weight : batch.target_weights) repoint(weight.on_device);
    }
    stream_->wait(*unstaged_);
    stream_->copy(staged_.data(), block.data(), bytes);
    stream_->record(*uploaded_);
    compute_.wait(*uploaded_);
    compute_.copy(current_.data(), staged_.data(), bytes);
    compute_.record(*unstaged_);
  }

  /// Waits until the last block may be written again. This also keeps the host at most two steps ahead of the GPU.
  void release_block() { uploaded_->synchronize(); }

 private:
  Tensor staged_, current_;
  kernels::Stream& compute_;
  std::unique_ptr<kernels::Stream> stream_;
  std::unique_ptr<kernels::Event> uploaded_, unstaged_;
};

}  // namespace

/// Reads are only started by `take`, so every rank starts the same ones, and their collectives always pair up.
class Loader::Pipeline {
 public:
  Pipeline(Dataset& dataset, const PlanOptions& options, Transport& ranks, Device device)
      : resident_(Resident::fits(dataset, device) ? std::make_unique<Resident>(dataset, device) : nullptr),
        reader_(resident_ ? *resident_ : dataset, options, ranks.duplicate()),
        ranks_(ranks.size()),
        collective_(ranks.collective()) {
    for (Tensor& block : blocks_) block = Tensor::pinned({reader_.block_size()}, device);
    if (device.is_cuda()) uploader_.emplace(reader_.block_size(), device);
  }

  ~Pipeline() {
    try {
      if (uploader_) uploader_->release_block();
    } catch (const std::exception&) {
      // A GPU that has failed reads nothing more, and whoever uses it next reports why.
    }
  }

  int64_t steps_per_epoch() const { return reader_.steps_per_epoch(); }
  double seconds_waited() const { return waited_.count(); }

  Step take(int64_t index, SaveOrStop wishes) {
    if (uploader_) uploader_->release_block();
    if (index != first_read_) reads_.clear();  // They still run, but before any that follow.
    for (int64_t next = index + std::ssize(reads_); next < index + kBlocks; ++next) {
      reads_.push_back(worker_.submit([this, next, wishes] { return read(next, wishes); }));
    }
    std::future<Step> pending = std::move(reads_.front());
    reads_.pop_front();
    first_read_ = index + 1;
    Step step;
    const auto start = std::chrono::steady_clock::now();
    in_phase({"waiting for data", "host"}, [&] { step = pending.get(); });
    waited_ += std::chrono::steady_clock::now() - start;
    if (uploader_) uploader_->upload(blocks_[index % kBlocks], step);
    if (resident_) resident_->expand(step, reader_.most_rows());
    for (Batch& batch : step.passes) {
      batch.context.ranks = ranks_;
      batch.context.collective = collective_;
    }
    return step;
  }

 private:
  static constexpr int64_t kBlocks = 3;  // One in use, and two being read.

  Step read(int64_t index, SaveOrStop wishes) {
    Step step;
    in_phase({"data", "loader"}, [&] { step = reader_.read(index, blocks_[index % kBlocks], wishes); });
    return step;
  }

  std::unique_ptr<Resident> resident_;
  StepReader reader_;
  int ranks_;
  std::weak_ptr<Collective> collective_;
  std::array<Tensor, kBlocks> blocks_;
  std::optional<Uploader> uploader_;
  std::deque<std::future<Step>> reads_;
  int64_t first_read_ = 0;
  std::chrono::duration<double> waited_{};
  Worker worker_;
};

Loader::Loader(Dataset& dataset, const PlanOptions& options, Transport& ranks, Device device) {
  kernels::note_first_batch(device.backend().allocator());
  pipeline_ = std::make_unique<Pipeline>(dataset, options, ranks, device);
}

Loader::~Loader() = default;

int64_t Loader::steps_per_epoch() const { return pipeline_->steps_per_epoch(); }

double Loader::seconds_waited() const { return pipeline_->seconds_waited(); }

Step Loader::step(int64_t index, SaveOrStop wishes) { return pipeline_->take(index, wishes); }

Loader::Epoch Loader::epoch(int64_t index) {
  return {*this, index * steps_per_epoch(), (index + 1) * steps_per_epoch()};
}

void Loader::Epoch::advance() {
  scope_.reset();
  for (++pass_; pass_ >= step_.passes.size(); pass_ = 0) {
    if (next_ == end_) return;
    step_ = loader_.step(next_++);
  }
  scope_.emplace(step_.passes[pass_].context);
}

}  // namespace lockstep::data
