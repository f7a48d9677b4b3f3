#pragma once

#include <algorithm>
#include <cstring>

#include "lockstep/engine/files.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/format.hpp"

namespace lockstep::test {

/// The bytes of a .npy file of version 1. `shape` is as Python prints it.
inline std::string npy_bytes(std::string_view type, std::string_view shape, std::string_view values,
                             bool fortran = false) {
  const std::string dict =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type, fortran ? "True" : "False", shape);
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(dict.size()) + '\0' + dict + std::string(values);
}

/// As numpy.save would, with `type` such as ">f8", whose values are T.
template <class T>
void write_npy(const std::string& file, const Tensor& array, const std::string& type, bool fortran = false) {
  Dims axes = Dims::iota(array.dim());
  if (fortran) std::ranges::reverse(axes);
  std::string bytes;
  for (const float value : permute(array, axes).to_vector()) {
    const auto stored = static_cast<T>(value);
    bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
    if (type[0] == '>') std::reverse(bytes.end() - sizeof stored, bytes.end());
  }
  replace_file(file, npy_bytes("'" + type + "'", array.shape().str(), bytes, fortran));
}

}  // namespace lockstep::test
