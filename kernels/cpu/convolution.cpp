#include <algorithm>
#include <map>
#include <tuple>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/blocks.hpp"
#include "lockstep/kernels/cpu/direct_convolution.hpp"
#include "lockstep/kernels/cpu/onednn.hpp"
#include "lockstep/kernels/cpu/patch_convolution.hpp"
#include "lockstep/kernels/cpu/signal_shield.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/device.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::kernels::cpu {
namespace {

using dnnl::memory;
using Pass = Convolution::Pass;

using cpu::to_dnnl;
memory::dims to_dnnl(const Dims& dims) { return {dims.begin(), dims.end()}; }

memory::desc channels_last(int64_t outer, int64_t channels, const Dims& spatial, memory::data_type type) {
  constexpr memory::format_tag kTags[] = {memory::format_tag::nwc, memory::format_tag::nhwc, memory::format_tag::ndhwc};
  return {to_dnnl(Dims{outer, channels}.joined(spatial)), type, kTags[spatial.size() - 1]};
}

/// With groups, oneDNN wants an axis for them.
memory::desc weights(const Convolution& problem, memory::data_type type, bool any_layout) {
  using enum memory::format_tag;
  constexpr memory::format_tag kTags[2][3] = {{owi, ohwi, odhwi}, {gowi, gohwi, godhwi}};
  const int rank = problem.window.rank;
  const bool grouped = problem.groups > 1;
  const Dims dims =
      Dims{problem.groups, problem.out_channels / problem.groups, problem.in_channels / problem.groups}.joined(
          problem.window.last(rank, &WindowAxis::kernel));
  return {to_dnnl(dims.slice(grouped ? 0 : 1, dims.size())), type, any_layout ? any : kTags[grouped ? 1 : 0][rank - 1]};
}

/// Given a stride, and channels that don't fill its vectors, this one of oneDNN 2.6's implementations writes beyond
/// each thread's scratch memory.
bool overruns(const Convolution& problem, std::string_view implementation) {
  return implementation.starts_with("jit_1x1") && problem.pass == Pass::kWeightGradient &&
         problem.in_channels / problem.groups % 16 != 0 && problem.window.volume(&WindowAxis::stride) > 1;
}

/// This one of oneDNN 3.13 takes a depthwise convolution a channel at a time, and is fifty times slower than the next.
bool crawls(const Convolution& problem, std::string_view implementation) {
  return implementation.starts_with("brgconv_strided") && problem.groups == problem.in_channels && problem.groups > 1;
}

/// One pass of one convolution. Activations are used where they lie; weights are reordered to or from the blocked
/// layout that the primitive prefers.
class Plan {
 public:
  Plan(const Convolution& problem, bool has_bias) : pass_(problem.pass) {
    const auto along = [&](int64_t WindowAxis::*field) { return problem.window.last(problem.window.rank, field); };
    const memory::data_type type = to_dnnl(storage_type(problem.precision));
    const memory::data_type w_type = pass_ == Pass::kWeightGradient ? memory::data_type::f32 : type;
    x_ = channels_last(problem.batch, problem.in_channels, along(&WindowAxis::input), type);
    y_ = channels_last(problem.batch, problem.out_channels, along(&WindowAxis::output), type);
    w_ = weights(problem, w_type, false);
    if (has_bias) bias_ = memory::desc({problem.out_channels}, type, memory::format_tag::x);
    const memory::dims strides = to_dnnl(along(&WindowAxis::stride));
    const memory::dims padding = to_dnnl(along(&WindowAxis::padding));
    memory::dims gaps = to_dnnl(along(&WindowAxis::dilation));
    for (auto& gap : gaps) --gap;  // oneDNN counts the elements between taps.

    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const auto is_sound = [&](std::string_view implementation) {
      return !overruns(problem, implementation) && !crawls(problem, implementation);
    };
    const auto forward = describe<dnnl::convolution_forward>(
        std::tuple(dnnl::prop_kind::forward_training, kDirect, x_, weights(problem, type, true), bias_, y_, strides,
                   gaps, padding, padding),
        {}, is_sound);
    const auto backward = std::tuple(kDirect, x_, weights(problem, w_type, true), y_, strides, gaps, padding, padding);
    if (pass_ == Pass::kForward) {
      adopt(forward, forward.weights_desc());
    } else if (pass_ == Pass::kInputGradient) {
      const auto description = describe<dnnl::convolution_backward_data>(backward, {}, is_sound, forward);
      adopt(description, description.weights_desc());
    } else {
      const auto description = describe<dnnl::convolution_backward_weights>(backward, {}, is_sound, forward);
      adopt(description, description.diff_weights_desc());
    }
  }

