// The metrics that are chosen by name, against their definitions.

#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/train/metrics/by_name.hpp"

#include "support/support.hpp"

namespace lockstep::test {
namespace {

using enum OutputKind;
using Values = std::vector<float>;

/// In two batches.
Values score(const std::vector<std::string>& names, OutputKind kind, const Tensor& output, const Tensor& target) {
  const auto metric = metrics_by_name(names, kind, output.shape().slice(1, output.dim()));
  std::vector<double> sums(metric->size());
  for (const auto& [first, end] : {std::pair<int64_t, int64_t>{0, 1}, {1, output.size(0)}}) {
    metric->add(slice(output, 0, first, end), slice(target, 0, first, end), sums);
  }
  Values values;
  for (const auto& [name, value] : metric->scores(sums)) values.push_back(static_cast<float>(value));
  return values;
}

TEST(MetricsByName, RankAsSortingAllScoresWould) {
  constexpr int64_t kCount = 500;
  Generator random(3);
  const Tensor logits = random_normal({kCount}, 3, random);
  const Tensor truth = cast(gt(logits + random_normal({kCount}, 4, random), 2), DType::kFloat32);
  const Values x = logits.to_vector(), y = truth.to_vector();
  double pairs = 0, right = 0, yeses = 0, precisions = 0;
  for (int64_t i = 0; i < kCount; ++i) {
    double ahead = 0, yeses_ahead = 0;
    for (int64_t j = 0; j < kCount && y[i] == 1; ++j) {
      pairs += 1 - y[j];
      right += x[i] > x[j] ? 1 - y[j] : 0;
      ahead += x[j] >= x[i] ? 1 : 0;
      yeses_ahead += x[j] >= x[i] ? y[j] : 0;
    }
    yeses += y[i];
    precisions += y[i] == 1 ? yeses_ahead / ahead : 0;
  }
  const std::vector<std::string> names = {"auroc", "auprc"};
  const Tensor two_classes = concat({Tensor::zeros({kCount, 1}), reshape(logits, {kCount, 1})}, 1);
  for (const Values& got :
       {score(names, kLogits, logits, truth), score(names, kUnknown, logits, truth),
        score(names, kProbabilities, sigmoid(logits), truth), score(names, kClassLogits, two_classes, truth)}) {
    EXPECT_TRUE(close(got, {right / pairs, precisions / yeses}, 1e-4));
  }
}

TEST(MetricsByName, AverageOverColumnsAndPassOverMissingValues) {
  const Tensor output = Tensor::from({1, 30, 5, 2, 20, 5, 3, 10, 5, 9, 0, 5}, {4, 3});
  const Tensor target = Tensor::from({1, 10, 7, 3, 20, 7, 2, 30, 7, NAN, NAN, 7}, {4, 3});
  // The columns have correlations of 0.5 and -1, and r2 of 0 and -3. The last is constant, and so has neither.
  EXPECT_TRUE(close(score({"pearson", "r2"}, kValues, output, target), {-0.25, -1.5}, 1e-6));
  const Tensor counts = Tensor::from({1, 3, 4, 4, 6, 2}, {3, 1, 2});
  EXPECT_TRUE(close(score({"r2"}, kLogRates, log(counts), counts), {1}, 1e-6));
  EXPECT_TRUE(close(score({"r2"}, kProfileLogits, log(counts) + 5, counts), {1}, 1e-6));
  EXPECT_TRUE(std::isnan(score({"pearson"}, kValues, log(output - 2), target)[0])) << "a NaN of the model's must show";
}

TEST(MetricsByName, CountClassesOverAllPositions) {
  // The guesses are 0 0 1 and 1 1 0. Class 2 never occurs, and 255 is no class.
  const Tensor logits = Tensor::from({1, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0}, {2, 3, 3});
  const Tensor labels = Tensor::from<int64_t>({0, 1, 1, 1, 255, 0}, {2, 3});
  EXPECT_TRUE(close(score({"accuracy", "dice", "iou"}, kClassLogits, logits, labels), {0.8, 0.8, 2. / 3}, 1e-6));
  EXPECT_TRUE(close(score({"accuracy"}, kClassLogits, logits, logits), {1}, 0));
  const Tensor chances = Tensor::from({0.9, 0.4, 0.6, 0.1}, {4}), truth = Tensor::from({1, 1, 0, 0}, {4});
  EXPECT_TRUE(close(score({"accuracy", "dice", "iou"}, kProbabilities, chances, truth), {0.5, 0.5, 1. / 3}, 1e-6));
  EXPECT_TRUE(fails_with([&] { score({"dice"}, kLogits, logits, labels); }, {"(1, 3, 3)", "(1, 3)"}));
}

}  // namespace
}  // namespace lockstep::test
