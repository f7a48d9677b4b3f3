#include "lockstep/kernels/cpu/direct_convolution.hpp"

#include <optional>

#include "lockstep/kernels/cpu/sweep.hpp"
#include "lockstep/kernels/cpu/widening.hpp"
#include "lockstep/kernels/device.hpp"
#include "lockstep/kernels/reduction.hpp"

// Every pass is a product, in which a term is a tap and some of the source's channels. The result is the sum over the
// terms for each place, and the weight's gradient is the sum over the places for each term.
namespace lockstep::kernels::cpu {
namespace {

using Pass = Convolution::Pass;
constexpr int kLanes = 16, kWideLanes = 64;

/// What the lanes are. A strip is as many of the result's channels as are computed together.
enum class Form {
  kGroups,     ///< A strip's channels, which each read their own group.
  kDense,      ///< A strip's channels, which all read the same values.
  kWideDense,  ///< The same, with a wider strip.
  kDots,       ///< The source's channels, which are summed at the end. A strip is one channel.
};

struct Method {
  Form form;
  bool transposed;  ///< Whether the source is y, and the result is x.
};

std::optional<Method> choose(const Convolution& problem) {
  constexpr int64_t kFew = 4, kMostTerms = 512;  // With more terms, oneDNN's own matrix products are as fast.
  const int64_t in = problem.in_channels, out = problem.out_channels, in_group = in / problem.groups;
  const bool backwards = problem.pass == Pass::kInputGradient;
  const auto dense = [](int64_t channels) { return channels % kWideLanes == 0 ? Form::kWideDense : Form::kDense; };
  const bool dilated = problem.window.volume(&WindowAxis::dilation) > 1;
  if (problem.groups > 1) {
    const bool is_fast_already = in_group == 1 && problem.window.rank == 2 && !dilated &&
                                 (problem.pass != Pass::kWeightGradient || problem.window.axes[2].kernel <= 3);
    if (in != out || in < kLanes || kFew % in_group != 0 || is_fast_already) return {};
    return Method{Form::kGroups, backwards};
  }
  if (out <= kFew && in >= kLanes) {
    return problem.pass == Pass::kForward ? Method{Form::kDots, false} : Method{dense(in), true};
  }
  if (backwards && in <= kFew) {
    if (out < kLanes || problem.window.axes[2].stride > 2) return {};
    return Method{Form::kDots, true};
  }
  const int64_t results = backwards ? in : out, terms = problem.patch_size() * out / results;
  if (problem.window.rank > 1 || results % kWideLanes != 0 || terms > kMostTerms || !(dilated || in <= kFew)) return {};
  return Method{Form::kWideDense, backwards};
}

/// Calls `body` with the width of the machine's registers as its template argument, compiled for those.
template <class Body>
void with_width(const Body& body) {
#ifdef __x86_64__
  if (instruction_set() == InstructionSet::kAvx512) return with_avx512([&] { body.template operator()<16>(); });
  if (instruction_set() == InstructionSet::kAvx2) return with_avx2([&] { body.template operator()<8>(); });
#endif
  with_baseline([&] { body.template operator()<4>(); });
}

/// Makes a copy of a strip for each channel of a group. Copy j has, in each lane, channel j of that lane's group.
template <int InGroup>
void spread_groups(float* to, const float* from, int64_t places, int64_t from_step) {
  vectorised([=] {
    for (int64_t i = 0; i < places; ++i) {
      float values[kLanes];
      std::memcpy(values, from + i * from_step, sizeof values);
#pragma GCC unroll 64
      for (int k = 0; k < InGroup * kLanes; ++k) {
        to[i * InGroup * kLanes + k] = values[k % kLanes / InGroup * InGroup + k / kLanes];
      }
    }
  });
}

/// The rows are too short to pay for a call each.
void copy_rows(float* to, const float* from, int64_t rows, int64_t length, int64_t to_step, int64_t from_step) {
  vectorised([=] {
    for (int64_t i = 0; i < rows; ++i) {
#pragma omp simd
      for (int64_t k = 0; k < length; ++k) to[i * to_step + k] = from[i * from_step + k];
    }
  });
}

class Direct {
 public:
  Direct(const Convolution& problem, Method method, const ConvolutionArrays& arrays)
      : problem_(problem),
        form_(method.form),
        transposed_(method.transposed),
        source_((transposed_ ? arrays.y : arrays.x).as<float>()),
        result_((transposed_ ? arrays.x : arrays.y).as<float>()),
        w_(arrays.w.as<float>()),
        sources_(transposed_ ? problem.out_channels : problem.in_channels),
        results_(transposed_ ? problem.in_channels : problem.out_channels),
        in_group_(sources_ / problem.groups),
        lanes_(form_ == Form::kWideDense ? kWideLanes : kLanes),
        in_strip_(form_ == Form::kDots ? 1 : lanes_),
        strips_(ceil_div(results_, in_strip_)),
        terms_in_tap_(form_ == Form::kDots ? ceil_div(sources_, kLanes) : in_group_),
        term_size_(form_ == Form::kDots || form_ == Form::kGroups ? kLanes : 1),
        bias_(results_) {
    if (arrays.bias) std::copy_n(arrays.bias.as<float>(), results_, bias_.data());
  }

