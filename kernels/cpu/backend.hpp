#pragma once

#include "lockstep/kernels/backend.hpp"

namespace lockstep::kernels::cpu {

/// oneDNN for convolutions and matrix products, and our own threaded, vectorised loops for the rest. It takes
/// arrays of fp32, and of bf16 if it supports that; `map` also converts from and to the other types.
class CpuBackend final : public Backend {
 public:
  CpuBackend();

  std::string description() const override;
  std::string hardware_id() const override { return "cpu"; }
  bool supports(Precision precision) const override;

  int64_t spare_bytes() const override { return 0; }
  Allocator& allocator() override { return allocator_; }
  Allocator& pinned_allocator() override { return allocator_; }
  Stream& compute_stream() override { return *stream_; }
  std::unique_ptr<Stream> make_stream() override;
  std::unique_ptr<Event> make_event() override;
  std::unique_ptr<Graph> capture(const std::function<void()>& body) override;
  bool capturing() const override { return false; }
  void aside(std::function<void()> work) override { work(); }
  void rejoin() override {}
  void set_autotune(bool /*enabled*/) override {}

  void map(const Pointwise& function, const Iteration& iteration) override;
  void reduce(const Reduction& problem) override;
  void run(const Routine& routine) override;
  void matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) override;
  void convolve(const Convolution& problem, const ConvolutionArrays& arrays) override;
  void pool(const Pooling& problem) override;
  void resample(const Resampling& given) override;
  void cross_entropy(const CrossEntropy& problem) override;
  void update(const Update& problem) override;
  void nearest(const Nearest& problem) override;
  void invert(const Inversion& problem) override;
  void for_each_row(const RowJob& problem) override;
  void moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) override;
  void fused_forward(const Fused& problem, Elements y) override;
  void fused_backward(const Fused& problem, Terms dy, Elements dz, NormSums sums) override;
  void norm_backward(const Fused& problem, Elements dy, NormSums sums, Elements dx) override;
  void fold(const Folding& problem) override;
  void along_rows(const RowPass& given) override;
  void group_norm(const GroupNorm& problem) override;
  void for_each_cell(const CellJob& problem) override;

 private:
  Allocator allocator_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace lockstep::kernels::cpu
