#include <oneapi/dnnl/dnnl.hpp>

#include <map>
#include <tuple>

#include "lockstep/kernels/cpu/backend.hpp"
#include "lockstep/kernels/cpu/direct_convolution.hpp"
#include "lockstep/kernels/cpu/signal_shield.hpp"
#include "lockstep/kernels/cpu/tiling.hpp"
#include "lockstep/kernels/device.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::kernels::cpu {
namespace {

using dnnl::memory;
using Pass = Convolution::Pass;

const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

memory::dims to_dnnl(const Dims& dims) { return {dims.begin(), dims.end()}; }

memory::desc channels_last(int64_t outer, int64_t channels, const Dims& spatial) {
  constexpr memory::format_tag kTags[] = {memory::format_tag::nwc, memory::format_tag::nhwc, memory::format_tag::ndhwc};
  return {to_dnnl(Dims{outer, channels}.joined(spatial)), memory::data_type::f32, kTags[spatial.size() - 1]};
}

/// With groups, oneDNN wants an axis for them.
memory::desc weights(const Convolution& problem, bool any_layout) {
  using enum memory::format_tag;
  constexpr memory::format_tag kTags[2][3] = {{owi, ohwi, odhwi}, {gowi, gohwi, godhwi}};
  const int rank = problem.window.rank;
  const bool grouped = problem.groups > 1;
  const Dims dims =
      Dims{problem.groups, problem.out_channels / problem.groups, problem.in_channels / problem.groups}.joined(
          problem.window.last(rank, &WindowAxis::kernel));
  return {to_dnnl(dims.slice(grouped ? 0 : 1, dims.size())), memory::data_type::f32,
          any_layout ? any : kTags[grouped ? 1 : 0][rank - 1]};
}

/// Given a stride, and channels that don't fill its vectors, this one of oneDNN 2.6's implementations writes beyond
/// each thread's scratch memory.
bool overruns(const Convolution& problem, std::string_view implementation) {
  return implementation.starts_with("jit_1x1") && problem.pass == Pass::kWeightGradient &&
         problem.in_channels / problem.groups % 16 != 0 && problem.window.volume(&WindowAxis::stride) > 1;
}

/// oneDNN 3 takes an operation's arguments directly, where version 2 wants them in a descriptor first.
template <class Primitive, class Arguments, class... Hint>
typename Primitive::primitive_desc describe(const Convolution& problem, const Arguments& arguments,
                                            const Hint&... hint) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return std::apply(
      [&](const auto&... each) {
#if DNNL_VERSION_MAJOR >= 3
        typename Primitive::primitive_desc description(engine(), each..., hint..., attributes);
#else
        const typename Primitive::desc operation(each...);  // next_impl reads it.
        typename Primitive::primitive_desc description(operation, attributes, engine(), hint...);
#endif
        while (overruns(problem, description.impl_info_str())) {
          if (!description.next_impl()) throw dnnl::error(dnnl_unimplemented, "it has no sound implementation");
        }
        return description;
      },
      arguments);
}

/// One pass of one convolution. Activations are used where they lie; weights are reordered to or from the blocked
/// layout that the primitive prefers.
class Plan {
 public:
  Plan(const Convolution& problem, bool has_bias) : pass_(problem.pass) {
    const auto along = [&](int64_t WindowAxis::*field) { return problem.window.last(problem.window.rank, field); };
    x_ = channels_last(problem.batch, problem.in_channels, along(&WindowAxis::input));
    y_ = channels_last(problem.batch, problem.out_channels, along(&WindowAxis::output));
    w_ = weights(problem, false);
    if (has_bias) bias_ = memory::desc({problem.out_channels}, memory::data_type::f32, memory::format_tag::x);
    const memory::desc any_w = weights(problem, true);
    const memory::dims strides = to_dnnl(along(&WindowAxis::stride));
    const memory::dims padding = to_dnnl(along(&WindowAxis::padding));
    memory::dims gaps = to_dnnl(along(&WindowAxis::dilation));
    for (auto& gap : gaps) --gap;  // oneDNN counts the elements between taps.

    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    const auto forward = describe<dnnl::convolution_forward>(
        problem,
        std::tuple(dnnl::prop_kind::forward_training, kDirect, x_, any_w, bias_, y_, strides, gaps, padding, padding));
    const auto backward = std::tuple(kDirect, x_, any_w, y_, strides, gaps, padding, padding);
    if (pass_ == Pass::kForward) {
      adopt(forward, forward.weights_desc());
    } else if (pass_ == Pass::kInputGradient) {
      const auto description = describe<dnnl::convolution_backward_data>(problem, backward, forward);
      adopt(description, description.weights_desc());
    } else {
      const auto description = describe<dnnl::convolution_backward_weights>(problem, backward, forward);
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

void add_to_rows(float* x, int64_t rows, int64_t channels, const float* bias) {
  const Tiling tiling(rows, channels);
  const Lanes repeated = tiling.repeat([&](int64_t channel) { return bias[channel]; });
  parallel_simd(tiling.tasks(), [&](int64_t task) {
    tiling.for_each_tile(task, [x, terms = repeated.data()](int64_t offset, int64_t length) {
#pragma omp simd
      for (int64_t i = 0; i < length; ++i) x[offset + i] += terms[i];
    });
  });
}

}  // namespace

void CpuBackend::convolve(const Convolution& problem, const ConvolutionArrays& arrays) {
  if (problem.is_pointwise()) return convolve_by_product(problem, arrays, problem.in_channels);
  if (convolve_directly(problem, arrays)) return;
  // A primitive is made for a number of threads.
  thread_local std::map<std::tuple<Convolution, bool, int>, Plan> plans;
  try {
    const bool has_bias = arrays.bias && problem.pass == Pass::kForward;
    const Plan& plan = plans.try_emplace({problem, has_bias, cpu_threads()}, problem, has_bias).first->second;
    plan.execute(allocator_, arrays.x.data, arrays.w.data, has_bias ? arrays.bias.data : nullptr, arrays.y.data);
    if (arrays.bias && !has_bias) {
      add_to_rows(arrays.x.as<float>(), problem.batch * problem.window.volume(&WindowAxis::input), problem.in_channels,
                  arrays.bias.as<float>());
    }
  } catch (const dnnl::error& error) {
    fail("oneDNN failed on a convolution from {} to {} channels with kernel {}: {}", problem.in_channels,
         problem.out_channels, problem.window.last(problem.window.rank, &WindowAxis::kernel).str(), error.what());
  }
}

}  // namespace lockstep::kernels::cpu
