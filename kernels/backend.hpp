#pragma once

#include <functional>
#include <memory>
#include <string>

#include "lockstep/kernels/allocator.hpp"
#include "lockstep/kernels/batch_norm.hpp"
#include "lockstep/kernels/dropout.hpp"
#include "lockstep/kernels/iteration.hpp"
#include "lockstep/kernels/matmul.hpp"
#include "lockstep/kernels/reduction.hpp"
#include "lockstep/kernels/sequences.hpp"
#include "lockstep/kernels/stopwatch.hpp"
#include "lockstep/kernels/stream.hpp"
#include "lockstep/kernels/update.hpp"
#include "lockstep/kernels/window.hpp"

namespace lockstep::kernels {

struct Attention;
struct CellJob;
struct Centring;
struct Folding;
struct GroupNorm;
struct Inversion;
struct Nearest;
struct Resampling;
struct RowJob;
struct RowPass;

/// y = dropout(activation(z)), with z = normalise(x) + residual, on dense (rows, channels) arrays of one type.
struct Fused {
  int64_t rows, channels;
  Elements x;
  const float* norm;  ///< A table of NormRow, or null.
  Elements residual;  ///< May be null.
  Activation activation;
  DropoutMask dropout;
  /// For backward, if only the sign of z matters: `residual` then holds y, which is taken for z.
  bool residual_is_z = false;
  /// On a GPU, for a Relu without dropout: a bit for each element, set where z is positive. Forward writes them, and
  /// backward then needs no residual. May be null.
  std::uint8_t* signs = nullptr;
  /// On a GPU, for a norm and a Relu without dropout: a table that normalises the residual. Backward then needs
  /// `signs`.
  const float* residual_norm = nullptr;

  /// The row of the norm table that z is computed with, or null to use `absent(row)`.
  LOCKSTEP_PORTABLE const float* norm_row(NormRow row) const {
    return norm == nullptr || (residual_is_z && (row == kScale || row == kShift)) ? nullptr : norm + row * channels;
  }
  LOCKSTEP_PORTABLE float absent(NormRow row) const { return row == kScale && !residual_is_z ? 1.F : 0.F; }
};

/// An array that is given as a sum, so that it need never be written out. `second` may be null.
struct Terms {
  Elements first, second;
};

/// Per channel, the sums of dz and of dz times the normalised x: the gradients of BatchNorm's bias and weight.
struct NormSums {
  float* bias = nullptr;
  float* weight = nullptr;
  float *residual_bias = nullptr, *residual_weight = nullptr;  ///< Those of the residual's norm, if it has one.
};

/// For each row of dense (rows, classes) logits: its weighted loss, its weight, and the loss's gradient.
/// A label outside the classes gives NaN.
struct CrossEntropy {
  int64_t rows, classes;
  Elements logits;
  const int32_t* labels;
  const float* class_weights;  ///< May be null.
  float *losses, *weights, *gradient;

  struct Target {
    int32_t label;
    float weight;
  };
  LOCKSTEP_PORTABLE Target target(int64_t row) const {
    const int32_t label = labels[row];
    if (label < 0 || label >= classes) return {0, kNaN};
    return {label, class_weights != nullptr ? class_weights[label] : 1.F};
  }
};

/// Copies the rows at `indices` of one dense array of words to another.
template <class Word>
struct TakeRowsOf {
  int64_t rows, width;
  const int32_t* indices;
  const Word* from;
  Word* to;

  LOCKSTEP_PORTABLE int64_t count() const { return rows * width; }
  LOCKSTEP_PORTABLE void operator()(int64_t index) const {
    const auto [row, column] = divide(index, width);
    to[index] = from[indices[row] * width + column];
  }
};
using TakeRows = TakeRowsOf<uint32_t>;

/// Small jobs, each a functor that is called for every index below its count().
using Routine = std::variant<PrepareNorm, CommitStatistics, PlanUpdate, TakeRows, PressStopwatch,
                             TakeRowsOf<std::uint8_t>, CountUp, RunningSums<float>, RunningSums<int64_t>, DrawNoise>;

/// Memory, streams and arithmetic on one device. Arithmetic is queued on the compute stream, and overwrites its
/// output. A back end only computes: its caller has checked the arguments, and never passes an empty problem.
class Backend : public Interface {
 public:
  /// As in "NVIDIA H100 80GB HBM3".
  virtual std::string description() const = 0;
  /// The same in every process that uses this piece of hardware.
  virtual std::string hardware_id() const = 0;
  virtual bool supports(Precision precision) const = 0;

