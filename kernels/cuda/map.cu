#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/walk.cuh"

namespace lockstep::kernels::cuda {
namespace {

/// Each row of its walks is one pack of the nest, from element `first` on.
template <int Width, class F>
struct MapPacks {
  static constexpr int kWidth = Width;
  F function;
  Iteration nest;
  int64_t first;

  struct Fetched {
    int64_t output;
    Pack<Width> inputs[std::max(kArity<F>, 1)];
  };

  __device__ Fetched fetch(int64_t pack) const {
    int64_t offsets[kArity<F> + 1];
    nest.locate(first + pack * Width, offsets);
    Fetched fetched = {offsets[0], {}};
    LOCKSTEP_LANES
    for (int k = 1; k < kArity<F> + 1; ++k) {
      fetched.inputs[k - 1] = Width > 1 && nest.strides[k][0] == 0
                                  ? Pack<Width>::filled(load_any<1>(nest.operands[k], offsets[k])[0])
                                  : load_any<Width>(nest.operands[k], offsets[k]);
    }
    return fetched;
  }

  __device__ void operator()(const Walk& walk) const {
    const auto use = [&](int64_t /*pack*/, const Fetched& fetched) {
      Pack<Width> out;
      with_function(function, [&](auto chosen) {
        LOCKSTEP_LANES
        for (int lane = 0; lane < Width; ++lane) out[lane] = evaluate(chosen, fetched.inputs, lane);
      });
      store_any(nest.operands[0], fetched.output, out);
    };
    walk.each<(Width == 1 && !kIsChosenAtRunTime<F> ? 4 : 1)>([&](int64_t pack) { return fetch(pack); }, use);
  }
};

/// How many of the nest's elements, from the first, lie in wide packs. Along the innermost axis, each input must
/// be aligned and dense, or constant.
int64_t wide_elements(const Iteration& nest) {
  if (nest.rank > 1 && nest.sizes[0] % kWide != 0) return 0;
  for (int k = 0; k < nest.operand_count; ++k) {
    if (k > 0 && nest.strides[k][0] == 0) continue;
    if (nest.strides[k][0] != 1 || !has_wide_packs(nest.operands[k].dtype) || !fits_wide(0, {nest.operands[k]}))
      return 0;
    for (int axis = 1; axis < nest.rank; ++axis) {
      if (nest.strides[k][axis] % kWide != 0) return 0;
    }
  }
  return nest.count / kWide * kWide;
}

template <class F>
void map_with(CudaBackend& backend, const F& function, const Iteration& nest) {
  if constexpr (kTakesIntegers<F>) {
    if (has_only_integers(nest)) return for_each(backend, nest.count, MapIntegers<F>{function, nest});
  }
  const int64_t wide = wide_elements(nest);
  for_each_walk(backend, wide / kWide, kWide, MapPacks<kWide, F>{function, nest, 0});
  for_each_walk(backend, nest.count - wide, 1, MapPacks<1, F>{function, nest, wide});
}

/// The type whose kernels apply F.
template <class F>
using KernelOf = std::conditional_t<std::is_convertible_v<F, fn::AnyUnary>, fn::AnyUnary,
                                    std::conditional_t<std::is_convertible_v<F, fn::AnyBinary>, fn::AnyBinary, F>>;

}  // namespace

void CudaBackend::map(const Pointwise& function, const Iteration& iteration) {
  std::visit([&](auto f) { map_with<KernelOf<decltype(f)>>(*this, f, iteration); }, function);
}

}  // namespace lockstep::kernels::cuda
