#include "lockstep/kernels/cuda/batch_norm.cuh"
#include "lockstep/kernels/cuda/sliding.cuh"
#include "lockstep/kernels/cuda/walk.cuh"

// Each result gathers what it is made of, so that nothing is written twice and the order of sums is fixed. A thread
// stays at one place of the result and walks through the samples, which spares it most of the work on indices.
namespace lockstep::kernels::cuda {
namespace {

/// A position within a sample of the source, and the number of the tap that joins it to a result.
struct Link {
  int position = -1;  ///< Negative if there is no such source.
  float tap = 0;
};

/// From an output to the inputs in its window.
struct Taps {
  static constexpr int kAtOnce = 9;
  Sliding window;

  __device__ const Box& results() const { return window.output; }
  __device__ const Box& sources() const { return window.input; }
  __device__ int count() const { return window.kernel.volume; }
  __device__ Link link(const Point& at, int tap) const { return {window.source(at, tap), static_cast<float>(tap)}; }
};

/// From an input to the windows over it.
struct Covers {
  static constexpr int kAtOnce = 4;
  Sliding window;
  Box overlap;  ///< The most windows that lie over one input.

  static Covers of(const Window& window) {
    Dims overlap;
    for (const WindowAxis& axis : window.axes) overlap.push_back((axis.kernel - 1) * axis.dilation / axis.stride + 1);
    return {Sliding(window), Box(overlap)};
  }

  __device__ const Box& results() const { return window.input; }
  __device__ const Box& sources() const { return window.output; }
  __device__ int count() const { return overlap.volume; }
  __device__ Link link(Point at, int number) const {
    Point tap = overlap.point(number);
    bool inside = true;
    LOCKSTEP_LANES
    for (int axis = 0; axis < 3; ++axis) {
      const int padded = at.along[axis] + window.padding[axis];
      const int output = at.along[axis] = window.stride.sizes[axis].quotient(padded) - tap.along[axis];
      tap.along[axis] = padded - output * window.stride[axis];
      if (window.dilation.volume > 1) inside &= window.dilation.sizes[axis].split(tap.along[axis]) == 0;
      inside &= (static_cast<unsigned>(output) < static_cast<unsigned>(window.output[axis])) &
                (tap.along[axis] < window.kernel[axis]);
    }
    return inside ? Link{window.output.index(at), static_cast<float>(window.kernel.index(tap))} : Link{};
  }
};

/// The sources of a walk's place. Their links stay in registers, if there are few enough.
template <class Reach>
class Sources {
 public:
  __device__ Sources(const Reach& reach, int64_t channels, const Walk& walk) : reach_(reach), channels_(channels) {
    const Division place = divide(walk.column, channels);
    at_ = reach.results().point(static_cast<int>(place.quotient));
    channel = place.remainder;
  }

  /// Calls `use(fetch(index), tap)` for each of them in a sample, in order, with their loads in flight together.
  template <class Fetch, class Use>
  __device__ void each(int64_t sample, const Fetch& fetch, const Use& use) {
    const int64_t origin = origin_of(sample);
    for (int first = 0; first < reach_.count(); first += kAtOnce) {
      if (first != first_linked_) link_from(first);
      decltype(fetch(origin)) fetched[kAtOnce] = {};
      LOCKSTEP_LANES
      for (int i = 0; i < kAtOnce; ++i) {
        if (links_[i].position >= 0) fetched[i] = fetch(origin + links_[i].position * channels_);
      }
      LOCKSTEP_LANES
      for (int i = 0; i < kAtOnce; ++i) {
        if (links_[i].position >= 0) use(fetched[i], links_[i].tap);
      }
    }
  }

  /// Calls `ask(index)` for those in a sample whose links are in hand.
  template <class Ask>
  __device__ void look_ahead(int64_t sample, const Ask& ask) const {
    LOCKSTEP_LANES
    for (const Link& link : links_) {
      if (link.position >= 0) ask(origin_of(sample) + link.position * channels_);
    }
  }

  int64_t channel;

 private:
  static constexpr int kAtOnce = Reach::kAtOnce;

  __device__ int64_t origin_of(int64_t sample) const { return sample * reach_.sources().volume * channels_ + channel; }
  __device__ void link_from(int first) {
    first_linked_ = first;
    LOCKSTEP_LANES
    for (int i = 0; i < kAtOnce; ++i) links_[i] = first + i < reach_.count() ? reach_.link(at_, first + i) : Link{};
  }

  const Reach& reach_;
  int64_t channels_;
  Point at_;
  int first_linked_ = -1;
  Link links_[kAtOnce];
};

template <class A, Pooling::Kind Kind>
struct Pool {
  static constexpr int kWidth = A::kWidth;
  Pooling problem;
  Taps reach;