  void run() {
    for (const Sweep& sweep : Sweep::all_of(problem_, transposed_, block_pitch())) {
      taps_ = sweep.taps();
      terms_.clear();
      for (const Offsets& tap : taps_) {
        for (int64_t j = 0; j < terms_in_tap_; ++j) {
          terms_.push_back({tap.in_a + j * term_size_, std::ssize(terms_) * lanes_});
        }
      }
      problem_.pass == Pass::kWeightGradient ? sum_over_places(sweep) : sum_over_terms(sweep);
    }
  }

 private:
  /// The last strip overlaps the one before.
  int64_t first_channel(int64_t strip) const { return std::min(strip * in_strip_, results_ - in_strip_); }
  int64_t block_pitch() const { return terms_in_tap_ * term_size_; }
  int64_t weights_in_strip() const { return std::ssize(terms_) * lanes_; }

  /// Calls `visit(ours, theirs)` with each weight's index among a strip's terms and lanes, and that in w.
  template <class Visit>
  void for_each_weight(int64_t strip, const Visit& visit) const {
    const int64_t of_output = problem_.patch_size(), of_tap = problem_.in_channels / problem_.groups;
    const int64_t of_source = transposed_ ? of_output : 1, count = in_strip_;
    int64_t starts[kWideLanes];
    for (int64_t lane = 0; lane < count; ++lane) {
      const int64_t channel = first_channel(strip) + lane, within = channel % of_tap;
      starts[lane] = transposed_ ? (channel - within) * of_output + within : channel * of_output;
    }
    for (int64_t tap = 0; tap < std::ssize(taps_); ++tap) {
      for (int64_t j = 0; j < in_group_; ++j) {
        const int64_t ours = tap * terms_in_tap_ * lanes_ + j * count,
                      theirs = taps_[tap].other * of_tap + j * of_source;
        for (int64_t lane = 0; lane < count; ++lane) visit(ours + lane, theirs + starts[lane]);
      }
    }
  }

  void fill_block(const Sweep& sweep, int64_t tile, int64_t strip, float* block) const {
    const int64_t channels = sources_, pitch = block_pitch();
    const float* source = source_ + (form_ == Form::kGroups ? first_channel(strip) : 0);
    const auto spread = in_group_ == 1 ? spread_groups<1> : in_group_ == 2 ? spread_groups<2> : spread_groups<4>;
    sweep.fill(tile, block, [&](float* to, int64_t first, int64_t count, int64_t step) {
      const float* from = source + first * channels;
      if (form_ == Form::kGroups) return spread(to, from, count, step * channels);
      if (step == 1 && pitch == channels) return copy_rows(to, from, 1, count * channels, 0, 0);
      copy_rows(to, from, count, channels, pitch, step * channels);
    });
  }

  /// Deals the tiles out into shares, and calls `body(share, strip, block, places)` for each strip of each tile. Calls
  /// for one share and strip come in order.
  template <class Body>
  void for_each_block(const Sweep& sweep, int64_t shares, const Body& body) const {
    parallel_for(shares * bands(), [&](int64_t task) {
      const auto [share, band] = divide(task, bands());
      const int64_t first = band * strips_ / bands(), end = (band + 1) * strips_ / bands();
      const Lanes block(sweep.block_size(), 0);
      std::vector<Offsets> places;
      for (int64_t tile = share * sweep.tiles() / shares; tile < (share + 1) * sweep.tiles() / shares; ++tile) {
        sweep.list_places(tile, results_, places);
        for (int64_t strip = first; strip < end; ++strip) {
          if (strip == first || form_ == Form::kGroups) fill_block(sweep, tile, strip, block.data());
          body(share, strip, block.data(), places);
        }
      }
    });
  }
  /// A task takes a band of neighbouring strips, which share cache lines and pages. A last strip that overlaps is thus
  /// in the same task as the one before.
  int64_t bands() const { return form_ == Form::kWideDense ? strips_ : ceil_div(results_, 256); }

