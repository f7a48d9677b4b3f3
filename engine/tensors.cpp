#include "lockstep/engine/tensors.hpp"

#include <algorithm>

#include "lockstep/kernels/error.hpp"
#include "lockstep/kernels/text.hpp"

namespace lockstep {

Tensors::Tensors(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) add(entry);
}

void Tensors::add(Entry entry) {
  tensors_.push_back(std::move(entry.tensor));
  names_.push_back(std::move(entry.name));
}

const Tensor& Tensors::operator[](size_t index) const {
  if (index >= size()) fail("there is no tensor {} among {}", index, str());
  return tensors_[index];
}

const Tensor& Tensors::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) fail("there is no tensor named {} among {}", name, str());
  return tensors_[found - names_.begin()];
}

std::string Tensors::str() const {
  std::vector<std::string> each;
  each.reserve(size());
  for (size_t i = 0; i < size(); ++i) {
    each.push_back(names_[i] + (names_[i].empty() ? "" : " ") +
                   (tensors_[i].defined() ? tensors_[i].shape().str() : "undefined"));
  }
  return fmt::format("{}: {}", counted(std::ssize(tensors_), "tensor"), list_some(each));
}

}  // namespace lockstep
