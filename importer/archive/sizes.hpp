#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>

#include "lockstep/importer/graph/program.hpp"

namespace lockstep::importer {

/// Reads the sizes of tensors, which an archive gives as SymPy's formulas in the sizes of the inputs.
class Sizes {
 public:
  /// Takes the symbols from an input's "tensor_meta". Those of its first axis stand for the batch.
  void add_input(const nlohmann::json& meta);
  Meta read(const nlohmann::json& meta) const;

 private:
  struct Symbol {
    int64_t example;
    bool is_batch;
  };
  class Formula;

  std::pair<int64_t, Size> read_size(const nlohmann::json& size) const;

  std::map<std::string, Symbol, std::less<>> symbols_;
};

/// The type that Lockstep computes in, for one of PyTorch's numbers for types. Throws if there is none.
DType dtype_of(int64_t code);

}  // namespace lockstep::importer
