#include "lockstep/kernels/cpu/widening.hpp"

#include <immintrin.h>

#include "lockstep/kernels/half.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kLanes = 16;

__mmask16 first_lanes(int64_t count) { return count >= kLanes ? 0xffff : (1U << count) - 1; }

template <class Body>
void in_pieces(int64_t count, const Body& body) {
  parallel_for(ceil_div(count, kTaskSize),
               [&](int64_t task) { body(task * kTaskSize, std::min(kTaskSize, count - task * kTaskSize)); });
}

}  // namespace

bool has_bf16() { return instruction_set() == InstructionSet::kAvx512 && __builtin_cpu_supports("avx512bf16"); }

[[gnu::target("avx512f,avx512vl,avx512bw")]] void widen_bf16(const uint16_t* from, float* to, int64_t count) {
  constexpr int64_t kAhead = 2048;  // The caller computes for a while before it comes back.
  for (int64_t i = 0; i < count; i += kLanes) {
    const __mmask16 lanes = first_lanes(count - i);
    __builtin_prefetch(from + i + kAhead, 0, 2);
    const __m512i words = _mm512_maskz_cvtepu16_epi32(lanes, _mm256_maskz_loadu_epi16(lanes, from + i));
    _mm512_mask_storeu_epi32(to + i, lanes, _mm512_maskz_slli_epi32(lanes, words, 16));
  }
}

[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx512bf16")]] void narrow_to_bf16(const float* from, uint16_t* to,
                                                                                     int64_t count) {
  constexpr int kSubnormal = 0x20;  // The instruction would take those for zeros.
  __mmask16 subnormals = 0;
  for (int64_t i = 0; i < count; i += kLanes) {
    const __mmask16 lanes = first_lanes(count - i);
    const __m512 values = _mm512_maskz_loadu_ps(lanes, from + i);
    subnormals |= _mm512_fpclass_ps_mask(values, kSubnormal);
    _mm256_mask_storeu_epi16(to + i, lanes, reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(values)));
  }
  if (subnormals != 0) std::transform(from, from + count, to, to_bfloat16);
}

Elements Whole32::input(Elements array, int64_t count) {
  const Elements copy = output(array, count);
  if (copy.data == array.data) return array;
  copies_.back().result = {};
  in_pieces(count,
            [&](int64_t at, int64_t length) { widen_bf16(array.as<uint16_t>() + at, copy.as<float>() + at, length); });
  return copy;
}

Elements Whole32::output(Elements array, int64_t count) {
  if (!array || array.dtype != DType::kBFloat16) return array;
  copies_.push_back({allocator_.allocate(count * int64_t{sizeof(float)}), array, count});
  return {copies_.back().buffer.get()};
}

void Whole32::finish() const {
  for (const Copy& copy : copies_) {
    if (!copy.result) continue;
    const auto* values = reinterpret_cast<const float*>(copy.buffer.get());
    in_pieces(copy.count, [&](int64_t at, int64_t length) {
      narrow_to_bf16(values + at, copy.result.as<uint16_t>() + at, length);
    });
  }
}

}  // namespace lockstep::kernels::cpu