  void execute(Allocator& allocator, void* x_data, void* w_data, void* bias_data, void* y_data) const {
    const Buffer scratch_buffer = allocator.allocate(static_cast<int64_t>(scratch_.get_size()));
    const Buffer blocked_buffer = allocator.allocate(static_cast<int64_t>(blocked_w_.get_size()));
    const memory x(x_, engine(), x_data), y(y_, engine(), y_data), bias(bias_, engine(), bias_data);
    const memory scratch(scratch_, engine(), scratch_buffer.get());
    memory w(w_, engine(), w_data), blocked(blocked_w_, engine(), blocked_buffer.get());

    const SignalShield shield;
    dnnl::stream stream(engine());
    const auto run = [&](std::unordered_map<int, memory> arguments) {
      arguments.emplace(DNNL_ARG_SCRATCHPAD, scratch);
      primitive_.execute(stream, arguments);
    };
    if (pass_ == Pass::kWeightGradient) {
      run({{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_DIFF_WEIGHTS, blocked}});
      reorder_.execute(stream, blocked, w);
    } else if (pass_ == Pass::kInputGradient) {
      reorder_.execute(stream, w, blocked);
      run({{DNNL_ARG_DIFF_DST, y}, {DNNL_ARG_WEIGHTS, blocked}, {DNNL_ARG_DIFF_SRC, x}});
    } else {
      reorder_.execute(stream, w, blocked);
      run({{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, blocked}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y}});
    }
    stream.wait();
  }

 private:
  void adopt(const dnnl::primitive_desc& description, const memory::desc& blocked_w) {
    primitive_ = dnnl::primitive(description);
    scratch_ = description.scratchpad_desc();
    blocked_w_ = blocked_w;
    const bool inwards = pass_ != Pass::kWeightGradient;
    reorder_ = dnnl::reorder(
        dnnl::reorder::primitive_desc(engine(), inwards ? w_ : blocked_w_, engine(), inwards ? blocked_w_ : w_));
  }

  Pass pass_;
  memory::desc x_, w_, bias_, y_, blocked_w_, scratch_;
  dnnl::primitive primitive_;
  dnnl::reorder reorder_;
};

void add_to_rows(Elements x, int64_t rows, int64_t channels, Elements bias) {
  const Tiling tiling(rows, channels);
  const Window32 biases(bias, channels);
  const Lanes repeated =
      tiling.repeat([values = biases.read(0, channels)](int64_t channel) { return values[channel]; });
  parallel_simd(tiling.tasks(), [&](int64_t task) {
    const Window32 tiles(x, tiling.width());
    tiling.for_each_tile(task, [&, terms = repeated.data()](int64_t offset, int64_t length) {
      const float* in = tiles.read(offset, length);
      float* out = tiles.place(offset);
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) out[i] = in[i] + terms[i];
      tiles.write(offset, length);
    });
  });
}

/// oneDNN has only slow, general code for the input's gradient of some dilated convolutions in fp32. Without a stride,
/// that gradient is also a forward pass, with the kernel mirrored and the channels swapped.
bool is_better_mirrored(const Convolution& problem) {
  const auto overhangs = [](const WindowAxis& axis) { return axis.padding > axis.dilation * (axis.kernel - 1); };
  return problem.pass == Pass::kInputGradient && problem.precision == Precision::kFp32 && problem.groups == 1 &&
         problem.window.volume(&WindowAxis::dilation) > 1 && problem.window.volume(&WindowAxis::stride) == 1 &&
         std::ranges::none_of(problem.window.axes, overhangs);
}

void convolve_mirrored(const Convolution& problem, const ConvolutionArrays& arrays, Backend& backend) {
  Convolution mirrored{Pass::kForward,      problem.batch,  problem.out_channels,
                       problem.in_channels, problem.window, problem.precision};
  for (WindowAxis& axis : mirrored.window.axes) {
    std::swap(axis.input, axis.output);
    axis.padding = axis.dilation * (axis.kernel - 1) - axis.padding;
  }
  const int64_t taps = problem.window.volume(&WindowAxis::kernel), in = problem.in_channels, out = problem.out_channels;
  const Buffer buffer = backend.allocator().allocate(taps * in * out * int64_t{sizeof(float)});
  const Elements w{buffer.get()};
  parallel_for(taps, [&](int64_t tap) {
    copy_block({arrays.w + (taps - 1 - tap) * in, 1, taps * in}, {w + tap * out, taps * out, 1}, {in, out});
  });
  backend.convolve(mirrored, {arrays.y, w, arrays.bias, arrays.x});
}

}  // namespace

void CpuBackend::convolve(const Convolution& problem, const ConvolutionArrays& arrays) {
  if (problem.is_pointwise()) return convolve_by_product(problem, arrays, problem.in_channels);
  if (convolve_by_patches(problem, arrays, *this) || convolve_directly(problem, arrays, allocator_)) return;
  if (is_better_mirrored(problem)) return convolve_mirrored(problem, arrays, *this);
  // A primitive is made for a number of threads.
  thread_local std::map<std::tuple<Convolution, bool, int>, Plan> plans;
  try {
    const bool has_bias = arrays.bias && problem.pass == Pass::kForward;
    const Plan& plan = plans.try_emplace({problem, has_bias, cpu_threads()}, problem, has_bias).first->second;
    plan.execute(allocator_, arrays.x.data, arrays.w.data, has_bias ? arrays.bias.data : nullptr, arrays.y.data);
    if (arrays.bias && !has_bias) {
      add_to_rows(arrays.x, problem.batch * problem.window.volume(&WindowAxis::input), problem.in_channels,
                  arrays.bias);
    }
  } catch (const dnnl::error& error) {
    fail("oneDNN failed on a convolution from {} to {} channels with kernel {}: {}", problem.in_channels,
         problem.out_channels, problem.window.last(problem.window.rank, &WindowAxis::kernel).str(), error.what());
  }
}

}  // namespace lockstep::kernels::cpu
