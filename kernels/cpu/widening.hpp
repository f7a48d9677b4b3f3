#pragma once

#include <vector>

#include "lockstep/kernels/allocator.hpp"
#include "lockstep/kernels/cpu/tiling.hpp"

// The CPU's loops are written once, for fp32. They see an array of bf16 through a copy of the part in hand.
namespace lockstep::kernels::cpu {

/// Whether the processor can multiply and round bf16. Otherwise no kernel but `map` is given that type.
bool has_bf16();

/// These two need `has_bf16`. They give what from_bfloat16 and to_bfloat16 do, but for the bits of a NaN.
void widen_bf16(const uint16_t* from, float* to, int64_t count);
void narrow_to_bf16(const float* from, uint16_t* to, int64_t count);

/// One thread's view of up to `most` neighbouring elements at a time. An array of fp32 is used where it lies.
class Window32 {
 public:
  /// A null array reads as null.
  Window32(Elements array, int64_t most) : array_(array), copy_(array && is_narrow() ? most : 0) {}

  const float* read(int64_t offset, int64_t length) const {
    if (!array_) return nullptr;
    if (is_narrow()) widen_bf16(array_.as<uint16_t>() + offset, copy_.data(), length);
    return place(offset);
  }
  /// Where to put the values that `write` then stores.
  float* place(int64_t offset) const { return is_narrow() ? copy_.data() : array_.as<float>() + offset; }
  void write(int64_t offset, int64_t length) const {
    if (is_narrow()) narrow_to_bf16(copy_.data(), array_.as<uint16_t>() + offset, length);
  }

 private:
  bool is_narrow() const { return array_.dtype == DType::kBFloat16; }

  Elements array_;
  Lanes copy_;
};

/// Whole arrays as fp32, for a kernel that does not go through them in order. Null arrays and fp32 stay as they are.
class Whole32 {
 public:
  explicit Whole32(Allocator& allocator) : allocator_(allocator) {}

  Elements input(Elements array, int64_t count);
  /// `finish` stores what was put there.
  Elements output(Elements array, int64_t count);
  void finish() const;

 private:
  struct Copy {
    Buffer buffer;
    Elements result;
    int64_t count;
  };

  Allocator& allocator_;
  std::vector<Copy> copies_;
};

}  // namespace lockstep::kernels::cpu
