#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/team.cuh"

namespace lockstep::kernels::cuda {
namespace {

/// Teams beyond the last row have no classes, but take part in shuffles.
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    cross_entropy_kernel(const __grid_constant__ CrossEntropy problem, unsigned team) {
  begin_kernel();
  const int64_t row = int64_t{blockIdx.x} * (kBlockSize / team) + threadIdx.x / team;
  const int64_t first = row < problem.rows ? threadIdx.x % team : problem.classes, start = row * problem.classes;
  const auto logit = [&](int64_t c) { return load_any<1>(problem.logits, start + c)[0]; };

  float peak = -kInfinity;
  for (int64_t c = first; c < problem.classes; c += team) peak = math::max(peak, logit(c));
  peak = across_team<fn::Max>(peak, team);
  float total = 0;
  for (int64_t c = first; c < problem.classes; c += team) total += math::exp(logit(c) - peak);
  total = across_team<fn::Sum>(total, team);
  if (row >= problem.rows) return;

  const auto [label, weight] = problem.target(row);
  for (int64_t c = first; c < problem.classes; c += team) {
    problem.gradient[start + c] = weight * (math::exp(logit(c) - peak) / total - (c == label ? 1.F : 0.F));
  }
  if (first != 0) return;
  problem.losses[row] = weight * (math::log(total) + (peak - logit(label)));
  problem.weights[row] = weight;
}

}  // namespace

void CudaBackend::cross_entropy(const CrossEntropy& problem) {
  constexpr int64_t kClassesForThread = 4, kMostForWarp = 4096;
  const unsigned team =
      team_for(problem.classes, kClassesForThread, problem.classes > kMostForWarp ? kBlockSize : kWarpSize);
  launch(*this, cross_entropy_kernel, geometry_of_teams(problem.rows, team), problem, team);
}

}  // namespace lockstep::kernels::cuda
