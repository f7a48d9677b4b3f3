#include "lockstep/kernels/cuda/batch_norm.cuh"
#include "lockstep/kernels/cuda/columns.cuh"

namespace lockstep::kernels::cuda {
namespace {

template <int Width>
__device__ Pack<Width> dropout_factors(const DropoutMask& mask, int64_t index) {
  static_assert(Width == 1 || Width == DropoutMask::kDraws);
  auto factors = Pack<Width>::filled(1);
  if (!mask) return factors;
  const auto [sample, element] = divide(index, mask.sample_size);
  const PhiloxBlock block = mask.stream(sample).draws(static_cast<uint32_t>(element / DropoutMask::kDraws));
  LOCKSTEP_LANES
  for (int lane = 0; lane < Width; ++lane) {
    const int draw = Width == 1 ? static_cast<int>(element % DropoutMask::kDraws) : lane;
    const uint32_t word = draw < 4 ? (draw < 2 ? block.a : block.b) : (draw < 6 ? block.c : block.d);
    factors[lane] = mask.factor(draw % 2 == 0 ? word & 0xffff : word >> 16);
  }
  return factors;
}

/// The norm of a walk's channels, or a neutral one.
template <int Width>
struct Norm {
  Pack<Width> mean, scale, shift;

  __device__ Norm(const Fused& problem, const Walk& walk)
      : mean(row(problem, walk, kMean)), scale(row(problem, walk, kScale)), shift(row(problem, walk, kShift)) {}

  __device__ Norm(const float* table, int64_t channels, const Walk& walk)
      : mean(Access<float, Width>::load(table + kMean * channels, walk.column)),
        scale(Access<float, Width>::load(table + kScale * channels, walk.column)),
        shift(Access<float, Width>::load(table + kShift * channels, walk.column)) {}

  static __device__ Pack<Width> row(const Fused& problem, const Walk& walk, NormRow which) {
    const float* values = problem.norm_row(which);
    return values != nullptr ? Access<float, Width>::load(values, walk.column)
                             : Pack<Width>::filled(problem.absent(which));
  }
  __device__ float operator()(int lane, float x) const { return (x - mean[lane]) * scale[lane] + shift[lane]; }
};

/// The residual's norm, if the op has two.
template <int Norms, int Width>
__device__ auto second_norm(const Fused& problem, const Walk& walk) {
  if constexpr (Norms == 2) {
    return Norm<Width>(problem.residual_norm, problem.channels, walk);
  } else {
    return [](int /*lane*/, float residual) { return residual; };
  }
}

/// Each row in flight takes a copy of every function that F may be.
template <class A, class F>
constexpr int kDepthFor = kIsChosenAtRunTime<F> ? std::min(A::kDepth, 2) : A::kDepth;

/// `of(function, z)` in each lane, for the activation as its own type.
template <int Width, class F, class Of>
__device__ Pack<Width> at_z(const F& activation, const Norm<Width>& norm, const Pack<Width>& x,
                            const Pack<Width>& residual, const Of& of) {
  Pack<Width> pack;
  LOCKSTEP_LANES
  for (int lane = 0; lane < Width; ++lane) pack[lane] = norm(lane, x[lane]) + residual[lane];
  with_function(activation, [&](auto function) {
    LOCKSTEP_LANES
    for (int lane = 0; lane < Width; ++lane) pack[lane] = of(function, pack[lane]);
  });
  return pack;
}

static_assert(kWide == 8, "a wide pack has a byte of signs");

__device__ std::uint8_t signs_of(const Pack<kWide>& y) {
  unsigned bits = 0;
  LOCKSTEP_LANES
  for (int lane = 0; lane < kWide; ++lane) bits |= y[lane] > 0 ? 1U << lane : 0;
  return static_cast<std::uint8_t>(bits);
}

/// For where forward's threads have too few elements to fill a byte.
struct CollectSigns {
  int64_t count;
  Elements y;
  std::uint8_t* signs;

  __device__ void operator()(int64_t byte) const {
    const auto left = static_cast<int>(std::min<int64_t>(count - byte * kWide, kWide));
    signs[byte] = signs_of(Spaced<kWide>{byte * kWide, 1, left}.load(y));
  }
};

template <class A, class F, int Norms>
struct Forward {
  static constexpr int kWidth = A::kWidth;
  Fused problem;
  F activation;
  Elements y;

  struct Inputs {
    typename A::Raw x, residual;
  };

