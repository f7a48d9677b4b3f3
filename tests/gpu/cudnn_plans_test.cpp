// Asks the real cuDNN for plans, through the production builder. It can plan for a GPU that it is only told about.

#include <nlohmann/json.hpp>

#include <set>

#include "lockstep/kernels/cuda/convolution_plan.hpp"
#include "lockstep/layers/linear.hpp"
#include "lockstep/layers/models/workloads.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

using kernels::Convolution;
using kernels::cuda::ConvolutionPlan;
using kernels::cuda::CudnnDescriptor;

/// An H100 SXM's published figures, under the names that cuDNN reads.
CudnnDescriptor describe_h100() {
  nlohmann::json card = {{"deviceName", "NVIDIA H100 80GB HBM3"}, {"deviceVer", 900}, {"driverVer", 13000}};
  card.update({{"cudaDeviceId", 0}, {"pciDeviceId", 0}, {"isTccDriver", 0}, {"supportCoopLaunch", 1}});
  card.update({{"multiProcessorCount", 132}, {"smClockRateKHz", 1'980'000}, {"memClockRateKHz", 2'619'000}});
  card.update({{"totalGlobalMem", 85'017'493'504}, {"l2CacheSize", 50 << 20}, {"warpSize", 32}});
  card.update({{"maxThreadsPerSM", 2048}, {"maxCtasPerSM", 32}, {"maxRegistersPerSM", 1 << 16}});
  card.update({{"maxThreadsPerBlock", 1024}, {"regsPerBlock", 1 << 16}, {"maxSharedMemoryPerBlock", 48 << 10}});
  card.update({{"maxSharedMemoryPerBlockOptin", 227 << 10}, {"reservedSharedMemoryPerBlock", 1 << 10}});
  card["maxBlockSize"] = {1024, 1024, 64};
  card["maxGridSize"] = {0x7fffffff, 0xffff, 0xffff};
  const std::string text = card.dump();
  return CudnnDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .set_array(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(text), text.c_str())
      .finalize("describe an H100");
}

/// Finds a layer's convolution on the tape, where the op before its weight has the sizes that the model gives it.
template <int Rank>
void note_if_convolution(nn::Module& module, const std::set<const autograd::Node*>& tape,
                         std::set<Convolution>& found) {
  const auto* layer = dynamic_cast<nn::Conv<Rank>*>(&module);
  if (layer == nullptr) return;
  const auto op = std::find_if(tape.begin(), tape.end(), [&](const autograd::Node* node) {
    return node->inputs.size() > 1 && node->inputs[1] == layer->weight().node();
  });
  ASSERT_NE(op, tape.end());
  const Shape &x = (*op)->inputs[0]->shape, &y = (*op)->shape, &w = layer->weight().shape();
  kernels::Window window{Rank};
  for (int i = 0; i < Rank; ++i) {
    const auto along = [&](const PerAxis& values) { return values.resolve("", Rank, 0)[i]; };
    const ConvolutionOptions& options = layer->options();
    window.axes[3 - Rank + i] = {
        x[2 + i], y[2 + i], w[2 + i], along(options.stride), along(options.padding), along(options.dilation)};
  }
  found.insert({Convolution::Pass::kForward, 0, x[1], y[1], window, Precision::kFp32});
}

void collect(const autograd::Node* node, std::set<const autograd::Node*>& tape) {
  if (node == nullptr || !tape.insert(node).second) return;
  for (const auto& input : node->inputs) collect(input.get(), tape);
}

std::set<Convolution> convolutions_of_all_models() {
  std::set<Convolution> found;
  for (const std::string& name : models::workload_names()) {
    if (name == "dgcnn") continue;  // It runs its convolutions as matrix products.
    const models::Workload workload = models::make_workload(name);
    const Tensor output = (*workload.model)(workload.random_inputs(0).set_requires_grad());
    std::set<const autograd::Node*> tape;
    collect(output.node().get(), tape);
    workload.model->for_each_module([&](nn::Module& module) {
      note_if_convolution<1>(module, tape, found);
      note_if_convolution<2>(module, tape, found);
      note_if_convolution<3>(module, tape, found);
    });
  }
  return found;
}

void expect_plans(const ConvolutionPlan::Target& target, Convolution problem, const Dims& batches) {
  using enum Convolution::Pass;
  for (const int64_t batch : batches) {
    for (const Precision precision : {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
      for (const Convolution::Pass pass : {kForward, kInputGradient, kWeightGradient}) {
        problem = {pass, batch, problem.in_channels, problem.out_channels, problem.window, precision, problem.groups};
        EXPECT_NO_THROW(ConvolutionPlan::deterministic(target, problem, 32));
      }
    }
  }
}

TEST(CudnnPlans, ExistForEveryConvolutionOfEveryModel) {
  const ConvolutionPlan::Target h100 = describe_h100();
  const std::set<Convolution> convolutions = convolutions_of_all_models();
  EXPECT_GE(convolutions.size(), 23 + 4) << "ResNet-50 and the Aracena CNN have as many between them";
  for (const Convolution& problem : convolutions) expect_plans(h100, problem, {1, 128});
  fmt::print("planned {} convolutions\n", convolutions.size());
}

TEST(CudnnPlans, ExistForGroupedAndTransposedConvolutions) {
  struct Layer {
    int rank;
    int64_t in, out, groups, size, kernel, stride, padding, dilation = 1;
  };
  // A transposed convolution is listed as the plain one whose gradient it is.
  const Layer layers[] = {
      {2, 72, 72, 72, 56, 3, 2, 1},        // MobileNetV3
      {2, 240, 240, 240, 14, 5, 1, 2},     //
      {2, 96, 96, 96, 56, 7, 1, 3},        // ConvNeXt
      {2, 128, 128, 32, 56, 3, 1, 1},      // ResNeXt
      {2, 256, 256, 32, 56, 3, 2, 1},      //
      {2, 60, 240, 3, 28, 1, 1, 0},        // ShuffleNet
      {2, 19, 38, 19, 33, 3, 1, 6, 6},     // Depthwise, doubling and dilated
      {1, 256, 256, 256, 500, 31, 1, 15},  // Conformer
      {3, 32, 32, 32, 32, 5, 2, 2},        // MedNeXt
      {2, 32, 64, 1, 128, 2, 2, 0},        // The transposed layers of U-Nets
      {3, 16, 32, 1, 64, 2, 2, 0},         //
      {3, 3, 32, 1, 64, 3, 2, 1},          //
      {1, 64, 2, 1, 1074, 75, 1, 0},       // BPNet
      {1, 64, 64, 1, 2114, 3, 1, 256, 256},
  };
  const ConvolutionPlan::Target h100 = describe_h100();
  for (const auto& [rank, in, out, groups, size, kernel, stride, padding, dilation] : layers) {
    const int64_t output = (size + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1;
    kernels::Window window{rank};
    std::fill_n(window.axes.rbegin(), rank, kernels::WindowAxis{size, output, kernel, stride, padding, dilation});
    expect_plans(h100, {.in_channels = in, .out_channels = out, .window = window, .groups = groups}, {1, 32});
  }
}

TEST(CudnnPlans, AreRefusedForAnOutputOfTheWrongSize) {
  const Convolution problem{Convolution::Pass::kForward, 2, 8, 8, {1, {{{}, {}, {10, 10, 3}}}}, Precision::kFp32};
  EXPECT_TRUE(fails_with([&] { ConvolutionPlan::deterministic(describe_h100(), problem, 32); }, {"cuDNN"}));
}

}  // namespace
}  // namespace lockstep::test
