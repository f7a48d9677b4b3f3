#include <map>
#include <optional>

#include "lockstep/kernels/cuda/convolution_forms.hpp"
#include "lockstep/kernels/cuda/convolution_plan.hpp"
#include "lockstep/kernels/cuda/convolution_product.hpp"
#include "lockstep/kernels/cuda/tuning.hpp"

namespace lockstep::kernels::cuda {

/// Chooses, once for each problem, between cuDNN's plans and a matrix product.
class Convolutions {
 public:
  explicit Convolutions(CudaBackend& backend) : backend_(backend) {}

  void run(const Convolution& problem, const ConvolutionArrays& arrays) {
    const int alignment = common_alignment({arrays.x, arrays.w, arrays.y}, 32);
    const std::tuple key(problem, alignment, backend_.autotunes());
    auto found = methods_.find(key);
    if (found == methods_.end()) found = methods_.emplace(key, choose(problem, alignment, arrays)).first;
    run(found->second, problem, arrays);
  }

 private:
  /// No plan stands for the product.
  using Method = std::optional<ConvolutionPlan>;

  Method choose(const Convolution& problem, int alignment, const ConvolutionArrays& arrays) {
    if (!backend_.autotunes()) {
      return prefers_product_form(problem) ? Method() : ConvolutionPlan::deterministic(handle(), problem, alignment);
    }
    std::vector<Method> methods;
    if (has_product_form(problem)) methods.emplace_back();
    for (const ConvolutionPlan& plan : ConvolutionPlan::candidates(handle(), problem, alignment))
      methods.emplace_back(plan);
    return methods[fastest(backend_, methods.size(), [&](size_t i) { run(methods[i], problem, arrays); })];
  }

  void run(const Method& plan, const Convolution& problem, const ConvolutionArrays& arrays) {
    if (!plan) return convolve_as_product(backend_, problem, arrays);
    // cuDNN gives the weight's gradient in the type of the other arrays.
    const int64_t weights = problem.out_channels * problem.patch_size();
    const bool widens = arrays.w.dtype != arrays.x.dtype;
    const Buffer narrow = backend_.allocator().allocate(widens ? weights * size_of(arrays.x.dtype) : 0);
    const Elements w = widens ? Elements{narrow.get(), arrays.x.dtype} : arrays.w;
    const Buffer workspace = backend_.allocator().allocate(plan->workspace_bytes());
    check(cudnnSetStream(handle(), backend_.stream()), "take the stream");
    plan->execute(handle(), arrays.x.data, w.data, arrays.y.data, workspace.get());
    if (widens) backend_.map(fn::Identity{}, Iteration({weights}, std::array{Strided{arrays.w, {1}}, Strided{w, {1}}}));
    if (arrays.bias && problem.pass == Convolution::Pass::kForward) {
      backend_.add_bias(arrays.y, problem.positions(), problem.out_channels, arrays.bias);
    } else if (arrays.bias) {
      backend_.add_bias(arrays.x, problem.batch * problem.window.volume(&WindowAxis::input), problem.in_channels,
                        arrays.bias);
    }
  }

  cudnnHandle_t handle() {
    if (!handle_) {
      cudnnHandle_t created = nullptr;
      check(cudnnCreate(&created), "start");
      handle_.reset(created, cudnnDestroy);
    }
    return handle_.get();
  }

  CudaBackend& backend_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<std::tuple<Convolution, int, bool>, Method> methods_;
};

void CudaBackend::convolve(const Convolution& problem, const ConvolutionArrays& arrays) {
  if (convolve_in_faster_form(*this, problem, arrays)) return;
  stream();  // The library binds to the current GPU.
  if (!convolutions_) convolutions_ = std::make_shared<Convolutions>(*this);
  convolutions_->run(problem, arrays);
}

}  // namespace lockstep::kernels::cuda