  __device__ void operator()(const Walk& walk) const {
    const Norm<kWidth> norm(problem, walk);
    const auto second = second_norm<Norms, kWidth>(problem, walk);
    const auto fetch = [&](int64_t row) {
      return Inputs{A::fetch_last(problem.x, walk.at(row)), A::fetch_last(problem.residual, walk.at(row))};
    };
    walk.each<kDepthFor<A, F>>(fetch, [&](int64_t row, const Inputs& in) {
      auto out = dropout_factors<kWidth>(problem.dropout, walk.at(row));
      auto residual = in.residual.widen();
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) residual[lane] = second(lane, residual[lane]);
      const auto values = at_z(activation, norm, in.x.widen(), residual, [](auto f, float z) { return f(z); });
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) out[lane] *= values[lane];
      A::store(y.data, walk.at(row), out);
      if constexpr (kWidth == kWide && std::is_same_v<F, fn::LeakyRelu>) {
        if (problem.signs != nullptr) problem.signs[walk.at(row) >> 3] = signs_of(out);
      }
    });
  }
};

/// With a norm, a Source that sums dz as it goes. Without one, a body for for_each_walk.
template <class A, class F, int Norms>
struct Backward {
  using Merger = SumsMerger<Norms>;
  using State = typename Merger::State;
  static constexpr int kWidth = A::kWidth;
  Fused problem;
  F activation;
  Terms dy;
  Elements dz;

  struct Inputs {
    typename A::Raw x, residual, first, second;
    unsigned signs;
  };

  __device__ void operator()(const Walk& walk) const {
    State unused[kWidth] = {};
    accumulate(unused, walk);
  }

  __device__ void accumulate(State (&sums)[kWidth], const Walk& walk) const {
    const Norm<kWidth> norm(problem, walk);
    const auto other = second_norm<Norms, kWidth>(problem, walk);
    const bool has_signs = Norms == 2 || (std::is_same_v<F, fn::LeakyRelu> && problem.signs != nullptr);
    const auto fetch = [&](int64_t row) {
      const int64_t at = walk.at(row);
      return Inputs{A::fetch(problem.x, at), A::fetch_optional(problem.residual, at),
                    dz ? A::fetch_last(dy.first, at) : A::fetch(dy.first, at), A::fetch_last(dy.second, at),
                    has_signs ? problem.signs[at >> 3] : 0U};
    };
    walk.each<kDepthFor<A, F>>(fetch, [&](int64_t row, const Inputs& in) {
      auto gradient = dropout_factors<kWidth>(problem.dropout, walk.at(row));
      const auto x = in.x.widen(), residual = in.residual.widen(), first = in.first.widen(), second = in.second.widen();
      const auto slopes = at_z(activation, norm, x, residual, [](auto f, float z) { return f.slope(z); });
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) {
        const bool is_positive = (in.signs >> (kWidth == 1 ? walk.at(row) & 7 : lane) & 1) != 0;
        gradient[lane] *= (first[lane] + second[lane]) * (!has_signs ? slopes[lane] : is_positive ? 1.F : 0.F);
        sums[lane].sum += gradient[lane];
        sums[lane].moments[0] += gradient[lane] * (x[lane] - norm.mean[lane]);
        if constexpr (Norms == 2) sums[lane].moments[1] += gradient[lane] * (residual[lane] - other.mean[lane]);
      }
      if (dz) A::store(dz.data, walk.at(row), gradient);
    });
  }
};

template <int Norms>
struct WriteSums {
  Fused problem;
  NormSums sums;

  __device__ void operator()(int64_t channel, typename SumsMerger<Norms>::State total) const {
    const int64_t inverse_std = kInverseStd * problem.channels + channel;
    sums.weight[channel] = total.moments[0] * problem.norm[inverse_std];
    sums.bias[channel] = total.sum;
    if constexpr (Norms == 2) {
      sums.residual_bias[channel] = total.sum;
      sums.residual_weight[channel] = total.moments[1] * problem.residual_norm[inverse_std];
    }
  }
};

template <class A>
struct NormBackward {
  static constexpr int kWidth = A::kWidth;
  Fused problem;
  fn::LeakyRelu activation;
  NormSums sums;
  Elements dy, dx;

  struct Inputs {
    typename A::Raw x, dy;
  };

