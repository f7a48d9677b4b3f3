// The first run of a part records its nodes as usual, but drops their backward functions, and so all that those saved.
// When backward reaches one of the nodes, the second run makes the functions again. The tape and the order in which
// it runs are thus those of a pass without recomputation, which keeps the bits and the order of the buckets.

#include "lockstep/engine/recompute.hpp"

#include <utility>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Node;

/// Gives a variable another value while it lives.
template <class T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

/// Its nodes own it.
class Part : public std::enable_shared_from_this<Part> {
 public:
  static inline thread_local Part* running = nullptr;

  Part(Recomputable function, std::vector<Tensor> inputs)
      : function_(std::move(function)), inputs_(std::move(inputs)) {}

  std::vector<Tensor> run_first() {
    outer_ = running;
    std::vector<Tensor> outputs = run([&](Node& node) {
      node.backward = [self = shared_from_this(), index = shapes_.size()](const Tensor& first, const Tensor& second,
                                                                          autograd::Gradients inputs) {
        self->take_backward(index)(first, second, inputs);
      };
      shapes_.push_back(node.shape);
    });
    stage_ = Stage::kWaiting;
    return outputs;
  }

  Tensor once(const std::function<Tensor()>& make) {
    if (stage_ == Stage::kFirstRun) return kept_.emplace_back(outer_ != nullptr ? outer_->once(make) : make());
    require_same(next_kept_ < kept_.size());
    return kept_[next_kept_++];
  }

 private:
  enum class Stage { kFirstRun, kWaiting, kRunAgain };

  static void require_same(bool same) {
    if (!same) fail("recompute: the part ran other ops, or on other shapes, the second time");
  }

  std::vector<Tensor> run(const std::function<void(Node&)>& visit) {
    const Override<Part*> current(running, this);
    std::vector<Tensor> outputs;
    autograd::watch_recording([&] { outputs = function_(inputs_); }, visit);
    return outputs;
  }

  void run_again() {
    stage_ = Stage::kRunAgain;
    const auto collect = [&](Node& node) {
      require_same(backwards_.size() < shapes_.size() && node.shape == shapes_[backwards_.size()]);
      backwards_.push_back(std::exchange(node.backward, nullptr));
    };
    const Override<Generator> generator(default_generator(), generator_);
    in_batch_([&] { in_precision_([&] { run(collect); }); });
    require_same(backwards_.size() == shapes_.size() && next_kept_ == kept_.size());
    inputs_.clear();
    function_ = nullptr;
  }

  autograd::BackwardOfSum take_backward(size_t index) {
    if (stage_ == Stage::kFirstRun) fail("recompute: a part cannot call backward");
    if (stage_ == Stage::kWaiting) run_again();
    require_same(backwards_.size() == shapes_.size());  // An earlier pass may have failed.
    return std::exchange(backwards_[index], nullptr);
  }

  Recomputable function_;
  std::vector<Tensor> inputs_;
  Bookmark in_batch_ = BatchScope::bookmark(), in_precision_ = Autocast::bookmark();
  Generator generator_ = default_generator();

  Stage stage_ = Stage::kFirstRun;
  Part* outer_ = nullptr;      ///< For the first run alone.
  std::vector<Shape> shapes_;  ///< Of its nodes.
  std::vector<autograd::BackwardOfSum> backwards_;
  std::vector<Tensor> kept_;
  size_t next_kept_ = 0;
};

}  // namespace

std::vector<Tensor> recompute(const Recomputable& part, const std::vector<Tensor>& inputs) {
  return autograd::enabled() ? std::make_shared<Part>(part, inputs)->run_first() : part(inputs);
}

Tensor without_recomputing(const std::function<Tensor()>& make) {
  return Part::running != nullptr ? Part::running->once(make) : make();
}

}  // namespace lockstep
