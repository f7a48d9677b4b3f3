#pragma once

#include <initializer_list>
#include <unordered_map>

#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/cuda/status.hpp"

namespace lockstep::kernels::cuda {

class Convolutions;
class Products;

struct KernelTraits {
  /// How many of its blocks the whole GPU runs at once.
  int64_t resident_blocks;
  /// Whether the code that this GPU runs for it waits in `begin_kernel`.
  bool may_start_early;
  /// Whether that code was compiled for a GPU that has the instructions of tiles.cuh.
  bool has_tiles;
};

/// cuDNN for convolutions, cuBLASLt for matrix products, and our own kernels, which compute in fp32, for the rest.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index);

  std::string description() const override { return properties_.name; }
  std::string hardware_id() const override;
  bool supports(Precision precision) const override;

  int64_t spare_bytes() const override;
  Allocator& allocator() override { return allocator_; }
  Allocator& pinned_allocator() override { return pinned_allocator_; }
  Stream& compute_stream() override { return *current_; }
  std::unique_ptr<Stream> make_stream() override;
  std::unique_ptr<Event> make_event() override;
  std::unique_ptr<Graph> capture(const std::function<void()>& body) override;
  bool capturing() const override { return capturing_; }
  void aside(std::function<void()> work) override;
  void rejoin() override;
  void rejoin_to(Stream& stream) override;
  void set_autotune(bool enabled) override { autotunes_ = enabled; }

  void map(const Pointwise& function, const Iteration& iteration) override;
  void reduce(const Reduction& problem) override;
  void run(const Routine& routine) override;
  void matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) override;
  void convolve(const Convolution& problem, const ConvolutionArrays& arrays) override;
  void pool(const Pooling& problem) override;
  void resample(const Resampling& problem) override;
  void cross_entropy(const CrossEntropy& problem) override;
  void update(const Update& problem) override;
  void nearest(const Nearest& problem) override;
  void invert(const Inversion& problem) override;
  void for_each_row(const RowJob& problem) override;
  void moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) override;
  void fused_forward(const Fused& problem, Elements y) override;
  void fused_backward(const Fused& problem, Terms dy, Elements dz, NormSums sums) override;
  void norm_backward(const Fused& problem, Elements dy, NormSums sums, Elements dx) override;
  void unpool_norm(const Pooling& pooling, const Fused& problem, NormSums sums) override;
  void centre(const Centring& problem) override;
  void fold(const Folding& problem) override;
  void along_rows(const RowPass& problem) override;
  void group_norm(const GroupNorm& problem) override;
  void for_each_cell(const CellJob& problem) override;
  int64_t widest_heads() override;
  void attend(const Attention& problem) override;

  /// The stream that work now goes to. Makes this GPU the calling thread's current one.
  cudaStream_t stream() { return static_cast<cudaStream_t>(current_->native_handle()); }
  int multiprocessors() const { return properties_.multiProcessorCount; }
  bool autotunes() const { return autotunes_; }
  const KernelTraits& traits_of(const void* kernel, int block_size, size_t shared_bytes);
  void add_bias(Elements matrix, int64_t rows, int64_t columns, Elements bias);
  /// `moments`, of so many arrays that follow each other.
  void moments_of_each(int64_t arrays, int64_t rows, int64_t channels, Elements x, Moments* out,
                       const PrepareNorm* next);

 private:
  /// A stream for work that is set aside, with what its latest work uses. Lanes are taken in turn, and one is rejoined
  /// before it is taken again, which bounds the memory that they keep.
  struct Lane {
    std::unique_ptr<Stream> stream;
    std::unique_ptr<Event> event;
    std::function<void()> work;
    std::vector<Buffer> memory;
  };

  void rejoin(Lane& lane);

  cudaDeviceProp properties_{};
  int index_;
  Allocator allocator_, pinned_allocator_;
  std::unique_ptr<Stream> compute_;
  Stream* current_;
  std::array<Lane, 4> lanes_;
  size_t next_lane_ = 0;
  bool capturing_ = false, autotunes_ = false;
  std::unordered_map<const void*, KernelTraits> traits_;
  // The libraries start on first use: a model without convolutions never pays for cuDNN.
  std::shared_ptr<Products> products_;
  std::shared_ptr<Convolutions> convolutions_;
};

/// The greatest power of two, up to `limit`, that divides every address.
inline int common_alignment(std::initializer_list<Elements> arrays, int limit) {
  auto bits = static_cast<std::uintptr_t>(limit);
  for (const Elements& array : arrays) bits |= reinterpret_cast<std::uintptr_t>(array.data);
  return static_cast<int>(bits & -bits);
}

}  // namespace lockstep::kernels::cuda
