#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "lockstep/kernels/cuda/backend.hpp"

#ifdef __CUDA_ARCH__
#define LOCKSTEP_UNROLL_4 _Pragma("unroll 4")
#else
#define LOCKSTEP_UNROLL_4
#endif

namespace lockstep::kernels::cuda {

/// That of the GPU which is being compiled for. The host's pass, and the simulated device, take it for Hopper.
#ifdef __CUDA_ARCH__
inline constexpr int kCompiledFor = __CUDA_ARCH__;
#else
inline constexpr int kCompiledFor = 900;
#endif

inline constexpr int kBlockSize = 256;
inline constexpr int kWarpSize = 32;
/// Blocks that must fit on a multiprocessor. Left to choose, ptxas spills registers to fit one block more.
inline constexpr int kLeastBlocks = 2;

/// The block's shared memory, whose size is given at launch.
extern __shared__ float4 shared_memory[];

struct Geometry {
  dim3 grid;
  dim3 block = dim3(kBlockSize);
  size_t shared_bytes = 0;
};

/// Every kernel calls this before it touches memory. From Hopper on, a kernel is launched while the one before it
/// still runs, which hides the latency of a launch, and waits for that one here. Kernels must not use
/// __restrict__ or __ldg, which would let the compiler load before the wait.
inline __device__ void begin_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <class... Parameters>
const KernelTraits& traits_of(CudaBackend& backend, void (*kernel)(Parameters...), const Geometry& geometry = {}) {
  const auto threads = static_cast<int>(geometry.block.x * geometry.block.y);
  return backend.traits_of(reinterpret_cast<const void*>(kernel), threads, geometry.shared_bytes);
}

template <class... Parameters, class... Arguments>
void launch(CudaBackend& backend, void (*kernel)(Parameters...), const Geometry& geometry,
            const Arguments&... arguments) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = geometry.grid;
  config.blockDim = geometry.block;
  config.dynamicSmemBytes = geometry.shared_bytes;
  config.stream = backend.stream();
  config.attrs = &early;
  config.numAttrs = traits_of(backend, kernel, geometry).may_start_early ? 1 : 0;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

template <class Body>
__global__ void __launch_bounds__(kBlockSize, kLeastBlocks)
    for_each_kernel(int64_t count, const __grid_constant__ Body body) {
  begin_kernel();
  const int64_t stride = int64_t{gridDim.x} * kBlockSize;
  for (int64_t index = int64_t{blockIdx.x} * kBlockSize + threadIdx.x; index < count; index += stride) body(index);
}

/// Calls `body(index)` on the device for each index below `count`.
template <class Body>
void for_each(CudaBackend& backend, int64_t count, const Body& body) {
  constexpr int64_t kBlocksPerMultiprocessor = 32;
  if (count == 0) return;
  const int64_t blocks = std::min(ceil_div(count, kBlockSize), kBlocksPerMultiprocessor * backend.multiprocessors());
  launch(backend, for_each_kernel<Body>, {dim3(static_cast<unsigned>(blocks))}, count, body);
}

}  // namespace lockstep::kernels::cuda
