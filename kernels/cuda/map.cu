#include <numeric>

#include "lockstep/kernels/cuda/memory.cuh"
#include "lockstep/kernels/cuda/walk.cuh"

namespace lockstep::kernels::cuda {
namespace {

template <int Width, class F>
__device__ Pack<Width> apply(const F& function, const Pack<Width> (&inputs)[kMaxArity]) {
  Pack<Width> out;
  with_function(function, [&](auto chosen) {
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) out[lane] = evaluate(chosen, inputs, lane);
  });
  return out;
}

/// Each row of its walks is one wide pack of the nest. The next is on its way while one is worked on.
template <class F>
struct MapPacks {
  static constexpr int kWidth = kWide;
  F function;
  Iteration nest;

  struct Fetched {
    int64_t output;
    AnyRaw<kWide> inputs[std::max(kArity<F>, 1)];
  };

  __device__ bool is_repeated(int k) const { return nest.strides[k][0] == 0; }

  __device__ Fetched fetch(int64_t pack) const {
    int64_t offsets[kArity<F> + 1];
    nest.locate(pack * kWide, offsets);
    Fetched fetched = {offsets[0], {}};
    LOCKSTEP_LANES
    for (int k = 1; k < kArity<F> + 1; ++k) {
      fetched.inputs[k - 1] = is_repeated(k)
                                  ? AnyRaw<kWide>::of(Pack<kWide>::filled(load_any<1>(nest.operands[k], offsets[k])[0]))
                                  : AnyRaw<kWide>::fetch(nest.operands[k], offsets[k]);
    }
    return fetched;
  }

  __device__ void operator()(const Walk& walk) const {
    Fetched next = fetch(walk.first_row);
    for (int64_t pack = walk.first_row; pack < walk.rows; pack += walk.step) {
      const Fetched now = next;
      if (pack + walk.step < walk.rows) next = fetch(pack + walk.step);
      Pack<kWide> inputs[kMaxArity];
      LOCKSTEP_LANES
      for (int k = 1; k < kArity<F> + 1; ++k) {
        inputs[k - 1] = now.inputs[k - 1].widen(is_repeated(k) ? DType::kFloat32 : nest.operands[k].dtype);
      }
      store_any(nest.operands[0], now.output, apply(function, inputs));
    }
  }
};

/// For any other nest. Its longest axis is cut into stretches, and a thread takes the same place in each. It then
/// works out only one position, and its neighbours still read the elements beside its own.
template <class F>
class MapSpaced {
 public:
  MapSpaced(const F& function, const Iteration& nest) : function_(function), firsts_(nest) {
    constexpr int64_t kLeastThreads = 1 << 15;
    axis_ = static_cast<int>(std::max_element(nest.sizes, nest.sizes + nest.rank) - nest.sizes);
    length_ = nest.sizes[axis_];
    inner_ = std::accumulate(nest.sizes, nest.sizes + axis_, int64_t{1}, std::multiplies());
    firsts_.sizes[axis_] = ceil_div(length_, std::clamp<int64_t>(nest.count / kLeastThreads, 1, kMost));
    firsts_.count = nest.count / length_ * firsts_.sizes[axis_];
  }

  int64_t count() const { return firsts_.count; }

  __device__ void operator()(int64_t index) const {
    int64_t offsets[kArity<F> + 1];
    firsts_.locate(index, offsets);
    const int64_t stretch = firsts_.sizes[axis_], place = divide(divide(index, inner_).quotient, stretch).remainder;
    const auto count = static_cast<int>(divide(length_ - place + stretch - 1, stretch).quotient);
    const auto spaced = [&](int k) { return Spaced<kMost>{offsets[k], stretch * firsts_.strides[k][axis_], count}; };

    Pack<kMost> inputs[kMaxArity] = {};
    LOCKSTEP_LANES
    for (int k = 1; k < kArity<F> + 1; ++k) {
      const Elements from = firsts_.operands[k];
      if (is_floating(from.dtype)) {
        inputs[k - 1] = spaced(k).load(from);
      } else {
        spaced(k).each([&](int i, int64_t at) { inputs[k - 1][i] = static_cast<float>(load_integer(from, at)); });
      }
    }
    const Elements to = firsts_.operands[0];
    const Pack<kMost> out = apply(function_, inputs);
    if (is_floating(to.dtype)) return spaced(0).store(to, out);
    spaced(0).each([&](int i, int64_t at) { store_any<1>(to, at, {out[i]}); });
  }

 private:
  /// Each element takes a copy of every function that F may be.
  static constexpr int kMost = kIsChosenAtRunTime<F> ? 2 : 8;

  F function_;
  Iteration firsts_;  ///< Over the first stretch.
  int axis_;
  int64_t length_, inner_;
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
  for_each_walk(backend, wide / kWide, kWide, MapPacks<F>{function, nest});
  if (wide == nest.count) return;
  Iteration rest = nest;
  if (wide > 0) {  // Only a nest of one axis has both kinds.
    rest.count = rest.sizes[0] = nest.count - wide;
    for (int k = 0; k < nest.operand_count; ++k) rest.operands[k] = nest.operands[k] + wide * nest.strides[k][0];
  }
  const MapSpaced<F> job(function, rest);
  for_each(backend, job.count(), job);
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
