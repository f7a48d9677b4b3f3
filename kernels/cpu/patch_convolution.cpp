#include "lockstep/kernels/cpu/patch_convolution.hpp"

#include <cstring>
#include <span>
#include <vector>

#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/parallel.hpp"
#include "lockstep/kernels/device.hpp"

// oneDNN's convolutions in bf16 want many channels, and for the weight's gradient long rows too. Its products do not
// mind, so the patches of some positions at a time are written out as a matrix.
namespace lockstep::kernels::cpu {
namespace {

using Pass = Convolution::Pass;
using Value = uint16_t;

/// The values of one load or store. Arrays have that much to spare at their ends.
constexpr int64_t kVector = 32;

bool pays(const Convolution& problem) {
  constexpr int64_t kFewChannels = 8, kShortRow = 16;
  if (problem.precision != Precision::kBf16 || problem.groups > 1 || problem.pass == Pass::kInputGradient) return false;
  return problem.in_channels <= kFewChannels ||
         (problem.pass == Pass::kWeightGradient && problem.window.axes[2].output <= kShortRow);
}

/// A copy of x with its padding, from which a patch is a few runs of neighbouring values.
class Patches {
 public:
  Patches(const Convolution& problem, const Value* x, Allocator& allocator)
      : axes_(problem.window.axes), size_(problem.patch_size()) {
    const auto& [d, h, w] = axes_;
    steps_[2] = problem.in_channels;
    for (int axis = 2; axis > 0; --axis)
      steps_[axis - 1] = steps_[axis] * (axes_[axis].input + 2 * axes_[axis].padding);
    sample_ = steps_[0] * (d.input + 2 * d.padding);
    const int64_t taps_in_run = w.dilation == 1 ? w.kernel : 1;
    run_ = taps_in_run * problem.in_channels;
    for (int64_t tap = 0; tap < d.kernel * h.kernel * w.kernel; tap += taps_in_run) {
      starts_.push_back(offset_of(tap / w.kernel / h.kernel * d.dilation, tap / w.kernel % h.kernel * h.dilation,
                                  tap % w.kernel * w.dilation));
    }
    padded_ = allocator.allocate((problem.batch * sample_ + kVector) * int64_t{sizeof(Value)});
    const int64_t line = w.input * problem.in_channels, lines = d.input * h.input;
    parallel_for(problem.batch, [&](int64_t sample) {
      Value* own = reinterpret_cast<Value*>(padded_.get()) + sample * sample_;
      std::fill_n(own, sample_, 0);
      for (int64_t i = 0; i < lines; ++i)
        std::copy_n(x + (sample * lines + i) * line, line,
                    own + offset_of(i / h.input + d.padding, i % h.input + h.padding, w.padding));
    });
  }

  /// A row for each of the positions [first, end), filled up with zeros to `width`. It writes nothing beyond them.
  void write(int64_t first, int64_t end, int64_t width, Value* out) const {
    run_ <= kShort ? write_in<kShort>(first, end, width, out) : write_in<kVector>(first, end, width, out);
  }

 private:
  static constexpr int64_t kShort = 8;

  int64_t offset_of(int64_t i, int64_t j, int64_t k) const { return i * steps_[0] + j * steps_[1] + k * steps_[2]; }

  template <int64_t Piece>
  void write_in(int64_t first, int64_t end, int64_t width, Value* out) const {
    const auto [d, h, w] = axes_;  // Copies, which the stores cannot be taken to change.
    const std::span<const int64_t> starts = starts_;
    const int64_t run = run_, step = w.stride * steps_[2];
    const bool has_zeros = width > size_;
    std::vector<Value> last(width + kVector);
    for (int64_t position = first; position < end;) {
      const auto [line, column] = divide(position, w.output);
      const auto [plane, row] = divide(line, h.output);
      const Value* corner = reinterpret_cast<const Value*>(padded_.get()) + plane / d.output * sample_ +
                            offset_of(plane % d.output * d.stride, row * h.stride, column * w.stride);
      for (const int64_t stop = std::min(end, (line + 1) * w.output); position < stop;
           ++position, corner += step, out += width) {
        write_row<Piece>(corner, starts, run, has_zeros, position + 1 < end ? out : last.data());
      }
    }
    std::copy_n(last.data(), width, out - width);
  }

  /// Each store goes beyond what it is for, and the next one covers that.
  template <int64_t Piece>
  static void write_row(const Value* corner, std::span<const int64_t> starts, int64_t run, bool has_zeros, Value* out) {
    for (const int64_t start : starts) {
      for (int64_t i = 0; i < (Piece == kShort ? 1 : run); i += Piece)
        std::memcpy(out + i, corner + start + i, Piece * sizeof(Value));
      out += run;
    }
    if (has_zeros) std::memset(out, 0, kVector * sizeof(Value));
  }

  std::array<WindowAxis, 3> axes_;
  std::array<int64_t, 3> steps_{};
  int64_t size_, sample_, run_;
  std::vector<int64_t> starts_;
  Buffer padded_;
};

}  // namespace

bool convolve_by_patches(const Convolution& problem, const ConvolutionArrays& arrays, Backend& backend) {
  if (!pays(problem)) return false;
  constexpr int64_t kInCache = 1 << 18;
  const bool is_forward = problem.pass == Pass::kForward;
  const int64_t size = problem.patch_size(), width = round_up(size, kVector), outputs = problem.out_channels;
  const int64_t threads = cpu_threads(), total = problem.positions();
  const int64_t least_rows = std::min<int64_t>(8 * outputs, 512);  // Fewer would not pay for a pass over the weights.
  const int64_t rows =
      round_up(ceil_div(total, ceil_div(total, threads * std::max(kInCache / (width + outputs), least_rows))), kVector);
  Allocator& allocator = backend.allocator();
  const Patches patches(problem, arrays.x.as<Value>(), allocator);
  const Buffer matrix = allocator.allocate(rows * width * int64_t{sizeof(Value)});
  const Buffer wide = allocator.allocate(width > size ? outputs * width * size_of(arrays.w.dtype) : 0);
  const Elements x{matrix.get(), DType::kBFloat16}, w = width > size ? Elements{wide.get(), arrays.w.dtype} : arrays.w;
  for (int64_t output = 0; output < outputs && is_forward && width > size; ++output) {
    std::fill_n(std::copy_n(arrays.w.as<Value>() + output * size, size, w.as<Value>() + output * width), width - size,
                0);
  }
  for (int64_t first = 0; first < total; first += rows) {
    const int64_t count = std::min(rows, total - first), tasks = std::min(count, threads);
    parallel_simd(tasks, [&](int64_t task) {
      const int64_t begin = task * count / tasks, end = (task + 1) * count / tasks;
      patches.write(first + begin, first + end, width, x.as<Value>() + begin * width);
      // The product's own stores would each wait for memory.
      if (is_forward) std::fill_n(arrays.y.as<Value>() + (first + begin) * outputs, (end - begin) * outputs, 0);
    });
    Matmul product = Convolution{problem.pass, count, width, outputs, {}, problem.precision}.as_product(width);
    product.accumulates = !is_forward && first > 0;
    const Elements y = arrays.y + first * outputs;
    is_forward ? backend.matmul(product, x, w, arrays.bias, y) : backend.matmul(product, y, x, {}, w);
  }
  if (!is_forward && width > size) copy_block({w, width, 1}, {arrays.w, size, 1}, {outputs, size});
  return true;
}

}  // namespace lockstep::kernels::cpu
