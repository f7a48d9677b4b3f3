#include "lockstep/engine/ops/pad.hpp"

#include <algorithm>

#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/compute.hpp"
#include "lockstep/engine/ops/shape.hpp"
#include "lockstep/kernels/error.hpp"

// The result is cut into boxes: the middle, the faces, the edges and the corners. Each is a copy of a view of the
// input, which runs backwards for a reflection and stands still for a repeated edge.
namespace lockstep {
namespace {

/// Along each axis, `sizes` places of the result from `to` on are those of the input from `from` on, `steps` apart.
struct Box {
  Dims sizes, to, from, steps;
  Dims result_steps = steps;
  bool is_middle = true;

  Tensor in_result(const Tensor& y) const { return view(y, sizes, to, result_steps); }
  /// With one place for each axis that is repeated.
  Tensor in_input(const Tensor& x) const {
    Shape shape = sizes;
    for (int axis = 0; axis < x.dim(); ++axis) shape[axis] = steps[axis] == 0 ? 1 : shape[axis];
    return view(x, shape, from, steps);
  }
  /// The same box, running forwards in the input. Loops follow the memory order of what they write.
  Box forwards() const {
    Box box = *this;
    for (int axis = 0; axis < sizes.size(); ++axis) {
      if (steps[axis] >= 0) continue;
      box.from[axis] -= sizes[axis] - 1;
      box.to[axis] += sizes[axis] - 1;
      std::swap(box.steps[axis], box.result_steps[axis]);
    }
    return box;
  }

 private:
  static Tensor view(const Tensor& whole, const Shape& shape, const Dims& corner, Dims strides) {
    int64_t offset = 0;
    for (int axis = 0; axis < whole.dim(); ++axis) {
      offset += corner[axis] * whole.strides()[axis];
      strides[axis] *= whole.strides()[axis];
    }
    return whole.view(shape, strides, offset);
  }
};

/// The place and the step in an axis of `size`, for the place `first` outside it.
std::pair<int64_t, int64_t> source_of(int64_t first, int64_t size, PadMode mode) {
  if (mode == PadMode::kReflect) return {first < 0 ? -first : 2 * (size - 1) - first, -1};
  if (mode == PadMode::kCircular) return {first < 0 ? first + size : first - size, 1};
  return {first < 0 ? 0 : size - 1, 0};
}

/// Cuts each box along `axis`. The middle stays first, and nothing empty is kept.
std::vector<Box> cut(const std::vector<Box>& boxes, int axis, int64_t before, int64_t after, PadMode mode) {
  std::vector<Box> pieces;
  for (const Box& box : boxes) {
    const int64_t size = box.sizes[axis];
    const auto add = [&](int64_t first, int64_t end, bool is_inside) {
      first = std::max(first, -before);
      end = std::min(end, size + after);
      if (first >= end) return;
      Box& piece = pieces.emplace_back(box);
      piece.sizes[axis] = end - first;
      piece.to[axis] = first + before;
      std::tie(piece.from[axis], piece.steps[axis]) =
          is_inside ? std::pair(first, int64_t{1}) : source_of(first, size, mode);
      piece.is_middle &= is_inside;
    };
    add(0, size, true);
    add(-before, 0, false);
    add(size, size + after, false);
  }
  return pieces;
}

void require_room(const Tensor& x, int axis, int64_t before, int64_t after, PadMode mode) {
  constexpr int64_t kFar = int64_t{1} << 60;
  const int64_t size = x.size(axis), least = std::min(before, after), most = std::max(before, after);
  if (least < -size || most > kFar || size + before + after < 0) {
    fail("pad: axis {} of shape {} cannot be padded by {} and {}", axis, x.shape().str(), before, after);
  }
  const int64_t room = mode == PadMode::kReflect                  ? size - 1
                       : mode == PadMode::kCircular               ? size + std::min<int64_t>(least, 0)
                       : mode == PadMode::kReplicate && size == 0 ? 0
                                                                  : kFar;
  if (most > std::max<int64_t>(room, 0)) {
    fail("pad: axis {} of shape {} is too short to give {} values in this mode", axis, x.shape().str(), most);
  }
}

void fill_exactly(const Tensor& part, double value) {
  if (is_floating(part.dtype()) || part.dtype() == DType::kBool) return part.fill(static_cast<float>(value));
  const double bound = part.dtype() == DType::kUInt8 ? 0x1p8 : part.dtype() == DType::kInt32 ? 0x1p31 : 0x1p63;
  if (!(value >= -bound && value < bound)) fail("pad: {} cannot hold the value {}", name_of(part.dtype()), value);
  compute::map_into("pad", part, kernels::fn::FillInteger{static_cast<int64_t>(value)}, {});
}

void fold(const Tensor& dx, const Tensor& dy, const std::vector<Box>& boxes, PadMode mode) {
  if (dx.numel() == 0) return;
  if (boxes.empty() || !boxes[0].is_middle || boxes[0].sizes != dx.shape()) dx.fill(0);
  for (const Box& box : boxes) {
    if (!box.is_middle && mode == PadMode::kConstant) continue;
    const Tensor to = box.forwards().in_input(dx), from = box.forwards().in_result(dy);
    box.is_middle ? to.copy_from(from)
                  : compute::map_into("pad", to, kernels::fn::Add{}, {to, compute::sum_to(from, to.shape())});
  }
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<int64_t>& pairs, PadMode mode, double value) {
  if (pairs.size() % 2 != 0 || std::ssize(pairs) / 2 > x.dim()) {
    fail("pad: {} amounts are not pairs for the last axes of shape {}", pairs.size(), x.shape().str());
  }
  if (mode != PadMode::kConstant && value != 0) fail("pad: only the constant mode takes a value");
  const Dims zeros = Dims::filled(x.dim(), 0);
  std::vector<Box> boxes = {{x.shape(), zeros, zeros, Dims::filled(x.dim(), 1)}};
  Shape shape = x.shape();
  for (size_t i = 0; i < pairs.size(); i += 2) {
    const int axis = x.dim() - 1 - static_cast<int>(i / 2);
    const int64_t before = pairs[i], after = pairs[i + 1];
    require_room(x, axis, before, after, mode);
    if (mode == PadMode::kCircular && std::min(before, after) < 0 &&
        std::max(before, after) > 0) {  // What is cropped does not come round.
      std::vector<int64_t> rest = pairs;
      rest[before < 0 ? i : i + 1] = 0;
      return pad(before < 0 ? slice(x, axis, -before, shape[axis]) : slice(x, axis, 0, after), rest, mode);
    }
    shape[axis] += before + after;
    boxes = cut(boxes, axis, before, after, mode);
  }
  const Tensor y = Tensor::empty(shape, x.order(), x.device(), x.dtype());
  for (const Box& box : boxes) {
    const Tensor part = box.in_result(y);
    box.is_middle || mode != PadMode::kConstant ? part.copy_from(box.in_input(x)) : fill_exactly(part, value);
  }
  return autograd::record(y, {x},
                          [=](const Tensor& dy, autograd::Gradients d) { fold(d[0].buffer(), dy, boxes, mode); });
}

}  // namespace lockstep
