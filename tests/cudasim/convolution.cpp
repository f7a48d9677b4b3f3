#include "cudasim/convolution.hpp"

#include <algorithm>

namespace cudasim {
namespace {

using Sizes = Convolution::Sizes;

template <class Visit>
void for_each_index(const Sizes& dims, const Visit& visit) {
  Sizes index(dims.size());
  for (auto axis = std::ssize(dims); axis >= 0;) {
    visit(index);
    for (axis = std::ssize(dims) - 1; axis >= 0 && ++index[axis] == dims[axis]; --axis) index[axis] = 0;
  }
}

Sizes spatial(const Sizes& dims) { return {dims.begin() + 2, dims.end()}; }

/// Each of the three passes is the derivative of the sum of x w y, over all that meet, by its own output.
void add_products(const Convolution& problem, const std::array<Array, 3>& arrays, const std::array<int64_t, 3>& start,
                  std::vector<double>& sums) {
  const auto& [x, w, y] = problem.operands;
  const int first = (problem.output + 1) % 3, second = (problem.output + 2) % 3;
  for (int64_t n = 0; n < x.dims[0]; ++n) {
    for (int64_t k = 0; k < w.dims[0]; ++k) {
      const int64_t group = k / (w.dims[0] / (x.dims[1] / w.dims[1]));
      for (int64_t c = 0; c < w.dims[1]; ++c) {
        const std::array<int64_t, 3> at = {start[0] + n * x.strides[0] + (group * w.dims[1] + c) * x.strides[1],
                                           start[1] + k * w.strides[0] + c * w.strides[1],
                                           start[2] + n * y.strides[0] + k * y.strides[1]};
        sums[at[problem.output]] += double{arrays[first].get(at[first])} * arrays[second].get(at[second]);
      }
    }
  }
}

}  // namespace

int64_t Convolution::Operand::extent() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) last += (dims[axis] - 1) * strides[axis];
  return last + 1;
}

bool Convolution::is_valid() const {
  const auto& [x, w, y] = operands;
  const size_t rank = stride.size();
  if (rank < 2 || rank > 3 || dilation.size() != rank || pre_padding.size() != rank || post_padding.size() != rank)
    return false;
  for (const Operand& each : operands) {
    if (each.dims.size() != rank + 2 || each.strides.size() != rank + 2 || each.type != x.type) return false;
    if (std::min(std::ranges::min(each.dims), std::ranges::min(each.strides)) < 1) return false;
  }
  for (size_t i = 0; i < rank; ++i) {
    const int64_t reach = (w.dims[2 + i] - 1) * dilation[i] + 1;
    if (y.dims[2 + i] != 1 + (x.dims[2 + i] + pre_padding[i] + post_padding[i] - reach) / stride[i]) return false;
  }
  return x.dims[0] == y.dims[0] && x.dims[1] % w.dims[1] == 0 && w.dims[0] % (x.dims[1] / w.dims[1]) == 0 &&
         y.dims[1] == w.dims[0] && x.uid != w.uid && w.uid != y.uid && y.uid != x.uid;
}

void Convolution::compute(const std::array<Array, 3>& arrays) const {
  const Operand &x = operands[kX], &w = operands[kW], &y = operands[kY], &result = operands[output];
  std::vector<double> sums(result.extent());
  const Sizes taps = spatial(w.dims);
  for_each_index(spatial(y.dims), [&](const Sizes& at) {
    for_each_index(taps, [&](const Sizes& tap) {
      std::array<int64_t, 3> start = {};
      for (size_t i = 0; i < at.size(); ++i) {
        const int64_t source = at[i] * stride[i] - pre_padding[i] + tap[i] * dilation[i];
        if (source < 0 || source >= x.dims[2 + i]) return;
        start[kX] += source * x.strides[2 + i];
        start[kW] += (flipped ? taps[i] - 1 - tap[i] : tap[i]) * w.strides[2 + i];
        start[kY] += at[i] * y.strides[2 + i];
      }
      add_products(*this, arrays, start, sums);
    });
  });
  for_each_index(result.dims, [&](const Sizes& at) {
    int64_t index = 0;
    for (size_t axis = 0; axis < at.size(); ++axis) index += at[axis] * result.strides[axis];
    arrays[output].set(index, alpha * sums[index] + (beta != 0 ? beta * arrays[output].get(index) : 0));
  });
}

}  // namespace cudasim
