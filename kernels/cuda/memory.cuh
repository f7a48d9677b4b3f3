#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "lockstep/kernels/cuda/backend.hpp"
#include "lockstep/kernels/integers.hpp"

namespace lockstep::kernels::cuda {

/// Elements that a thread takes at once where it can: one 16-byte access of a 16-bit type, or two of fp32.
inline constexpr int kWide = 8;

/// Whether rows of `length` elements, in each of these arrays, can be cut into aligned wide packs.
inline bool fits_wide(int64_t length, std::initializer_list<Elements> arrays) {
  return length % kWide == 0 && common_alignment(arrays, 16) == 16;
}

/// Assigns 16 bytes at a time if `Value` is aligned for that. In an unrolled loop, the compiler splits a plain
/// assignment into words.
template <class Value>
__device__ void store_whole(Value& to, const Value& value) {
#ifdef __CUDA_ARCH__
  if constexpr (alignof(Value) == sizeof(uint4)) {
    uint4 parts[sizeof value / sizeof(uint4)];
    memcpy(parts, &value, sizeof value);
    LOCKSTEP_LANES
    for (size_t i = 0; i < sizeof value / sizeof(uint4); ++i) __stwb(reinterpret_cast<uint4*>(&to) + i, parts[i]);
  } else {
    to = value;
  }
#else
  to = value;
#endif
}

/// Moves packs of `Width` elements of type T.
///
/// A thread only stalls when it first uses what it has fetched. Fetching is therefore apart from widening, so that a
/// kernel can have several loads in flight, which is what it takes to reach the memory's bandwidth.
template <class T, int Width>
struct Access {
  static constexpr int kWidth = Width;
  /// How many packs of one array to keep in flight: 32 bytes, or eight single elements.
  static constexpr int kDepth = Width == 1 ? 8 : 32 / (Width * sizeof(T));

  /// A pack as it lies in memory. Its alignment is what lets the compiler move it 16 bytes at a time.
  struct alignas(std::min<size_t>(Width * sizeof(T), 16)) Raw {
    using Word = std::conditional_t<Width * sizeof(T) == 2, uint16_t, uint32_t>;
    Word words[Width * sizeof(T) / sizeof(Word)];

    __device__ Pack<Width> widen() const {
      T values[Width];
      memcpy(static_cast<void*>(values), words, sizeof words);
      Pack<Width> pack;
      LOCKSTEP_LANES
      for (int lane = 0; lane < Width; ++lane) pack[lane] = static_cast<float>(values[lane]);
      return pack;
    }
  };

  static __device__ Raw& at(const void* array, int64_t index) {
    return *reinterpret_cast<Raw*>(static_cast<T*>(const_cast<void*>(array)) + index);
  }
  static __device__ Raw fetch(Elements from, int64_t index) { return at(from.data, index); }
  /// `fetch_optional`, for a pack that will not be read again soon, and should be the first to leave the cache.
  static __device__ Raw fetch_last(Elements from, int64_t index) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Raw) == sizeof(uint4)) {
      const uint4 words = from ? __ldcs(reinterpret_cast<const uint4*>(&at(from.data, index))) : uint4{};
      return {{words.x, words.y, words.z, words.w}};
    }
#endif
    return fetch_optional(from, index);
  }
  /// Starts to bring a pack into the cache that all multiprocessors share.
  static __device__ void prefetch([[maybe_unused]] Elements from, [[maybe_unused]] int64_t index) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(&at(from.data, index)));
#endif
  }
  /// Zeros, if the array is null.
  static __device__ Raw fetch_optional(Elements from, int64_t index) { return from ? fetch(from, index) : Raw{}; }
  static __device__ Pack<Width> load(const void* from, int64_t index) { return Raw(at(from, index)).widen(); }

  static __device__ void store(void* to, int64_t index, const Pack<Width>& pack) {
    store_whole(at(to, index), narrow(pack));
  }
  static __device__ Raw narrow(const Pack<Width>& pack) {
    Raw raw;
    LOCKSTEP_LANES
    for (size_t word = 0; word < sizeof raw / sizeof raw.words[0]; ++word) {
      const auto narrowed = narrow(pack, word);
      memcpy(&raw.words[word], static_cast<const void*>(&narrowed), sizeof narrowed);
    }
    return raw;
  }

 private:
  static __device__ auto narrow(const Pack<Width>& pack, int word) {
    if constexpr (Width == 1 || sizeof(T) == 4) {
      return static_cast<T>(pack[word]);
    } else if constexpr (std::is_same_v<T, __half>) {
      return __floats2half2_rn(pack[2 * word], pack[2 * word + 1]);
    } else {
      return __floats2bfloat162_rn(pack[2 * word], pack[2 * word + 1]);
    }
  }
};

/// Calls `body` with the Access for a floating type.
template <int Width, class Body>
void with_access(DType dtype, const Body& body) {
  if (dtype == DType::kBFloat16) return body(Access<__nv_bfloat16, Width>{});
  if (dtype == DType::kFloat16) return body(Access<__half, Width>{});
  body(Access<float, Width>{});
}