  __device__ void operator()(const Walk& walk) const {
    const Norm<kWidth> norm(problem.norm, problem.channels, walk);
    const NormGradients<kWidth> back(problem.norm, problem.channels, walk.column, sums.bias, sums.weight);
    const auto fetch = [&](int64_t row) {
      return Inputs{A::fetch_last(problem.x, walk.at(row)), A::fetch_last(dy, walk.at(row))};
    };
    walk.each<A::kDepth>(fetch, [&](int64_t row, const Inputs& in) {
      const auto x = in.x.widen();
      auto dz = in.dy.widen();
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) dz[lane] *= activation.slope(norm(lane, x[lane]));
      A::store(dx.data, walk.at(row), back(dz, x));
    });
  }
};

template <class A>
struct PairBackward {
  static constexpr int kWidth = A::kWidth;
  Fused problem;
  NormSums sums;
  Elements dz, dx;

  struct Inputs {
    typename A::Raw x, residual, dz;
  };

  __device__ void operator()(const Walk& walk) const {
    const NormGradients<kWidth> first(problem.norm, problem.channels, walk.column, sums.bias, sums.weight);
    const NormGradients<kWidth> second(problem.residual_norm, problem.channels, walk.column, sums.bias,
                                       sums.residual_weight);
    const auto fetch = [&](int64_t row) {
      const int64_t at = walk.at(row);
      return Inputs{A::fetch_last(problem.x, at), A::fetch_last(problem.residual, at), A::fetch_last(dz, at)};
    };
    walk.each<A::kDepth>(fetch, [&](int64_t row, const Inputs& in) {
      A::store(dx.data, walk.at(row), first(in.dz.widen(), in.x.widen()));
      A::store(dz.data, walk.at(row), second(in.dz.widen(), in.residual.widen()));
    });
  }
};

/// Calls `body(access, activation, norms)` with each as a type. A wide pack must not straddle two rows of a norm, nor
/// two samples of a mask.
template <class Body>
void specialise(const Fused& problem, std::initializer_list<Elements> others, const Body& body) {
  const int64_t length = problem.norm != nullptr ? problem.channels : problem.rows * problem.channels;
  const bool wide = fits_wide(length, {problem.x, problem.residual}) && fits_wide(0, others) &&
                    (!problem.dropout || problem.dropout.sample_size % kWide == 0);
  with_access(problem.x.dtype, wide, [&](auto access) {
    if (problem.residual_norm != nullptr) return body(access, fn::LeakyRelu{0}, std::integral_constant<int, 2>{});
    std::visit([&](auto activation) { body(access, activation, std::integral_constant<int, 1>{}); },
               simplified(problem.activation));
  });
}

/// Without a norm, channels don't matter, and the array is taken to be one pack wide.
template <class Body>
void walk_over(CudaBackend& backend, const Fused& problem, const Body& body) {
  const int64_t columns = problem.norm != nullptr ? problem.channels : Body::kWidth;
  for_each_walk(backend, problem.rows * problem.channels / columns, columns, body);
}

}  // namespace

void CudaBackend::fused_forward(const Fused& problem, Elements y) {
  specialise(problem, {y}, [&](auto access, auto activation, auto norms) {
    walk_over(*this, problem,
              Forward<decltype(access), decltype(activation), decltype(norms)::value>{problem, activation, y});
    if (problem.signs == nullptr || access.kWidth == kWide) return;
    const int64_t count = problem.rows * problem.channels;
    for_each(*this, ceil_div(count, kWide), CollectSigns{count, y, problem.signs});
  });
}

void CudaBackend::fused_backward(const Fused& problem, Terms dy, Elements dz, NormSums sums) {
  specialise(problem, {dy.first, dy.second, dz}, [&](auto access, auto activation, auto norms) {
    constexpr int kNorms = decltype(norms)::value;
    const Backward<decltype(access), decltype(activation), kNorms> body{problem, activation, dy, dz};
    if constexpr (kNorms == 1) {
      if (problem.norm == nullptr) return walk_over(*this, problem, body);
    }
    reduce_columns(*this, {1, problem.rows, problem.channels}, body, WriteSums<kNorms>{problem, sums});
  });
}

void CudaBackend::norm_backward(const Fused& problem, Elements dy, NormSums sums, Elements dx) {
  const auto activation = std::get<fn::LeakyRelu>(simplified(problem.activation));
  const bool wide = fits_wide(
      problem.channels, {problem.x, problem.residual, dy, dx, {sums.bias}, {sums.weight}, {sums.residual_weight}});
  with_access(problem.x.dtype, wide, [&](auto access) {
    if (problem.residual) return walk_over(*this, problem, PairBackward<decltype(access)>{problem, sums, dy, dx});
    walk_over(*this, problem, NormBackward<decltype(access)>{problem, activation, sums, dy, dx});
  });
}

}  // namespace lockstep::kernels::cuda
