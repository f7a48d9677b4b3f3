#include "lockstep/train/metrics/by_name.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "lockstep/kernels/error.hpp"

namespace lockstep {
namespace {

/// Each column has these. If scores are ranked, a histogram follows: for each bin, the noes and then the yeses.
enum Sum { kCount, kHits, kGuesses, kYeses, kX, kY, kXX, kYY, kXY, kErrors, kSums };
using Column = std::span<const double>;

constexpr int64_t kMostBins = 1 << 16, kLeastBins = 1 << 8, kBinsInAll = 1 << 21;

/// One value of an output, in the target's units.
struct Pair {
  int64_t column;
  double value, truth;
  bool guess;
};

/// Zero where rounding is all that there is.
double spread(Column sums, Sum squares, Sum values) {
  const double centred = sums[squares] - sums[values] * sums[values] / sums[kCount];
  return centred > 1e-13 * sums[squares] ? centred : 0;
}

double pearson(Column sums) {
  const double scale = std::sqrt(spread(sums, kXX, kX) * spread(sums, kYY, kY));
  return scale > 0 ? (sums[kXY] - sums[kX] * sums[kY] / sums[kCount]) / scale : kernels::kNaN;
}

double r2(Column sums) {
  const double whole = spread(sums, kYY, kY);
  return whole > 0 ? 1 - sums[kErrors] / whole : kernels::kNaN;
}

double accuracy(Column sums) { return 1 - (sums[kGuesses] + sums[kYeses] - 2 * sums[kHits]) / sums[kCount]; }
double dice(Column sums) { return 2 * sums[kHits] / (sums[kGuesses] + sums[kYeses]); }
double iou(Column sums) { return sums[kHits] / (sums[kGuesses] + sums[kYeses] - sums[kHits]); }

/// Pairs within a bin count as half right.
double auroc(Column sums) {
  double noes = 0, right = 0;
  for (size_t bin = kSums; bin < sums.size(); bin += 2) {
    right += sums[bin + 1] * (noes + sums[bin] / 2);
    noes += sums[bin];
  }
  return right / (noes * sums[kYeses]);
}

/// The average precision.
double auprc(Column sums) {
  double yeses = 0, all = 0, area = 0;
  for (size_t end = sums.size(); end > kSums; end -= 2) {
    yeses += sums[end - 1];
    all += sums[end - 1] + sums[end - 2];
    if (sums[end - 1] > 0) area += sums[end - 1] * yeses / all;
  }
  return area / sums[kYeses];
}

struct Definition {
  enum Needs { kGuess, kRank, kValue };
  std::string_view name;
  double (*score)(Column);
  Needs needs;
};

constexpr std::array<Definition, 7> kDefinitions = {{{"accuracy", accuracy, Definition::kGuess},
                                                     {"auroc", auroc, Definition::kRank},
                                                     {"auprc", auprc, Definition::kRank},
                                                     {"pearson", pearson, Definition::kValue},
                                                     {"r2", r2, Definition::kValue},
                                                     {"dice", dice, Definition::kGuess},
                                                     {"iou", iou, Definition::kGuess}}};

const Definition& definition_of(const std::string& name) {
  const auto* found = std::ranges::find(kDefinitions, name, &Definition::name);
  if (found == kDefinitions.end()) {
    fail("`metrics` takes accuracy, auroc, auprc, pearson, r2, dice, iou or none, not '{}'", name);
  }
  return *found;
}

/// Maps the reals into [0, 1] and keeps their order. Those from 0 to 1 may be probabilities, and so are spread out as
/// their logits are.
double rank_of(double value) {
  const auto squashed = [](double x) { return std::isinf(x) ? std::copysign(1.0, x) : x / (4 + std::abs(x)); };
  if (value <= 0) return (1 + squashed(value)) / 3;
  if (value >= 1) return (2 + squashed(value - 1)) / 3;
  return (3 + squashed(std::log(value / (1 - value)))) / 6;
}

/// Of `count` logits that lie `stride` apart.
struct Softmax {
  Softmax(const float* logits, int64_t count, int64_t stride) {
    for (int64_t i = 1; i < count; ++i) best = logits[i * stride] > logits[best * stride] ? i : best;
    highest = logits[best * stride];
    for (int64_t i = 0; i < count; ++i) total += std::exp(logits[i * stride] - highest);
  }
  double operator()(double logit) const { return std::exp(logit - highest) / total; }

  int64_t best = 0;
  double highest = 0, total = 0;
};

class ByName final : public Metric {
 public:
  ByName(std::vector<std::string> names, OutputKind kind, const Shape& output) : names_(std::move(names)), kind_(kind) {
    // Two axes may be tracks and bins either way round.
    const bool has_columns = kind == OutputKind::kClassLogits || (!output.empty() && output.size() != 2);
    columns_ = has_columns ? std::max<int64_t>(output[0], 1) : 1;
    for (const std::string& name : names_) {
      if (definition_of(name).needs == Definition::kRank)
        bins_ = std::clamp(kBinsInAll / columns_, kLeastBins, kMostBins);
    }
  }

  size_t size() const override { return columns_ * width(); }
  Goal goal(std::string_view /*score*/) const override { return Goal::kHigh; }

