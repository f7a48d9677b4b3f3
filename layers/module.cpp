#include "lockstep/layers/module.hpp"

#include <cxxabi.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep::nn {
namespace {

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

}  // namespace

Tensors Module::forward_many(const Tensors& inputs) {
  std::vector<Tensor> structure;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs.name(i) != kStructure) {
      fail("{} takes one input, but was given {}; derive it from nn::MultiModule", title(), inputs.str());
    }
    structure.push_back(inputs[i]);
  }
  return {forward_with(inputs[0], structure)};
}

Tensor MultiModule::forward(const Tensor& x) {
  const Tensors outputs = forward_many({x});
  if (outputs.size() != 1) fail("{} gives {}, where one is needed; call its forward_many", title(), outputs.str());
  return outputs[0];
}

std::string Module::title() const {
  const char* mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                     std::free);
  const std::string name = plain ? plain.get() : mangled;
  return name.substr(name.rfind(':', name.find('<')) + 1);
}

StateDict Module::state_dict() const {
  const Named<Tensor> named = named_tensors();
  return {named.begin(), named.end()};
}

std::shared_ptr<Parameters> Module::parameters() {
  if (parameters_) return parameters_;
  // Shared tensors and layers have several names, and are listed once.
  std::vector<Tensor> trained;
  for (const auto& entry : named_tensors()) {
    const auto same = [&](const Tensor& other) { return other.is_same(entry.second); };
    if (entry.second.requires_grad() && std::none_of(trained.begin(), trained.end(), same)) {
      trained.push_back(entry.second);
    }
  }
  std::vector<std::shared_ptr<RunningStatistics>> statistics;
  for_each_module([&](const Module& module) {
    if (module.statistics_ && !module.keeps_statistics_ &&
        std::find(statistics.begin(), statistics.end(), module.statistics_) == statistics.end()) {
      statistics.push_back(module.statistics_);
    }
  });
  return parameters_ = std::make_shared<Parameters>(std::move(trained), std::move(statistics));
}

void Module::to(Device device) const {
  for (const auto& [name, tensor] : named_tensors()) {
    if (tensor.device() != device) tensor.rebind(tensor.to(device));
  }
}

void Module::freeze() const {
  for (const auto& [name, tensor] : named_tensors()) tensor.set_requires_grad(false);
}

void Module::freeze(const std::string& pattern) {
  for (const Tensor& tensor : parameters_matching(pattern)) tensor.set_requires_grad(false);
  for_each_module([](Module& module) {
    const auto is_trained = [](const auto& entry) { return entry.second.requires_grad(); };
    if (module.statistics_ && !module.tensors_.empty() && std::ranges::none_of(module.tensors_, is_trained)) {
      module.keeps_statistics_ = true;
    }
  });
}

std::vector<Tensor> Module::parameters_matching(const std::string& pattern) const {
  std::vector<Tensor> found;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : collect(&Module::own_parameters_)) {
    if (matches(pattern, name)) found.push_back(tensor);
    names.push_back(name);
  }
  if (found.empty()) fail("'{}' matches no parameter of {}, which has {}", pattern, title(), list_some(names, 12));
  return found;
}

int64_t Module::frozen_values() const {
  std::set<const float*> seen;  // A shared tensor has several names.
  int64_t count = 0;
  for (const auto& [name, tensor] : collect(&Module::own_parameters_)) {
    if (!tensor.requires_grad() && seen.insert(tensor.data()).second) count += tensor.numel();
  }
  return count;
}

void Module::train(bool training) {
  for_each_module([=](Module& module) { module.training_ = training; });
}

void Module::for_each_module(const std::function<void(Module&)>& visit) {
  visit(*this);
  for (const auto& [name, child] : children_) child->for_each_module(visit);
}

Tensor Module::add_parameter(std::string name, const Tensor& values) {
  own_parameters_.emplace_back(name, values);
  return add_buffer(std::move(name), values).set_requires_grad();
}

Tensor Module::add_buffer(std::string name, const Tensor& values) {
  require_new_name(name);
  return tensors_.emplace_back(std::move(name), values).second;
}

void Module::add_statistics(std::shared_ptr<RunningStatistics> statistics) {
  add_buffer("running_mean", statistics->mean);
  add_buffer("running_var", statistics->variance);
  add_buffer("num_batches_tracked", statistics->batches);
  track_statistics(std::move(statistics));
}

void Module::require_new_name(const std::string& name) const {
  const auto taken = [&](const auto& entry) { return entry.first == name; };
  if (std::any_of(tensors_.begin(), tensors_.end(), taken) || std::any_of(children_.begin(), children_.end(), taken)) {
    fail("the module already has a part named {}", name);
  }
}

Module::Named<Tensor> Module::collect(Named<Tensor> Module::*kind, const std::string& prefix) const {
  Named<Tensor> named;
  for (const auto& [name, tensor] : this->*kind) named.emplace_back(prefix + name, tensor);
  for (const auto& [name, child] : children_) {
    const Named<Tensor> inner = child->collect(kind, name.empty() ? prefix : prefix + name + ".");
    named.insert(named.end(), inner.begin(), inner.end());
  }
  return named;
}

}  // namespace lockstep::nn
