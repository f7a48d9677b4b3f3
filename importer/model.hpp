#pragma once

#include <filesystem>

#include "lockstep/importer/options.hpp"
#include "lockstep/layers/module.hpp"

// A PyTorch model, read from the archive that torch.export writes. docs/models.md says what an archive may hold.
namespace lockstep::importer {

/// Its `state_dict` has PyTorch's names. It takes its inputs in order, and gives its outputs with their names.
class Model : public nn::MultiModule {
 public:
  /// Throws, with every reason at once, if the archive cannot be used faithfully.
  explicit Model(const std::filesystem::path& archive, const Options& options = {});
  ~Model() override;

  Tensors forward_many(const Tensors& inputs) override;
  bool is_static() const override { return true; }
  std::string title() const override;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  bool has_loss() const;
  /// Of the archive's loss.
  const std::vector<Port>& targets() const;
  /// For Task::joint_loss. It takes the targets in order.
  Tensor loss(const Tensors& outputs, const Tensors& targets);
  /// The name that `lockstep train` gives to the archive's loss, such as "cross-entropy", if it is one of those.
  std::string loss_kind() const;

  /// What the user should hear of, such as parameters that get no gradient.
  const std::vector<std::string>& warnings() const;

 private:
  struct Parts;
  void add_norms();

  std::unique_ptr<Parts> parts_;
};

/// Inputs, outputs, parameters, and all that stands in the way of training.
struct Inspection {
  std::string text, json;
  bool trains = false;
};
Inspection inspect(const std::filesystem::path& archive);

}  // namespace lockstep::importer
