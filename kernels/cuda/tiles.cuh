#pragma once

#include "lockstep/kernels/cuda/launch.cuh"
#include "lockstep/kernels/cuda/memory.cuh"

// Products of 16 x 16 tiles on the tensor cores, from Ampere on. The 32 threads of a warp hold a tile between them,
// and must all make each call.
namespace lockstep::kernels::cuda {

#ifdef __CUDACC__  // The simulated device has its own.

template <bool Transposed>
__device__ void ldmatrix(uint32_t (&words)[4], const void* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
}

/// Starts to copy 16 bytes into shared memory, or zeros if `bytes` is zero.
inline __device__ void cp_async(void* to, const void* from, int bytes) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(address), "l"(from), "r"(bytes) : "memory");
}

/// Waits for this thread's copies.
inline __device__ void cp_async_wait_all() { asm volatile("cp.async.wait_all;" : : : "memory"); }

template <class T>
__device__ void mma(float* sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#define LOCKSTEP_MMA(type)                                                            \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, __half>) {
    LOCKSTEP_MMA("f16");
  } else {
    LOCKSTEP_MMA("bf16");
  }
#undef LOCKSTEP_MMA
}

#endif

inline constexpr int kTileSide = 16;

/// A thread's eight values of a tile: pairs of neighbours, in two rows. Four threads in a row share those rows.
using Tile = Pack<8>;
inline constexpr unsigned kThreadsInRow = 4;

inline __device__ int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarpSize); }
/// Which of the thread's two rows value `i` lies in.
inline __device__ int which_row(int i) { return i / 2 % 2; }
inline __device__ int row_of(int i) { return lane_in_warp() / 4 + 8 * which_row(i); }
inline __device__ int column_of(int i) { return 2 * (lane_in_warp() % 4) + i % 2 + 8 * (i / 4); }

/// Calls `visit(value, which_row)` for all that the thread holds of these tiles.
template <int Count, class Visit>
__device__ void each_value(Tile (&tiles)[Count], const Visit& visit) {
  LOCKSTEP_LANES
  for (int i = 0; i < 8 * Count; ++i) visit(tiles[i / 8][i % 8], which_row(i));
}

/// The same eight values, in the 16-bit type T.
template <class T>
using Factor = typename Access<T, 8>::Raw;

/// From shared memory, where the tile's rows are `pitch` elements apart.
template <bool Transposed, class T>
__device__ Factor<T> load_factor(const T* corner, int pitch) {
  const int lane = lane_in_warp(), first = lane & 8, second = lane / 16 * 8;
  Factor<T> factor;
  ldmatrix<Transposed>(factor.words,
                       corner + (lane % 8 + (Transposed ? second : first)) * pitch + (Transposed ? first : second));
  return factor;
}

/// sums += a b'.
template <class T>
__device__ void add_product(Tile& sums, const Factor<T>& a, const Factor<T>& b) {
  mma<T>(&sums[0], a.words, b.words[0], b.words[2]);
  mma<T>(&sums[4], a.words, b.words[1], b.words[3]);
}

}  // namespace lockstep::kernels::cuda
