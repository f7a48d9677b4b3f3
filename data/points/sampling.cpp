#include "lockstep/data/points/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lockstep::data::points {

Cloud centred(std::span<const Position> positions) {
  Position mean = {};
  for (const Position& position : positions) {
    for (int axis = 0; axis < 3; ++axis) mean[axis] += position[axis];
  }
  for (double& sum : mean) sum /= static_cast<double>(positions.size());
  Cloud cloud(positions.size());
  for (size_t i = 0; i < cloud.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) cloud[i][axis] = static_cast<float>(positions[i][axis] - mean[axis]);
  }
  return cloud;
}

Cloud sample_at_random(const Cloud& cloud, int64_t count, Generator& random) {
  const int64_t size = std::ssize(cloud);
  Cloud taken = cloud;
  for (int64_t i = 0; i < std::min(count, size); ++i) std::swap(taken[i], taken[i + random.below(size - i)]);
  taken.resize(count);
  for (int64_t i = size; i < count; ++i) taken[i] = taken[random.below(size)];
  return taken;
}

Cloud sample_farthest(const Cloud& cloud, int64_t count) {
  const int64_t size = std::ssize(cloud);
  std::array<std::vector<float>, 3> along;
  for (const Point& point : cloud) {
    for (int axis = 0; axis < 3; ++axis) along[axis].push_back(point[axis]);
  }
  std::vector<float> gaps(size, kernels::kInfinity);  // Squared, to the nearest that is taken.
  Cloud taken(count);
  int64_t next = 0;
  for (int64_t i = 0; i < std::min(count, size); ++i) {
    const Point last = taken[i] = cloud[next];
    gaps[next] = -1;
    float widest = -1;
    // Compiled for one instruction set only, so that every node rounds alike and takes the same points.
#pragma omp simd reduction(max : widest)
    for (int64_t j = 0; j < size; ++j) {
      const float x = along[0][j] - last[0], y = along[1][j] - last[1], z = along[2][j] - last[2];
      const float distance = x * x + y * y + z * z, gap = distance < gaps[j] ? distance : gaps[j];
      gaps[j] = gap;
      widest = gap > widest ? gap : widest;
    }
    next = std::find(gaps.begin(), gaps.end(), widest) - gaps.begin();
  }
  for (int64_t i = size; i < count; ++i) taken[i] = taken[i - size];
  return taken;
}

void augment(Cloud& cloud, Generator& random, const Augmentation& how) {
  const double angle = (how.turns ? 2 : 0) * std::numbers::pi * random.uniform(), cos = std::cos(angle),
               sin = std::sin(angle);
  Position shift;
  for (double& each : shift) each = how.shift * (2 * random.uniform() - 1);
  for (Point& point : cloud) {
    Position at = {point[0], point[1], point[2]};
    for (double& each : at) each += std::clamp(how.jitter * random.normal(), -5 * how.jitter, 5 * how.jitter);
    at = {cos * at[0] - sin * at[1], sin * at[0] + cos * at[1], at[2]};
    for (int axis = 0; axis < 3; ++axis) point[axis] = static_cast<float>(at[axis] + shift[axis]);
  }
}

}  // namespace lockstep::data::points
