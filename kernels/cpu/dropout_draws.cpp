#include "lockstep/kernels/cpu/dropout_draws.hpp"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "lockstep/kernels/cpu/parallel.hpp"

namespace lockstep::kernels::cpu {
namespace {

constexpr int64_t kDraws = DropoutMask::kDraws, kMostGroups = 64;

using Draws = uint16_t[kDraws * kMostGroups];
static_assert(std::endian::native == std::endian::little);

void draw(DropoutMask::Stream stream, uint32_t first_group, int groups, Draws& out) {
  vectorised([&] {
    alignas(64) uint32_t words[4 * kMostGroups];
    for (int group = 0; group < groups; ++group) {
      const PhiloxBlock block = stream.draws(first_group + group);
      words[4 * group] = block.a;
      words[4 * group + 1] = block.b;
      words[4 * group + 2] = block.c;
      words[4 * group + 3] = block.d;
    }
    std::memcpy(out, words, sizeof out);
  });
}

/// The same, in a third of the time: each word stays in the low half of a 64-bit lane, where the multiplier takes it.
[[gnu::target("avx512f")]] void draw_with_avx512(DropoutMask::Stream stream, uint32_t first_group, int groups,
                                                 Draws& out) {
  using Words [[gnu::vector_size(64)]] = uint64_t;
  constexpr int kLanes = 8, kAtOnce = 4;
  constexpr Words kIndices = {0, 4, 1, 5, 2, 6, 3, 7};  // The order that the unpacking below puts right.
  const __m512i first_factor = _mm512_set1_epi64(0xD2511F53), second_factor = _mm512_set1_epi64(0xCD9E8D57);
  for (int group = 0; group < groups; group += kAtOnce * kLanes) {
    Words a[kAtOnce], b[kAtOnce], c[kAtOnce], d[kAtOnce];  // Their rounds alternate, as each waits for a product.
    for (int i = 0; i < kAtOnce; ++i) {
      a[i] = kIndices + (first_group + group + i * kLanes);
      b[i] = Words{} + stream.place;
      c[i] = Words{} + stream.layer;
      d[i] = Words{} + stream.key.step;
    }
#pragma GCC unroll 10
    for (uint32_t round = 0; round < 10; ++round) {
      for (int i = 0; i < kAtOnce; ++i) {
        const auto first = Words(_mm512_maskz_mul_epu32(0xff, __m512i(a[i]), first_factor));
        const auto second = Words(_mm512_maskz_mul_epu32(0xff, __m512i(c[i]), second_factor));
        a[i] = (second >> 32) ^ b[i] ^ (stream.key.seed_low + round * 0x9E3779B9);
        c[i] = (first >> 32) ^ d[i] ^ (stream.key.seed_high + round * 0xBB67AE85);
        b[i] = second;
        d[i] = first;
      }
    }
    for (int i = 0; i < kAtOnce; ++i) {
      const auto low = __m512i((a[i] & UINT32_MAX) | b[i] << 32), high = __m512i((c[i] & UINT32_MAX) | d[i] << 32);
      uint16_t* own = out + kDraws * (group + i * kLanes);
      _mm512_storeu_si512(own, _mm512_maskz_unpacklo_epi64(0xff, low, high));
      _mm512_storeu_si512(own + kDraws * kLanes / 2, _mm512_maskz_unpackhi_epi64(0xff, low, high));
    }
  }
}

void compare(const uint16_t* draws, int64_t count, uint16_t threshold, uint8_t* kept) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) kept[i] = draws[i] >= threshold ? 1 : 0;
}

}  // namespace

void draw_kept(const DropoutMask& mask, int64_t offset, int64_t length, uint8_t* kept) {
  if (mask.threshold > UINT16_MAX) {
    std::fill_n(kept, length, 0);
    return;
  }
  const auto draw_groups = instruction_set() == InstructionSet::kAvx512 ? draw_with_avx512 : draw;
  for (const int64_t end = offset + length; offset < end;) {
    const auto [sample, first] = divide(offset, mask.sample_size);
    const int64_t skipped = first % kDraws;
    const int64_t taken = std::min({end - offset, mask.sample_size - first, kMostGroups * kDraws - skipped});
    alignas(64) Draws draws;
    draw_groups(mask.stream(sample), first / kDraws, static_cast<int>(ceil_div(skipped + taken, kDraws)), draws);
    vectorised([&] { compare(draws + skipped, taken, static_cast<uint16_t>(mask.threshold), kept); });
    offset += taken;
    kept += taken;
  }
}

}  // namespace lockstep::kernels::cpu
