#include "lockstep/kernels/cuda/launch.cuh"
#include "lockstep/kernels/cuda/memory.cuh"

namespace lockstep::kernels::cuda {
namespace {

constexpr int kWidth = 4;  // 16 bytes of fp32.
using Floats = Access<float, kWidth>;

template <class Rule>
struct UpdatePack {
  Rule rule;
  Update problem;

  __device__ void operator()(int64_t pack) const {
    UpdatePlan plan = *problem.plan;
    if (plan.skip != 0) return;
    const int64_t index = pack * kWidth;
    const auto gradient = Floats::load(problem.gradients, index);
    auto value = Floats::load(problem.values, index);
    auto first = Rule::kStates > 0 ? Floats::load(problem.first, index) : Pack<kWidth>{};
    auto second = Rule::kStates > 1 ? Floats::load(problem.second, index) : Pack<kWidth>{};
    auto average = problem.average != nullptr ? Floats::load(problem.average, index) : Pack<kWidth>{};
    Rule own = rule;
    if (problem.groups != nullptr) problem.groups[index / GroupFactors::kBlock].apply(own, plan);
    LOCKSTEP_LANES
    for (int i = 0; i < kWidth; ++i) {
      own(plan, value[i], gradient[i] * plan.gradient_scale, first[i], second[i]);
      average[i] = math::moving_average(average[i], value[i], plan.average_decay);
    }
    Floats::store(problem.values, index, value);
    if constexpr (Rule::kStates > 0) Floats::store(problem.first, index, first);
    if constexpr (Rule::kStates > 1) Floats::store(problem.second, index, second);
    if (problem.average != nullptr) Floats::store(problem.average, index, average);
  }
};

}  // namespace

void CudaBackend::update(const Update& problem) {
  std::visit(
      [&](auto rule) {
        for_each(*this, problem.count / kWidth, UpdatePack<decltype(rule)>{rule, problem});
      },
      problem.rule);
}

void CudaBackend::run(const Routine& routine) {
  const auto launch_job = [&](const auto& job) { for_each(*this, job.count(), job); };
  const auto* rows = std::get_if<TakeRows>(&routine);
  if (rows == nullptr || rows->width % kWidth != 0 ||
      !fits_wide(0, {{const_cast<uint32_t*>(rows->from)}, {rows->to}})) {
    return std::visit(launch_job, routine);
  }
  launch_job(TakeRowsOf<uint4>{rows->rows, rows->width / kWidth, rows->indices,
                               reinterpret_cast<const uint4*>(rows->from), reinterpret_cast<uint4*>(rows->to)});
}

}  // namespace lockstep::kernels::cuda
