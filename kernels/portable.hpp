#pragma once

#include <limits>

#include "lockstep/kernels/dims.hpp"
#include "lockstep/kernels/dtype.hpp"

// LOCKSTEP_PORTABLE marks arithmetic that is written once and compiled into both back ends. LOCKSTEP_LANES precedes
// a loop over a Pack, which becomes registers on a GPU and one vector instruction on a CPU. LOCKSTEP_ROLLED
// precedes a loop of few turns, which nvcc would unroll for nothing.
#ifdef __CUDACC__
#define LOCKSTEP_PORTABLE __host__ __device__ __forceinline__
#else
#define LOCKSTEP_PORTABLE inline
#endif
#ifdef __CUDA_ARCH__
#define LOCKSTEP_LANES _Pragma("unroll")
#elif defined(_OPENMP)
#define LOCKSTEP_LANES _Pragma("omp simd")
#else
#define LOCKSTEP_LANES
#endif
#ifdef __CUDA_ARCH__
#define LOCKSTEP_ROLLED _Pragma("unroll 1")
#else
#define LOCKSTEP_ROLLED
#endif

namespace lockstep::kernels {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// A pointer that knows its element type.
struct Elements {
  void* data = nullptr;
  DType dtype = DType::kFloat32;

  LOCKSTEP_PORTABLE explicit operator bool() const { return data != nullptr; }
  LOCKSTEP_PORTABLE Elements operator+(int64_t count) const {
    return {static_cast<char*>(data) + count * size_of(dtype), dtype};
  }
  template <class T>
  LOCKSTEP_PORTABLE T* as() const {
    return static_cast<T*>(data);
  }
};

/// Neighbouring elements, widened to fp32.
template <int Width>
struct Pack {
  float lanes[Width];

  static LOCKSTEP_PORTABLE Pack filled(float value) {
    Pack pack;
    LOCKSTEP_LANES
    for (int i = 0; i < Width; ++i) pack[i] = value;
    return pack;
  }
  LOCKSTEP_PORTABLE float& operator[](int lane) { return lanes[lane]; }
  LOCKSTEP_PORTABLE float operator[](int lane) const { return lanes[lane]; }
};

struct Division {
  int64_t quotient;
  int64_t remainder;
};

/// Divides non-negative numbers, in 32 bits where they fit: a 64-bit division is a long subroutine on a GPU.
LOCKSTEP_PORTABLE Division divide(int64_t a, int64_t b) {
  const int64_t quotient = ((a | b) >> 32) == 0 ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
  return {quotient, a - quotient * b};
}

LOCKSTEP_PORTABLE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
LOCKSTEP_PORTABLE constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace lockstep::kernels
