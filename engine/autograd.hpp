#pragma once

#include <span>
#include <unordered_map>

#include "lockstep/engine/accumulator.hpp"

namespace lockstep {

/// While one lives, this thread records nothing for backward.
class NoGrad {
 public:
  NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

 private:
  bool was_enabled_;
};

namespace autograd {

bool enabled();

/// Where an op's backward function leaves the gradient of one input, by one of three means.
class Gradient {
 public:
  explicit Gradient(Node* node) : node_(node) {}

  /// Whether anything needs this gradient.
  explicit operator bool() const { return node_ != nullptr; }
  /// Hands over a tensor, which is summed over any axes that the input was broadcast along.
  void set(const Tensor& value) { value_ = value; }
  /// A tensor to overwrite, dense in the input's order. For a parameter it is, where possible, the bucket itself.
  Tensor buffer();
  /// Has `write` overwrite such a tensor. The rest of backward doesn't need a parameter's gradient, so a GPU computes
  /// that on the side. `write` must hold the tensors that it reads.
  void write_aside(const std::function<void(const Tensor& buffer)>& write);

 private:
  friend class BackwardPass;
  Node* node_;
  Tensor value_;
};

using Gradients = std::span<Gradient>;
using Backward = std::function<void(const Tensor& output_gradient, Gradients inputs)>;
/// For an op that can add the gradients of two uses of its output as it reads them. `second` may be undefined.
using BackwardOfSum = std::function<void(const Tensor& first, const Tensor& second, Gradients inputs)>;

/// One entry on the tape: an op's output, or a leaf.
struct Node {
  uint64_t sequence = 0;  ///< Zero for a leaf.
  Shape shape;
  Dims order;
  Device device;
  DType dtype = DType::kFloat32;

  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where no gradient is needed.
  BackwardOfSum backward;                     ///< Dropped, with the tensors it saved, once it has run.
  bool takes_sum = false;

  Accumulator gradient;  ///< A leaf's.
  std::vector<std::function<void(const Tensor&)>> hooks;
  bool packed = false;  ///< Whether a Parameters holds this leaf.

  bool reached = false;  ///< Whether any backward pass has come to this leaf.
  /// Whether `backward` waits for the other ranks. It then runs even if no gradient reaches it.
  bool communicates = false;

  bool is_leaf() const { return sequence == 0; }
};

/// Puts `output` on the tape, if any input needs a gradient. Undefined inputs are allowed.
/// The result is a new handle. `backward` may hold `output`, but not the result, which would be a cycle.
Tensor record(Tensor output, const std::vector<Tensor>& inputs, Backward backward);
Tensor record(Tensor output, const std::vector<Tensor>& inputs, BackwardOfSum backward);

/// Calls `body` with recording on, and shows `visit` each node that it records. Visitors further out then see the node.
void watch_recording(const std::function<void()>& body, const std::function<void(Node&)>& visit);

/// Runs the tape backwards from one tensor.
class BackwardPass {
 public:
  explicit BackwardPass(const Tensor& root);

  /// Whether a gradient is still on its way to this leaf. Before `run`: whether the root depends on it at all.
  bool awaits(const Node& leaf) const;
  /// `seed` is the gradient of the root. `after_leaf` is called each time that the work for a leaf's gradient has
  /// all been queued, some of it perhaps aside; but not while an op that communicates is still to come, since ranks
  /// whose leaves differ would then start their sums in different orders.
  void run(const Tensor& seed, const std::function<void()>& after_leaf = {});

 private:
  struct Progress {
    int uses_left = 0;
    Tensor gradient, second_term;
  };

  void run_last_op(const std::function<void()>& after_leaf);
  void deliver(Node& node, const Tensor& gradient, const std::function<void()>& after_leaf);

  std::shared_ptr<Node> root_;
  std::vector<std::shared_ptr<Node>> ops_;  ///< Earliest first.
  std::unordered_map<const Node*, Progress> progress_;
  int64_t left_to_communicate_ = 0;
};

}  // namespace autograd
}  // namespace lockstep