  /// out[row.other + lane] = the product + added[lane], or the product + itself if `added` is null.
  void multiply_into(float* out, const float* added, const float* a, std::span<const Offsets> rows,
                     std::span<const Offsets> terms, const float* b) const {
    with_width([&]<int Width>() {
      const auto store = [=](int64_t row, int lane, Register<Width>& sums) {
        sums.add((added != nullptr ? added : out + row) + lane);
        sums.store(out + row + lane);
      };
      const auto store_total = [=](int64_t row, int lane, const Register<Width>& sums) {
        out[row] = (lane == 0 ? *added : out[row]) + sums.total();
      };
      if (form_ == Form::kGroups) return multiply<Width, kLanes, Factor::kPerLane>(a, rows, terms, b, store);
      if (form_ == Form::kDots) return multiply<Width, kLanes, Factor::kPerLane>(a, rows, terms, b, store_total);
      if (form_ == Form::kDense) return multiply<Width, kLanes, Factor::kShared>(a, rows, terms, b, store);
      multiply<Width, kWideLanes, Factor::kShared>(a, rows, terms, b, store);
    });
  }

  void sum_over_terms(const Sweep& sweep) const {
    const Lanes weights(strips_ * weights_in_strip(), 0);
    parallel_for(strips_, [&](int64_t strip) {
      float* arranged = weights.data() + strip * weights_in_strip();
      for_each_weight(strip, [&](int64_t ours, int64_t theirs) { arranged[ours] = w_[theirs]; });
    });
    const int64_t shares = std::min<int64_t>(sweep.tiles(), cpu_threads());
    for_each_block(sweep, shares, [&](int64_t /*share*/, int64_t strip, const float* block, const auto& places) {
      const int64_t channel = first_channel(strip);
      multiply_into(result_ + channel, &bias_[channel], block, places, terms_,
                    weights.data() + strip * weights_in_strip());
    });
  }

  /// Each share has sums of its own. Their number follows from the problem alone, and so do the bits.
  void sum_over_places(const Sweep& sweep) const {
    constexpr int64_t kMostTasks = 32;
    const int64_t shares = std::max<int64_t>(std::min(sweep.tiles(), kMostTasks / bands()), 1);
    const Lanes sums(strips_ * shares * weights_in_strip(), 0);
    const auto sums_of = [&](int64_t strip, int64_t share) {
      return sums.data() + (strip * shares + share) * weights_in_strip();
    };
    for_each_block(sweep, shares, [&](int64_t share, int64_t strip, const float* block, const auto& places) {
      multiply_into(sums_of(strip, share), nullptr, block, terms_, places, result_ + first_channel(strip));
    });
    parallel_for(bands(), [&](int64_t band) {
      for (int64_t strip = band * strips_ / bands(); strip < (band + 1) * strips_ / bands(); ++strip) {
        float* total = sums_of(strip, 0);
        Tiling::fold_rows<fn::Sum>(total, shares, weights_in_strip());
        for_each_weight(strip, [&](int64_t ours, int64_t theirs) { w_[theirs] = total[ours]; });
      }
    });
  }

  Convolution problem_;
  Form form_;
  bool transposed_;
  const float* source_;
  float *result_, *w_;
  int64_t sources_, results_, in_group_, lanes_, in_strip_, strips_, terms_in_tap_, term_size_;
  std::vector<float> bias_;
  std::vector<Offsets> taps_, terms_;  ///< Of the sweep in hand.
};

}  // namespace

bool convolve_directly(const Convolution& problem, const ConvolutionArrays& arrays, Allocator& allocator) {
  const std::optional<Method> method = choose(problem);
  if (!method) return false;
  Whole32 wide(allocator);
  const auto as_fp32 = [&](Elements array, Pass made_by, int64_t count) {
    return problem.pass == made_by ? wide.output(array, count) : wide.input(array, count);
  };
  const int64_t places = problem.batch * problem.window.volume(&WindowAxis::input);
  Direct(problem, *method,
         {as_fp32(arrays.x, Pass::kInputGradient, places * problem.in_channels),
          as_fp32(arrays.w, Pass::kWeightGradient, problem.out_channels * problem.patch_size()),
          wide.input(arrays.bias, problem.pass == Pass::kForward ? problem.out_channels : problem.in_channels),
          as_fp32(arrays.y, Pass::kForward, problem.positions() * problem.out_channels)})
      .run();
  wide.finish();
  return true;
}

}  // namespace lockstep::kernels::cpu
