#pragma once

#include "lockstep/data/points/las.hpp"
#include "lockstep/engine/random.hpp"

// From a scan to the points that a model sees. No cloud may be empty.
namespace lockstep::data::points {

using Point = std::array<float, 3>;
using Cloud = std::vector<Point>;

/// Takes the mean off in double precision: as float32, a map coordinate is only good to half a metre.
Cloud centred(std::span<const Position> positions);

// Both take every point of a short cloud, and then repeat some.

/// Draws without replacement.
Cloud sample_at_random(const Cloud& cloud, int64_t count, Generator& random);
/// Starts with the first point, and goes on to whichever is farthest from those taken.
Cloud sample_farthest(const Cloud& cloud, int64_t count);

/// Lengths are in metres.
struct Augmentation {
  /// The deviation of each coordinate's normal noise, which is clipped at five times that.
  double jitter = 0.01;
  /// About z, by any angle.
  bool turns = true;
  /// The most along each axis.
  double shift = 0.1;
};
/// Jitters, turns and shifts, in that order.
void augment(Cloud& cloud, Generator& random, const Augmentation& how = {});

}  // namespace lockstep::data::points
