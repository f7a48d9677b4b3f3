#include "lockstep/importer/aten/call.hpp"

#include <algorithm>

#include "lockstep/engine/layout.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {

const Value& Call::operator[](std::string_view name) const {
  const size_t index = std::ranges::find(node.arguments, name, &Node::Argument::name) - node.arguments.begin();
  return index < values.size() ? values[index] : node[name];
}

int Call::axis(std::string_view name) const { return resolve_axis(node.name, integer(name), x().shape()); }

Tensor Call::operand(std::string_view name, const Tensor& beside) const {
  const TensorOrNumber value = (*this)[name].operand();
  if (value.tensor() != nullptr) return *value.tensor();
  return value.beside(beside.defined() ? beside : Tensor::empty({0}, device, DType::kInt64));
}

Call Call::inner() const {
  return {program, *node.inner, List(values.end() - std::ssize(node.inner->arguments), values.end()), device};
}

void Call::refuse(std::string_view name) const {
  if (node.is_on(name)) fail("its argument {} is not supported", name);
}

}  // namespace lockstep::importer
