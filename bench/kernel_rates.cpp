// Times each family of kernels, as a rate and as a share of what this device reaches in a copy or a large product
// just after. It takes a GPU if there is one. The arrays are too large for the caches.

#include <benchmark/benchmark.h>

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/batch_context.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/optimizer.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/environment.hpp"
#include "lockstep/kernels/error.hpp"
#include "lockstep/layers/nn.hpp"

#include "timing.hpp"

using namespace lockstep;

namespace {

/// Something to time, and the least that it must move or compute.
struct Job {
  std::function<void()> run;
  int64_t bytes = 0, operations = 0;
};

Device device() { return survey_gpus().usable > 0 ? Device::cuda() : Device::cpu(); }
/// bf16 where the device has it, unless LOCKSTEP_FP32=1.
Precision precision() {
  const bool narrows = device().backend().supports(Precision::kBf16) && environment_number("LOCKSTEP_FP32") != 1;
  return narrows ? Precision::kBf16 : Precision::kFp32;
}
int64_t batch() { return device().is_cuda() ? 128 : 32; }

/// Channels-last, with one random sample repeated.
Tensor noise(const Shape& shape, DType dtype = storage_type(precision())) {
  Tensor values = Tensor::empty(shape, channels_last_order(shape.size()), device(), dtype);
  values.copy_from(random_uniform(shape.slice(1, shape.size()), -1, 1));
  return values;
}

/// The largest of ResNet-50.
Tensor activations() { return noise({batch(), 256, 56, 56}); }

Job copy() {
  const Tensor from = activations(), to = activations();
  return {[=] { to.copy_from(from); }, 2 * from.bytes()};
}

Job product(int64_t rows, int64_t inputs, int64_t outputs) {
  const Tensor x = noise({rows, inputs}), w = noise({outputs, inputs});
  return {[=] { matmul(x, transpose(w, 0, 1)); }, 0, 2 * rows * inputs * outputs};
}

Job convolve(int64_t channels, int64_t side, int64_t outputs, int64_t kernel, int64_t stride) {
  const Tensor x = noise({batch(), channels, side, side}),
               w = noise({outputs, channels, kernel, kernel}, DType::kFloat32);
  const auto run = [=] { convolution(x, w, {}, {.stride = stride, .padding = kernel / 2}); };
  return {run, 0, 2 * batch() * (side / stride) * (side / stride) * w.numel()};
}

/// `passes` is how many arrays like `x` the op reads and writes.
template <class Op>
Job over_activations(double passes, Op op) {
  const Tensor x = activations();
  return {[=] { op(x); }, static_cast<int64_t>(passes * static_cast<double>(x.bytes()))};
}

/// Forward and backward: the statistics, two passes to apply them, and five on the way back.
Job batch_norm(kernels::Activation activation, double dropout) {
  const auto norm = std::make_shared<nn::BatchNorm>(256);
  norm->to(device());
  const Tensor x = activations(), dy = activations(), words = unplanned_random_words(batch(), device());
  const auto run = [=] {
    const BatchScope scope({words});
    const Tensor input = autograd::record(x, {norm->state_dict()["bias"]}, [](const Tensor&, autograd::Gradients) {});
    autograd::BackwardPass(norm->fuse(input, {.activation = activation, .dropout = dropout})).run(dy);
  };
  return {run, 8 * x.bytes()};
}

Job cross_entropies() {
  const Tensor logits = noise({batch() * 512, 1000}), labels = Tensor::zeros({logits.size(0)}, device(), DType::kInt32);
  return {[=] { cross_entropy(logits, labels); }, logits.bytes() + logits.numel() * size_of(DType::kFloat32)};
}

/// The gradient's norm, and then four arrays in and three out.
Job adam() {
  const Tensor weights = noise({25'000, 1000}, DType::kFloat32).set_requires_grad();
  const auto parameters = std::make_shared<Parameters>(std::vector{weights});
  const auto optimizer = std::make_shared<optim::Adam>(parameters);
  weights.grad().copy_from(weights);
  const auto run = [=] {
    weights.node()->gradient.mark_written();
    optimizer->step();
  };
  return {run, 8 * weights.bytes()};
}

/// The job's bytes or operations a second, at its best.
double best_rate(const Job& job) {
  double least = kernels::kInfinity;
  for (int i = 0; i < 3; ++i) least = std::min(least, bench::seconds_each(device(), 2, job.run));
  return static_cast<double>(job.bytes + job.operations) / least;
}

void measure(benchmark::State& state, const std::function<Job()>& make) {
  constexpr int kCalls = 5;
  const Autocast autocast(precision());
  const int64_t side = device().is_cuda() ? 8192 : 1536;
  const Job job = make();
  bench::seconds_each(device(), 1, job.run);
  double seconds = 0;
  while (state.KeepRunning()) {
    const double each = bench::seconds_each(device(), kCalls, job.run);
    state.SetIterationTime(each);
    seconds += each;
  }
  const double rate = static_cast<double>((job.bytes + job.operations) * state.iterations()) / seconds;
  const double ceiling = best_rate(job.bytes > 0 ? copy() : product(side, side, side));
  state.SetLabel(fmt::format("{:.1f} {}, {:.0f}% of {:.1f}", rate / 1e9, job.bytes > 0 ? "GB/s" : "GFLOP/s",
                             100 * rate / ceiling, ceiling / 1e9));
}

void add(const char* name, const std::function<Job()>& make) {
  benchmark::RegisterBenchmark(name, measure, make)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

/// All three passes of a convolution that keeps the size, or of a transposed one that doubles it.
Job train_convolution(const Shape& input, const Shape& weight, int64_t groups, bool transposed = false) {
  const Tensor x = noise(input), w = noise(weight, DType::kFloat32).set_requires_grad();
  const auto forward = [=] {
    const Tensor tracked = autograd::record(x, {w}, [](const Tensor&, autograd::Gradients) {});
    return transposed ? conv_transpose(tracked, w, {}, {.stride = 2})
                      : convolution(tracked, w, {}, {.padding = w.size(-1) / 2, .groups = groups});
  };
  const Tensor dy = noise(forward().shape());
  return {[=] { autograd::BackwardPass(forward()).run(dy); }, 0, 6 * x.numel() / x.size(1) * w.numel()};
}

void add_windows() {
  const auto doubling = [](Interpolation mode) {
    const Tensor x = noise({batch(), 256, 28, 28});
    return Job{[=] { interpolate(x, {.scale_factor = {2}, .mode = mode}); }, 5 * x.bytes()};
  };
  const auto padding = [](PadMode mode) {
    return over_activations(2.07, [=](const Tensor& x) { pad(x, {1, 1, 1, 1}, mode); });
  };
  add("resample/nearest", [=] { return doubling(Interpolation::kNearest); });
  add("resample/bilinear", [=] { return doubling(Interpolation::kLinear); });
  add("resample/adaptive_avg", [] { return over_activations(1.01, [](const Tensor& x) { adaptive_avg_pool(x, 6); }); });
  add("pad/constant", [=] { return padding(PadMode::kConstant); });
  add("pad/reflect", [=] { return padding(PadMode::kReflect); });
  add("convolution/train_depthwise_7x7", [] { return train_convolution({batch(), 192, 28, 28}, {192, 1, 7, 7}, 192); });
  add("convolution/train_groups_of_4", [] { return train_convolution({batch(), 128, 56, 56}, {128, 4, 3, 3}, 32); });
  add("convolution/train_two_outputs", [] { return train_convolution({batch(), 64, 2114}, {2, 64, 75}, 1); });
  add("convolution/train_transposed", [] {
    return train_convolution({batch(), 128, 28, 28}, {128, 64, 2, 2}, 1, true);
  });
}

/// Forward and backward, for an op whose result has the shape of `x`. It is given a parameter for each of `shapes`.
template <class Op>
std::function<void()> there_and_back(const Tensor& x, const std::vector<Shape>& shapes, Op op) {
  std::vector<Tensor> parameters;
  parameters.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    parameters.push_back(random_uniform(shape, -0.1, 0.1).to(device()).set_requires_grad());
  }
  const Tensor dy = x.clone(), leaf = Tensor::zeros({}, device()).set_requires_grad();
  return [=] {
    const Tensor input = autograd::record(x, {leaf}, [](const Tensor&, autograd::Gradients) {});
    autograd::BackwardPass(op(input, parameters)).run(dy);
  };
}

/// Rows pass memory twice forward and three times backward. Groups need three and five passes, as BatchNorm does.
void add_row_kernels() {
  add("rows/softmax", [] {
    const Tensor x = noise({batch() * 768, 1000}, DType::kFloat32);
    return Job{there_and_back(x, {}, [](const Tensor& in, const auto&) { return softmax(in, 1); }), 5 * x.bytes()};
  });
  add("rows/layer_norm", [] {
    const Tensor x = noise({batch() * 1024, 768});
    const auto op = [](const Tensor& in, const auto& w) { return layer_norm(in, {768}, w[0], w[1]); };
    return Job{there_and_back(x, {{768}, {768}}, op), 5 * x.bytes()};
  });
  add("rows/group_norm", [] {
    const Tensor x = activations();
    const auto op = [](const Tensor& in, const auto& w) { return group_norm(in, 32, w[0], w[1]); };
    return Job{there_and_back(x, {{256}, {256}}, op), 8 * x.bytes()};
  });
  add("matmul/attention", [] {  // A ViT's. Backward has five products, with the one that it repeats.
    const Tensor x = transpose(contiguous(noise({batch() / 4, 197, 12, 64})), 1, 2);
    const auto op = [](const Tensor& in, const auto&) { return scaled_dot_product_attention(in, in, in); };
    return Job{there_and_back(x, {}, op), 0, 7 * 2 * x.numel() * 197};
  });
  add("matmul/lstm", [] {
    const Tensor x = contiguous(noise({50, batch(), 256}));
    const auto op = [](const Tensor& in, const auto& w) { return recurrent(Cell::kLstm, in, {}, w)[0]; };
    return Job{there_and_back(x, {{1024, 256}, {1024, 256}, {1024}, {1024}}, op), 0, 6 * 2 * x.numel() * 1024};
  });
}

void add_elementwise() {
  add("map/gelu", [] { return over_activations(2, [](const Tensor& x) { gelu(x); }); });
  add("map/transpose", [] { return over_activations(2, [](const Tensor& x) { contiguous(x); }); });
  add("map/scale_channels", [] {
    const Tensor x = noise({batch(), 24, 112, 112}), factors = noise({batch(), 24, 1, 1});
    return Job{[=] { static_cast<void>(x * factors); }, 2 * x.bytes()};
  });
  add("fused/norm_hardswish", [] { return batch_norm(kernels::fn::Hardswish{}, 0); });
}

}  // namespace

int main(int argc, char** argv) {
  add("map/relu", [] { return over_activations(2, [](const Tensor& x) { relu(x); }); });
  add("map/softplus", [] { return over_activations(2, [](const Tensor& x) { softplus(x); }); });
  add("reduce/all", [] { return over_activations(1, [](const Tensor& x) { sum(x); }); });
  add("reduce/channels", [] { return over_activations(1, [](const Tensor& x) { sum(x, {0, 2, 3}); }); });
  add("fused/norm_relu", [] { return batch_norm(kernels::fn::Relu{}, 0); });
  add("fused/norm_softplus_dropout", [] { return batch_norm(kernels::fn::Softplus{}, 0.1); });
  add("pool/max_2x2", [] { return over_activations(1.25, [](const Tensor& x) { max_pool(x, 2); }); });
  add_elementwise();
  add_row_kernels();
  add("cross_entropy", cross_entropies);
  add("update/adam", adam);
  add("matmul/aracena_mlp", [] { return product(3584, 5313, 1024); });
  add("convolution/stem", [] { return convolve(3, 224, 64, 7, 2); });
  add("convolution/3x3", [] { return convolve(128, 28, 128, 3, 1); });
  add("convolution/1x1", [] { return convolve(1024, 14, 256, 1, 1); });
  add_windows();

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("device", fmt::format("{}, {}", device().backend().description(), name_of(precision())));
  benchmark::RunSpecifiedBenchmarks();
}
