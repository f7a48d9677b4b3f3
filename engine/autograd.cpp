#include "lockstep/engine/autograd.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "lockstep/engine/compute.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

using autograd::Node;

thread_local bool recording = true;
std::atomic<uint64_t> last_sequence = 0;

/// A call of watch_recording that is under way.
class Watcher {
 public:
  explicit Watcher(const std::function<void(Node&)>& visit)
      : visit_(visit), outer_(std::exchange(innermost, this)), was_recording_(std::exchange(recording, true)) {}
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() {
    innermost = outer_;
    recording = was_recording_;
  }

  static void show(Node& node) {
    for (const Watcher* each = innermost; each != nullptr; each = each->outer_) each->visit_(node);
  }

 private:
  static inline thread_local const Watcher* innermost = nullptr;

  const std::function<void(Node&)>& visit_;
  const Watcher* outer_;
  bool was_recording_;
};

void describe(Node& node, const Tensor& value) {
  node.shape = value.shape();
  node.order = value.order();
  node.device = value.device();
  node.dtype = value.dtype();
}

Tensor empty_like(const Node& node) { return Tensor::empty(node.shape, node.order, node.device, node.dtype); }

Accumulator& leaf_gradient(Node& leaf) {
  if (!leaf.gradient.buffer().defined()) leaf.gradient.set_buffer(empty_like(leaf));
  return leaf.gradient;
}

Node& leaf_of(const Tensor& tensor, std::string_view op) {
  if (!tensor.requires_grad() || !tensor.node()->is_leaf()) fail("{}: the tensor is not a leaf that requires grad", op);
  return *tensor.node();
}

Tensor record_node(Tensor output, const std::vector<Tensor>& inputs, bool takes_sum, autograd::BackwardOfSum backward) {
  if (!recording || !is_floating(output.dtype()) ||
      std::none_of(inputs.begin(), inputs.end(), std::mem_fn(&Tensor::requires_grad))) {
    return output;
  }
  auto node = std::make_shared<Node>();
  node->sequence = ++last_sequence;
  describe(*node, output);
  for (const Tensor& input : inputs) node->inputs.push_back(input.defined() ? input.node() : nullptr);
  node->backward = std::move(backward);
  node->takes_sum = takes_sum;
  Watcher::show(*node);
  Tensor result = output.detach();
  result.node() = std::move(node);
  return result;
}

}  // namespace

NoGrad::NoGrad() : was_enabled_(std::exchange(recording, false)) {}
NoGrad::~NoGrad() { recording = was_enabled_; }

Tensor Tensor::set_requires_grad(bool required) const {
  if (node() && leaf_of(*this, "set_requires_grad").packed) {
    fail("a parameter cannot be moved, frozen or thawed once parameters() has been called; do that first");
  }
  if (required && !is_floating(dtype())) fail("an {} tensor cannot have a gradient", name_of(dtype()));
  if (!required) {
    node() = nullptr;
    return *this;
  }
  if (!node()) node() = std::make_shared<Node>();
  describe(*node(), *this);
  node()->gradient = {};
  return *this;
}

Tensor Tensor::grad() const { return leaf_of(*this, "grad").gradient.buffer(); }

void Tensor::on_gradient(std::function<void(const Tensor&)> hook) const {
  leaf_of(*this, "on_gradient").hooks.push_back(std::move(hook));
}

void Tensor::backward() const {
  if (numel() != 1) fail("backward: shape {} is not a single value", shape().str());
  if (!requires_grad()) fail("backward: this value depends on nothing that requires a gradient");
  autograd::BackwardPass(*this).run(full(shape(), 1, device()));
}

