#pragma once

#include <concepts>

#include "lockstep/engine/parameters.hpp"
#include "lockstep/engine/state_dict.hpp"
#include "lockstep/engine/tensors.hpp"

namespace lockstep::nn {

/// A layer or a model. Register its parts in the constructor, and write `forward` in plain C++:
///
///     struct Net : nn::Module {
///       nn::Linear& fc = add("fc", nn::Linear(5, 2));
///       Tensor forward(const Tensor& x) override { return relu(fc(x)); }
///     };
///
/// One that takes or gives several tensors derives from MultiModule.
class Module {
 public:
  Module() = default;
  Module(Module&&) = default;
  Module& operator=(Module&&) = delete;
  virtual ~Module() = default;

  virtual Tensor forward(const Tensor& x) = 0;
  Tensor operator()(const Tensor& x) { return forward(x); }
  /// What training, evaluation and prediction call. Unless overridden, it takes one input and gives one output.
  virtual Tensors forward_many(const Tensors& inputs);
  Tensors operator()(const Tensors& inputs) { return forward_many(inputs); }
  /// The short way to write `forward_many` for one input and its structure, such as an octree.
  virtual Tensor forward_with(const Tensor& x, const std::vector<Tensor>& /*structure*/) { return forward(x); }

  /// Whether forward runs the same ops on every rank and in every step, and reads no tensor's values on the host.
  /// Saying so lets a GPU replay whole steps from a graph.
  virtual bool is_static() const { return false; }

  /// For logs and reports. Unless overridden, the name of its class.
  virtual std::string title() const;

  /// Everything that the module has learnt, under PyTorch's names. The tensors are the module's own.
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state) const { load_state(state_dict(), state); }

  /// What an optimizer trains. The first call packs the parameters into flat buffers, so move the module to its
  /// device, and freeze what is not to be trained, before then.
  std::shared_ptr<Parameters> parameters();
  void to(Device device) const;
  void freeze() const;
  /// Freezes the parameters that match. A BatchNorm that has none left to train also keeps its statistics: it runs as
  /// in evaluation from then on.
  void freeze(const std::string& pattern);
  /// Those, frozen or not, whose own name or whose layer's matches a shell's pattern, such as "*.bias" or "layer[12]".
  /// Throws if there are none.
  std::vector<Tensor> parameters_matching(const std::string& pattern) const;
  int64_t frozen_values() const;

  bool is_training() const { return training_ && !keeps_statistics_; }
  void train(bool training = true);
  void eval() { train(false); }

  /// Calls `visit` on this module and on each one inside it.
  void for_each_module(const std::function<void(Module&)>& visit);

 protected:
  /// Takes the values to start from, and returns the parameter.
  Tensor add_parameter(std::string name, const Tensor& values);
  /// State that is saved and moved with the module, but not trained.
  Tensor add_buffer(std::string name, const Tensor& values);
  void add_statistics(std::shared_ptr<RunningStatistics> statistics);
  /// Has the optimizer keep them up, without giving their tensors names.
  void track_statistics(std::shared_ptr<RunningStatistics> statistics) { statistics_ = std::move(statistics); }

  /// The reference stays valid when this module is moved.
  template <std::derived_from<Module> M>
  M& add(std::string name, M child) {
    return add(std::move(name), std::make_shared<M>(std::move(child)));
  }
  /// For a child that is used in more than one place.
  template <std::derived_from<Module> M>
  M& add(std::string name, const std::shared_ptr<M>& child) {
    require_new_name(name);
    children_.emplace_back(std::move(name), child);
    return *child;
  }

 private:
  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;

  void require_new_name(const std::string& name) const;
  /// In the order of registration, a module's own before its children's.
  Named<Tensor> collect(Named<Tensor> Module::*kind, const std::string& prefix = "") const;
  Named<Tensor> named_tensors() const { return collect(&Module::tensors_); }

  Named<Tensor> tensors_, own_parameters_;
  Named<std::shared_ptr<Module>> children_;
  std::shared_ptr<RunningStatistics> statistics_;
  std::shared_ptr<Parameters> parameters_;
  bool training_ = true, keeps_statistics_ = false;
};

/// A module with several inputs or outputs:
///
///     Tensors forward_many(const Tensors& inputs) override {
///       const Tensor features = trunk(inputs["image"]) + gather(table, inputs["site"]);
///       return {{"height", height(features)}, {"species", species(features)}};
///     }
class MultiModule : public Module {
 public:
  Tensors forward_many(const Tensors& inputs) override = 0;
  /// Throws unless it gives one output.
  Tensor forward(const Tensor& x) final;
};

}  // namespace lockstep::nn