  /// How much memory a data set may take, and still leave the model room. The CPU's data sets have their own caches.
  virtual int64_t spare_bytes() const = 0;
  virtual Allocator& allocator() = 0;
  /// Host memory that streams can copy from and to in the background.
  virtual Allocator& pinned_allocator() = 0;
  virtual Stream& compute_stream() = 0;
  virtual std::unique_ptr<Stream> make_stream() = 0;
  virtual std::unique_ptr<Event> make_event() = 0;
  /// Records the work that `body` queues, without running it.
  virtual std::unique_ptr<Graph> capture(const std::function<void()>& body) = 0;
  virtual bool capturing() const = 0;
  /// Calls `work`, and lets what it queues run beside the compute stream's later work, up to the next `rejoin`. Until
  /// then it keeps `work`, with the tensors that it holds, and whatever memory it allocated.
  virtual void aside(std::function<void()> work) = 0;
  virtual void rejoin() = 0;
  /// Makes later work on `stream` follow all that is aside, which the compute stream need then not wait for.
  virtual void rejoin_to(Stream& /*stream*/) { rejoin(); }
  /// Whether to time the libraries' plans for each new problem and take the fastest, deterministic or not.
  virtual void set_autotune(bool enabled) = 0;

  virtual void map(const Pointwise& function, const Iteration& iteration) = 0;
  virtual void reduce(const Reduction& problem) = 0;
  virtual void run(const Routine& routine) = 0;
  /// `bias` may be null.
  virtual void matmul(const Matmul& problem, Elements a, Elements b, Elements bias, Elements out) = 0;
  virtual void convolve(const Convolution& problem, const ConvolutionArrays& arrays) = 0;
  /// Does `problem.as_product(width)`.
  void convolve_by_product(const Convolution& problem, const ConvolutionArrays& arrays, int64_t width) {
    const auto [x, w, bias, y] = arrays;
    if (problem.pass == Convolution::Pass::kForward) return matmul(problem.as_product(width), x, w, bias, y);
    if (problem.pass == Convolution::Pass::kInputGradient) return matmul(problem.as_product(width), y, w, bias, x);
    matmul(problem.as_product(width), y, x, {}, w);
  }
  virtual void pool(const Pooling& problem) = 0;
  virtual void cross_entropy(const CrossEntropy& problem) = 0;
  virtual void update(const Update& problem) = 0;
  virtual void nearest(const Nearest& problem) = 0;
  virtual void invert(const Inversion& problem) = 0;
  virtual void for_each_row(const RowJob& problem) = 0;

  /// Of each channel of a dense (rows, channels) array. `next`, unless null, is then run in the same pass.
  virtual void moments(int64_t rows, int64_t channels, Elements x, Moments* out, const PrepareNorm* next) = 0;
  virtual void fused_forward(const Fused& problem, Elements y) = 0;
  /// From dy back to dz, unless that is null, and to `sums` if the problem has a norm.
  virtual void fused_backward(const Fused& problem, Terms dy, Elements dz, NormSums sums) = 0;
  /// From dy back to dx, which may be the same array. The problem has a norm, no dropout, and no activation but a kind
  /// of LeakyRelu. If it has a residual, that has a norm, there is no activation, and its gradient overwrites dy.
  virtual void norm_backward(const Fused& problem, Elements dy, NormSums sums, Elements dx) = 0;
  /// The gradient of a max pool, and then that of the bare norm before it. Both end in `pooling.x`.
  virtual void unpool_norm(const Pooling& pooling, const Fused& problem, NormSums sums) {
    pool(pooling);
    norm_backward(problem, pooling.x, sums, pooling.x);
  }

  // A back end need not have the rest. One that lacks a kernel throws when it is asked for it.

  virtual void resample(const Resampling& /*problem*/) { lacks("resampling"); }
  virtual void along_rows(const RowPass& /*problem*/) { lacks("functions of rows"); }
  virtual void group_norm(const GroupNorm& /*problem*/) { lacks("GroupNorm"); }
  virtual void for_each_cell(const CellJob& /*problem*/) { lacks("recurrent cells"); }
  virtual void centre(const Centring& /*problem*/) { lacks("centring"); }
  virtual void fold(const Folding& /*problem*/) { lacks("folding a norm"); }

  /// The widest heads that `attend` takes.
  virtual int64_t widest_heads() { return 0; }
  virtual void attend(const Attention& /*problem*/) { lacks("attention"); }

 private:
  [[noreturn]] void lacks(const char* kernel) const;
};

}  // namespace lockstep::kernels