namespace autograd {

bool enabled() { return recording; }

Tensor Gradient::buffer() {
  if (node_->is_leaf() && !leaf_gradient(*node_).adds()) {
    node_->gradient.mark_written();
    return node_->gradient.buffer();
  }
  return value_ = empty_like(*node_);
}

void Gradient::write_aside(const std::function<void(const Tensor& buffer)>& write) {
  const Tensor target = buffer();
  if (value_.defined()) return write(target);
  target.backend().aside([=] { write(target); });
}

Tensor record(Tensor output, const std::vector<Tensor>& inputs, Backward backward) {
  return record_node(
      std::move(output), inputs, false,
      [of_one = std::move(backward)](const Tensor& dy, const Tensor& /*second*/, Gradients d) { of_one(dy, d); });
}

Tensor record(Tensor output, const std::vector<Tensor>& inputs, BackwardOfSum backward) {
  return record_node(std::move(output), inputs, true, std::move(backward));
}

void watch_recording(const std::function<void()>& body, const std::function<void(Node&)>& visit) {
  const Watcher watcher(visit);
  body();
}

BackwardPass::BackwardPass(const Tensor& root) : root_(root.node()) {
  const auto reach = [&](const std::shared_ptr<Node>& node) {
    if (node && ++progress_[node.get()].uses_left == 1 && !node->is_leaf()) ops_.push_back(node);
  };
  reach(root_);
  for (size_t next = 0; next < ops_.size();) {
    const Node& op = *ops_[next++];
    if (!op.backward) fail("backward has already run through this computation, and freed what it saved");
    if (op.communicates) ++left_to_communicate_;
    for (const auto& input : op.inputs) reach(input);
  }
  std::sort(ops_.begin(), ops_.end(), [](const auto& a, const auto& b) { return a->sequence < b->sequence; });
}

bool BackwardPass::awaits(const Node& leaf) const {
  const auto found = progress_.find(&leaf);
  return found != progress_.end() && found->second.uses_left > 0;
}

void BackwardPass::run(const Tensor& seed, const std::function<void()>& after_leaf) {
  const NoGrad no_grad;
  kernels::Backend& backend = seed.backend();
  try {
    if (root_) deliver(*root_, seed, after_leaf);
    for (; !ops_.empty(); ops_.pop_back()) run_last_op(after_leaf);
  } catch (...) {
    backend.rejoin();
    throw;
  }
  backend.rejoin();
}

void BackwardPass::run_last_op(const std::function<void()>& after_leaf) {
  Node& op = *ops_.back();
  const auto inputs = std::move(op.inputs);
  std::vector<Gradient> gradients;
  gradients.reserve(inputs.size());
  for (const auto& input : inputs) gradients.emplace_back(input.get());
  {
    const BackwardOfSum backward = std::exchange(op.backward, nullptr);
    Progress output = std::exchange(progress_[&op], {});
    if (op.communicates && !output.gradient.defined()) output.gradient = Tensor::zeros(op.shape, op.device, op.dtype);
    if (output.gradient.defined()) backward(output.gradient, output.second_term, gradients);
  }
  if (op.communicates) --left_to_communicate_;
  for (const Gradient& gradient : gradients) {
    if (gradient) deliver(*gradient.node_, gradient.value_, after_leaf);
  }
}

/// `gradient` is undefined if the op wrote in place, or had nothing to give.
void BackwardPass::deliver(Node& node, const Tensor& gradient, const std::function<void()>& after_leaf) {
  Progress& progress = progress_[&node];
  if (gradient.defined()) {
    const Tensor term = compute::sum_to(gradient, node.shape);
    if (node.is_leaf()) {
      if (leaf_gradient(node).adds()) term.backend().rejoin();
      node.gradient.add(term);
    } else if (!progress.gradient.defined()) {
      progress.gradient = term;
    } else if (node.takes_sum && !progress.second_term.defined()) {
      progress.second_term = term;
    } else {
      progress.gradient = compute::map_as("accumulate", node.dtype, kernels::fn::Add{}, {progress.gradient, term});
    }
  }
  if (--progress.uses_left > 0 || !node.is_leaf()) return;
  node.reached = true;
  leaf_gradient(node).prepare_to_read();
  if (!node.hooks.empty()) node.device.backend().rejoin();
  for (const auto& hook : node.hooks) hook(node.gradient.buffer());
  if (after_leaf && left_to_communicate_ == 0) after_leaf();
}

}  // namespace autograd
}  // namespace lockstep