  __device__ void operator()(const Walk& walk) const {
    Sources sources(reach, problem.channels, walk);
    const auto fetch = [&](int64_t index) { return A::fetch(problem.x, index); };
    const float share = 1 / static_cast<float>(reach.count());
    const auto scales = problem.scales != nullptr ? Access<float, kWidth>::load(problem.scales, sources.channel)
                                                  : Pack<kWidth>::filled(1);
    for (int64_t sample = walk.first_row; sample < walk.rows; sample += walk.step) {
      Pack<kWidth> y = {}, winner = {};
      bool is_first = true;
      sources.each(sample, fetch, [&](const typename A::Raw& raw, float tap) {
        const auto x = raw.widen();
        LOCKSTEP_LANES
        for (int lane = 0; lane < kWidth; ++lane) {
          const bool wins = is_first | Pooling::beats(x[lane], y[lane], scales[lane]);
          winner[lane] = wins ? tap : winner[lane];
          y[lane] = Kind == Pooling::Kind::kAverage ? y[lane] + x[lane] * share : wins ? x[lane] : y[lane];
        }
        is_first = false;
      });
      A::store(problem.y.data, walk.at(sample), y);
      if (Kind == Pooling::Kind::kMax && problem.winners) A::store(problem.winners.data, walk.at(sample), winner);
    }
  }
};

template <class A>
struct Unpool {
  static constexpr int kWidth = A::kWidth;
  Pooling problem;
  Covers reach;

  struct Inputs {
    typename A::Raw dy, winner;
  };

  __device__ void operator()(const Walk& walk) const {
    Sources sources(reach, problem.channels, walk);
    for (int64_t sample = walk.first_row; sample < walk.rows; sample += walk.step) {
      A::store(problem.x.data, walk.at(sample), gather(sources, sample));
    }
  }

  __device__ Pack<kWidth> gather(Sources<Covers>& sources, int64_t sample) const {
    const float share = problem.winners ? 1.F : 1 / static_cast<float>(reach.window.kernel.volume);
    const auto fetch = [&](int64_t at) {
      return Inputs{A::fetch(problem.y, at), A::fetch_optional(problem.winners, at)};
    };
    Pack<kWidth> sum = {};
    sources.each(sample, fetch, [&](const Inputs& in, float tap) {
      const auto dy = in.dy.widen(), winner = in.winner.widen();
      const float own = problem.winners ? tap : 0.F;  // An average has no winners, which reads as zeros.
      LOCKSTEP_LANES
      for (int lane = 0; lane < kWidth; ++lane) {
        if (winner[lane] == own) sum[lane] += dy[lane] * share;
      }
    });
    return sum;
  }
};

template <class A>
struct UnpoolNorm {
  static constexpr int kWidth = A::kWidth;
  Unpool<A> unpool;
  Fused problem;
  NormSums sums;

  __device__ void operator()(const Walk& walk) const {
    Sources sources(unpool.reach, problem.channels, walk);
    const NormGradients<kWidth> back(problem.norm, problem.channels, sources.channel, sums.bias, sums.weight);
    auto next = A::fetch(problem.x, walk.at(walk.first_row));
    for (int64_t sample = walk.first_row; sample < walk.rows; sample += walk.step) {
      const auto x = next;
      if (const int64_t later = sample + 2 * walk.step; later < walk.rows) {
        A::prefetch(problem.x, walk.at(later));
        sources.look_ahead(later, [&](int64_t at) {
          A::prefetch(unpool.problem.y, at);
          A::prefetch(unpool.problem.winners, at);
        });
      }
      if (sample + walk.step < walk.rows) next = A::fetch(problem.x, walk.at(sample + walk.step));
      A::store(unpool.problem.x.data, walk.at(sample), back(unpool.gather(sources, sample), x.widen()));
    }
  }
};

/// Calls `make(access)` for the body that walks through the samples.
template <class Make>
void walk_samples(CudaBackend& backend, const Pooling& problem, std::initializer_list<Elements> others,
                  const Make& make) {
  const int64_t positions = problem.window.volume(problem.backward ? &WindowAxis::input : &WindowAxis::output);
  const bool wide = fits_wide(problem.channels, {problem.x, problem.y, problem.winners}) && fits_wide(0, others);
  with_access(problem.x.dtype, wide, [&]<class A>(A) {
    // So many packs are in flight that the registers hold only 16 bytes of each.
    using Fitting = std::conditional_t<(sizeof(typename A::Raw) > 16), Access<float, 4>, A>;
    for_each_walk(backend, problem.batch, positions * problem.channels, make(Fitting{}));
  });
}

}  // namespace

void CudaBackend::pool(const Pooling& problem) {
  using enum Pooling::Kind;
  const Taps taps{Sliding(problem.window)};
  if (problem.backward) {
    walk_samples(*this, problem, {}, [&]<class A>(A) { return Unpool<A>{problem, Covers::of(problem.window)}; });
  } else if (problem.kind == kAverage) {
    walk_samples(*this, problem, {}, [&]<class A>(A) { return Pool<A, kAverage>{problem, taps}; });
  } else {
    walk_samples(*this, problem, {{const_cast<float*>(problem.scales)}}, [&]<class A>(A) {
      return Pool<A, kMax>{problem, taps};
    });
  }
}

void CudaBackend::unpool_norm(const Pooling& pooling, const Fused& problem, NormSums sums) {
  walk_samples(*this, pooling, {problem.x, {sums.bias}, {sums.weight}}, [&]<class A>(A) {
    return UnpoolNorm<A>{{pooling, Covers::of(pooling.window)}, problem, sums};
  });
}

}  // namespace lockstep::kernels::cuda