template <class Body>
void with_access(DType dtype, bool wide, const Body& body) {
  if (wide) return with_access<kWide>(dtype, body);
  with_access<1>(dtype, body);
}

// For kernels that take each array's type at run time, and so need compiling only once.

/// The other types go one element at a time, which keeps their branches out of the wide kernels.
constexpr bool has_wide_packs(DType dtype) { return is_floating(dtype) || dtype == DType::kInt32; }

template <int Width>
__device__ Pack<Width> load_any(Elements from, int64_t index) {
  if (from.dtype == DType::kFloat32) return Access<float, Width>::load(from.data, index);
  if (from.dtype == DType::kBFloat16) return Access<__nv_bfloat16, Width>::load(from.data, index);
  if (from.dtype == DType::kFloat16) return Access<__half, Width>::load(from.data, index);
  if (Width == 1 && from.dtype != DType::kInt32) return {static_cast<float>(load_integer(from, index))};
  return Access<int32_t, Width>::load(from.data, index);
}

template <int Width>
__device__ void store_any(Elements to, int64_t index, const Pack<Width>& pack) {
  if (to.dtype == DType::kFloat32) return Access<float, Width>::store(to.data, index, pack);
  if (to.dtype == DType::kBFloat16) return Access<__nv_bfloat16, Width>::store(to.data, index, pack);
  if (to.dtype == DType::kFloat16) return Access<__half, Width>::store(to.data, index, pack);
  if (Width == 1 && to.dtype != DType::kInt32) {
    return store_integer(to, index, to.dtype == DType::kBool ? pack[0] != 0 : static_cast<int64_t>(pack[0]));
  }
  Access<int32_t, Width>::store(to.data, index, pack);
}

/// A pack of any type that has been fetched, and that nothing has had to wait for yet.
template <int Width>
struct AnyRaw {
  using Large = Access<float, Width>;
  using Small = Access<uint16_t, Width>;
  typename Large::Raw raw;

  static __device__ AnyRaw of(const Pack<Width>& floats) { return {Large::narrow(floats)}; }
  static __device__ AnyRaw fetch(Elements from, int64_t index) {
    if constexpr (Width == 1) {
      return of(load_any<1>(from, index));
    } else {
      const bool is_large = from.dtype == DType::kFloat32 || from.dtype == DType::kInt32;
      const typename Small::Raw* first = &Small::at(from.data, is_large ? 2 * index : index);
      const typename Small::Raw halves[2] = {first[0], is_large ? first[1] : typename Small::Raw{}};
      AnyRaw fetched;
      memcpy(&fetched.raw, halves, sizeof halves);
      return fetched;
    }
  }
  __device__ Pack<Width> widen(DType dtype) const {
    if (Width == 1 || dtype == DType::kFloat32) return raw.widen();
    if (dtype == DType::kBFloat16) return as<__nv_bfloat16>();
    return dtype == DType::kFloat16 ? as<__half>() : as<int32_t>();
  }

 private:
  template <class T>
  __device__ Pack<Width> as() const {
    typename Access<T, Width>::Raw own;
    memcpy(&own, &raw, sizeof own);
    return own.widen();
  }
};

/// Up to `Most` evenly spaced packs of a floating array. The type is looked at once, so their loads overlap.
template <int Most, int Width = 1>
struct Spaced {
  using Values = Pack<Most * Width>;
  int64_t first, step;
  int count;

  __device__ Values load(Elements from) const {
    Values values;
    with_type(from.dtype, [&](auto access) {
      typename decltype(access)::Raw fetched[Most] = {};
      each([&](int i, int64_t index) { fetched[i] = access.fetch(from, index); });
      LOCKSTEP_LANES
      for (int i = 0; i < Most * Width; ++i) values[i] = fetched[i / Width].widen()[i % Width];
    });
    return values;
  }
  __device__ void store(Elements to, const Values& values) const {
    with_type(to.dtype, [&](auto access) {
      each([&](int i, int64_t index) {
        Pack<Width> pack;
        LOCKSTEP_LANES
        for (int lane = 0; lane < Width; ++lane) pack[lane] = values[i * Width + lane];
        access.store(to.data, index, pack);
      });
    });
  }
  template <class Visit>
  __device__ void each(const Visit& visit) const {
    LOCKSTEP_LANES
    for (int i = 0; i < Most; ++i) {
      if (i < count) visit(i, first + i * step);
    }
  }

 private:
  template <class Body>
  static __device__ void with_type(DType dtype, const Body& body) {
    if (dtype == DType::kFloat32) return body(Access<float, Width>{});
    if (dtype == DType::kBFloat16) return body(Access<__nv_bfloat16, Width>{});
    body(Access<__half, Width>{});
  }
};

}  // namespace lockstep::kernels::cuda
