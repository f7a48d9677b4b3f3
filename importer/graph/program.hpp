#pragma once

#include <memory>
#include <optional>

#include "lockstep/importer/graph/row.hpp"
#include "lockstep/kernels/pointwise.hpp"

namespace lockstep::nn {
class BatchNorm;
}

namespace lockstep::importer {

/// What the size of an axis depends on.
enum class Size {
  kFixed,
  kFree,       ///< Sizes of the inputs other than the batch's.
  kBatch,      ///< It is a multiple of the number of samples.
  kIrregular,  ///< That number, in another way.
  kValues,     ///< The values of a tensor.
};

/// What the archive says of a value, which is nothing unless it is a tensor.
struct Meta {
  bool is_tensor = false;
  /// Every floating type is float32 here, since Lockstep's precision decides what is stored.
  DType dtype = DType::kFloat32;
  /// As they were for the example that the model was exported with. The strides are PyTorch's.
  Shape shape;
  Dims strides;
  int64_t offset = 0;
  std::array<Size, kMaxRank> sizes{};

  bool has(Size size) const;
  /// The axis that the samples lie along, if there is exactly one.
  std::optional<int> batch_axis() const;
  /// The shape for so many samples, given those of the example.
  Shape shape_for(int64_t samples, int64_t example) const;
};

/// One use of an op.
struct Node {
  struct Argument {
    std::string name;
    Value value;
  };

  std::string name;          ///< As in "add", without the overload or the mark of an in-place op.
  std::string layer;         ///< The module that it came from, as in "encoder.0.norm".
  const Row* row = nullptr;  ///< Null if the op is not supported.
  /// In the row's order. PyTorch's `input` is called `self`.
  std::vector<Argument> arguments;
  std::vector<Id> outputs;
  bool in_place = false;
  bool has_gradient = true;  ///< False under torch.no_grad.
  uint32_t key = 0;          ///< Tells its random numbers from those of other nodes.

  // The passes fill in the rest.

  const Row* view = nullptr;       ///< For a write_back: the op that gave the part that was written to.
  bool across_ranks = false;       ///< Whether it reduces over the samples, and so over those of the other ranks too.
  bool channels_last = false;      ///< The order in which a dropout numbers a sample's elements.
  kernels::Activation activation;  ///< Fused into a BatchNorm or a dropout.
  const nn::BatchNorm* norm = nullptr;
  /// A BatchNorm whose result only this node read, and which it now applies itself. Its arguments end `arguments`.
  std::shared_ptr<Node> inner;
  bool feeds_products = false;  ///< Whether only Linears read its result, which can then be written in their type.
  std::vector<Id> last_uses;

  /// None if it has no such argument.
  const Value& operator[](std::string_view argument) const;
  void set(std::string_view argument, Value value);
  /// The value that an argument refers to, if it does.
  std::optional<Id> id_of(std::string_view argument) const;
  std::vector<Id> inputs() const;
  Kind kind() const { return row != nullptr ? row->kind : Kind::kPlain; }
  /// Whether an argument is given, and is not a literal zero or false.
  bool is_on(std::string_view argument) const;
};

/// The values that `value` refers to.
std::vector<Id> references_in(const Value& value);

/// A graph that torch.export has traced: nodes in the order that they run, each value made by one of them.
struct Program {
  struct Named {
    std::string name;
    Id id;
  };
  /// A tensor of the model's `state_dict`.
  struct State : Named {
    Tensor tensor;
    bool is_parameter = false;
  };

  std::vector<Meta> values;
  std::vector<Node> nodes;
  std::vector<Named> inputs, outputs;
  std::vector<State> state;
  /// Other tensors that the archive holds, and all that has been computed from those alone.
  std::vector<std::pair<Id, Value>> constants;
  /// The samples in the example.
  int64_t example_batch = 1;
  /// Where each stretch of nodes ends that backward is to compute again.
  std::vector<size_t> recomputed;

  Id add_value(Meta meta = {});
  const State* state_of(std::optional<Id> id) const;
  /// How many times each value is read, an output counting as once.
  std::vector<int> count_uses() const;
};

}  // namespace lockstep::importer
