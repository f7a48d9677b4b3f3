#include "lockstep/data/loading/loader.hpp"

#include <algorithm>
#include <utility>

#include "lockstep/data/loading/resident.hpp"
#include "lockstep/data/loading/step_reader.hpp"
#include "lockstep/engine/trace.hpp"
#include "lockstep/engine/worker.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/error.hpp"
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

/// Reads are only started by `take`, so every rank starts the same ones, and their collectives always pair up. Steps
/// that are faster than a message are read in runs, which share one.
class Loader::Pipeline {
 public:
  Pipeline(Dataset& dataset, const PlanOptions& options, Transport& ranks, Device device)
      : resident_(Resident::fits(dataset, device) ? std::make_unique<Resident>(dataset, device) : nullptr),
        reader_(resident_ ? *resident_ : dataset, options, ranks.duplicate()),
        device_(device),
        ranks_(ranks.size()),
        collective_(ranks.collective()) {
    for (std::vector<Tensor>& run : blocks_) run = {Tensor::pinned({reader_.block_size()}, device)};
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
    wishes_ = {wishes_.save || wishes.save, wishes_.stop || wishes.stop};
    if (index != std::exchange(next_taken_, index + 1)) start_at(index);
    if (run_.steps.empty() && run_.failure.empty()) take_run();
    if (run_.steps.empty()) {
      next_taken_ = -1;
      throw Error(run_.failure);
    }
    Step step = std::move(run_.steps.front());
    run_.steps.pop_front();
    const Tensor& block = blocks_[(runs_read_ - kRuns) % kRuns][taken_of_run_++];
    if (uploader_) uploader_->upload(block, step);
    if (resident_) resident_->expand(step, reader_.most_rows());
    for (Batch& batch : step.passes) {
      batch.context.ranks = ranks_;
      batch.context.collective = collective_;
    }
    return step;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int64_t kRuns = 3;  // One in use, and two being read.

  void start_at(int64_t index) {
    reads_.clear();  // They still run, but before any that follow.
    run_ = {};
    next_read_ = index;
    taken_of_run_ = 0;
  }

  /// As many steps as last a little while, by the run that has just been taken, and at most twice as many as that had.
  int64_t wanted_length() {
    constexpr std::chrono::duration<double> kWhile{0.1};
    const std::chrono::duration<double> taken = Clock::now() - std::exchange(run_began_, Clock::now());
    return static_cast<int64_t>(static_cast<double>(taken_of_run_) * std::min(2.0, kWhile / taken));
  }

  void take_run() {
    const int64_t wanted = wanted_length();
    while (std::ssize(reads_) < kRuns) {
      std::vector<Tensor>& blocks = blocks_[runs_read_++ % kRuns];
      while (std::ssize(blocks) < run_.later_length) blocks.push_back(Tensor::pinned({reader_.block_size()}, device_));
      std::vector<Tensor> own(blocks.begin(), blocks.begin() + run_.later_length);
      reads_.push_back(worker_.submit([this, first = next_read_, own = std::move(own), wishes = wishes_, wanted] {
        StepReader::Run run;
        in_phase({"data", "loader"}, [&] { run = reader_.read(first, own, wishes, wanted); });
        return run;
      }));
      next_read_ += run_.later_length;
    }
    wishes_ = {};
    taken_of_run_ = 0;
    std::future<StepReader::Run> pending = std::move(reads_.front());
    reads_.pop_front();
    const auto start = Clock::now();
    in_phase({"waiting for data", "host"}, [&] { run_ = pending.get(); });
    waited_ += Clock::now() - start;
  }

  std::unique_ptr<Resident> resident_;
  StepReader reader_;
  Device device_;
  int ranks_;
  std::weak_ptr<Collective> collective_;
  std::array<std::vector<Tensor>, kRuns> blocks_;
  std::optional<Uploader> uploader_;
  std::deque<std::future<StepReader::Run>> reads_;
  /// What is left of the run in use.
  StepReader::Run run_;
  int64_t runs_read_ = 0, next_read_ = 0, next_taken_ = 0, taken_of_run_ = 0;
  Clock::time_point run_began_;
  /// Those that no read has taken along yet.
  SaveOrStop wishes_;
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