  void add(const Tensor& output, const Tensor& target, std::span<double> sums) const override {
    const bool has_labels = kind_ == OutputKind::kClassLogits && target.numel() * columns_ == output.numel();
    if ((columns_ > 1 && output.size(1) != columns_) || (!has_labels && target.numel() != output.numel())) {
      fail("`metrics`: an output of shape {} does not fit a target of shape {}", output.shape().str(),
           target.shape().str());
    }
    if (output.numel() == 0) return;
    const std::vector<float> outputs = output.to_vector(), targets = target.to_vector();
    const int64_t samples = output.size(0), length = output.numel() / samples;
    for (int64_t sample = 0; sample < samples; ++sample) {
      const auto own = std::span(outputs).subspan(sample * length, length);
      const float* truths = &targets[sample * (target.numel() / samples)];
      if (kind_ == OutputKind::kClassLogits) {
        add_classes(own, truths, has_labels, sums);
      } else {
        add_values(own, truths, sums);
      }
    }
  }

  Scores scores(std::span<const double> sums) const override {
    Scores all;
    for (const std::string& name : names_) all.emplace_back(name, score(definition_of(name), sums));
    return all;
  }

 private:
  int64_t width() const { return kSums + 2 * bins_; }

  void tally(const Pair& pair, std::span<double> sums) const {
    const auto [column, x, y, guess] = pair;
    const bool yes = y > 0.5;
    const auto one = [](bool holds) { return holds ? 1.0 : 0.0; };
    const std::array<double, kSums> terms = {1,     one(guess && yes), one(guess), one(yes), x, y, x * x, y * y,
                                             x * y, (x - y) * (x - y)};
    double* own = &sums[column * width()];
    for (int sum = 0; sum < kSums; ++sum) own[sum] += terms[sum];
    if (bins_ == 0 || std::isnan(x)) return;
    const int64_t bin = std::min(static_cast<int64_t>(rank_of(x) * static_cast<double>(bins_)), bins_ - 1);
    ++own[kSums + 2 * bin + (yes ? 1 : 0)];
  }

  void add_classes(std::span<const float> logits, const float* truths, bool has_labels, std::span<double> sums) const {
    const int64_t places = std::ssize(logits) / columns_;
    for (int64_t place = 0; place < places; ++place) {
      const double label = has_labels || std::isnan(truths[place])
                               ? truths[place]
                               : static_cast<double>(Softmax(truths + place, columns_, places).best);
      if (!(label >= 0 && label < static_cast<double>(columns_))) continue;
      const Softmax softmax(&logits[place], columns_, places);
      for (int64_t column = 0; column < columns_; ++column) {
        const double truth = column == static_cast<int64_t>(label) ? 1 : 0;
        tally({column, softmax(logits[column * places + place]), truth, column == softmax.best}, sums);
      }
    }
  }

  void add_values(std::span<const float> outputs, const float* truths, std::span<double> sums) const {
    const int64_t length = std::ssize(outputs), places = length / columns_;
    double shift = 0;  // What turns a profile's logits into the logarithms of the counts that it expects.
    if (kind_ == OutputKind::kProfileLogits) {
      const Softmax softmax(outputs.data(), length, 1);
      double counts = 0;
      for (int64_t i = 0; i < length; ++i) counts += truths[i];
      shift = std::log(counts / softmax.total) - softmax.highest;
    }
    for (int64_t i = 0; i < length; ++i) {
      if (std::isnan(truths[i])) continue;
      double value = outputs[i];
      if (kind_ == OutputKind::kLogits) value = 1 / (1 + std::exp(-value));
      if (kind_ == OutputKind::kLogRates || kind_ == OutputKind::kProfileLogits) value = std::exp(value + shift);
      tally({i / places, value, truths[i], value > (kind_ == OutputKind::kUnknown ? 0 : 0.5)}, sums);
    }
  }

  double score(const Definition& metric, std::span<const double> sums) const {
    const bool has_classes = kind_ == OutputKind::kClassLogits;
    // Of two classes, the second is the one that is looked for.
    const int64_t first = has_classes && columns_ == 2 && metric.needs == Definition::kRank ? 1 : 0;
    double total = 0, count = 0;
    for (int64_t index = first; index < columns_; ++index) {
      const Column column = sums.subspan(index * width(), width());
      if (has_classes && metric.score == accuracy) {
        total += column[kHits];
        count += column[kYeses];
      } else if (std::isnan(column[kX])) {
        return kernels::kNaN;  // The model gave one.
      } else if (const double own = metric.score(column); !std::isnan(own)) {
        total += own;
        ++count;
      }
    }
    return total / count;
  }

  std::vector<std::string> names_;
  OutputKind kind_;
  int64_t columns_, bins_ = 0;
};

}  // namespace

Suitability suitability(const std::string& metric, OutputKind kind) {
  const bool compares_values = definition_of(metric).needs == Definition::kValue;
  if (kind == OutputKind::kClassLogits) return compares_values ? Suitability::kNone : Suitability::kUsual;
  const bool is_yes_or_no = kind == OutputKind::kLogits || kind == OutputKind::kProbabilities;
  return compares_values != is_yes_or_no ? Suitability::kUsual : Suitability::kPossible;
}

std::unique_ptr<Metric> metrics_by_name(std::vector<std::string> names, OutputKind kind, const Shape& output) {
  return std::make_unique<ByName>(std::move(names), kind, output);
}

}  // namespace lockstep
