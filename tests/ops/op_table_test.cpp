// Runs every case of the table forwards and backwards, on every device, in every precision and in three layouts.

#include "lockstep/engine/autocast.hpp"
#include "lockstep/engine/autograd.hpp"
#include "lockstep/engine/layout.hpp"
#include "lockstep/engine/ops.hpp"
#include "lockstep/engine/random.hpp"
#include "lockstep/kernels/backend.hpp"
#include "lockstep/kernels/error.hpp"

#include "ops/cases.hpp"
#include "support/support.hpp"

namespace lockstep::test {

const std::vector<OpCase>& op_cases() {
  static const std::vector<OpCase> table = [] {
    std::vector<OpCase> cases;
    add_function_cases(cases);
    add_general_cases(cases);
    add_layer_cases(cases);
    add_fused_cases(cases);
    add_loss_cases(cases);
    add_pattern_cases(cases);
    add_point_cases(cases);
    add_window_cases(cases);
    add_row_cases(cases);
    add_sequence_cases(cases);
    return cases;
  }();
  return table;
}

// NOLINTNEXTLINE(misc-use-internal-linkage): GoogleTest looks for it in the namespace of OpCase.
void PrintTo(const OpCase& each, std::ostream* out) { *out << each.name; }

namespace {

using reference::Real;
using Values = std::vector<std::vector<double>>;

/// Some units in the last place: of 24 bits, of 11 in tf32 and fp16, and of 8 in bf16.
double tolerance_of(Precision precision) {
  if (precision == Precision::kFp32) return 1e-5;
  return precision == Precision::kBf16 ? 0x1p-5 : 0x1p-8;
}

enum class Layout { kRowMajor, kChannelsLast, kWithGaps };

/// With gaps, it is every other element of a buffer of NaN, and starts off any alignment.
Tensor lay_out(const Tensor& values, Layout layout, Device device, DType dtype) {
  const Shape& shape = values.shape();
  const Dims order = layout == Layout::kChannelsLast ? channels_last_order(values.dim()) : Dims::iota(values.dim());
  Tensor result = Tensor::empty(shape, order, device, dtype);
  if (layout == Layout::kWithGaps) {
    Dims strides = result.strides();
    for (int64_t& stride : strides) stride *= 2;
    const float filler = is_floating(dtype) ? kernels::kNaN : -1;
    result = Tensor::full({2 * values.numel() + 1}, filler, device, dtype).view(shape, strides, 1);
  }
  result.copy_from(values);
  return result;
}

/// A case's inputs, rounded to what the precision stores, and what the reference makes of them.
class Expectation {
 public:
  Expectation(const OpCase& op_case, Precision precision) : case_(op_case), stored_(storage_type(precision)) {
    Generator random(1);
    Values values;
    for (const Input& input : case_.inputs) {
      const Tensor drawn = input.values.empty() ? random_uniform(input.shape, input.low, input.high, random)
                                                : Tensor::from(input.values, input.shape);
      inputs_.push_back(cast(drawn, input.role == Input::Role::kLabels ? DType::kInt32 : stored_));
      const std::vector<float> rounded = inputs_.back().to_vector();
      values.emplace_back(rounded.begin(), rounded.end());
    }
    const Evaluation exact = evaluate(values);
    output_shape_ = exact.output.shape;
    for (const Real value : exact.output.values) output_.push_back(value.value());
    seed_ = cast(random_uniform(output_shape_, 0.5, 1.5, random), stored_);
    const std::vector<double> slopes = weigh(exact.output).gradient();
    for (const auto& input : exact.inputs) {
      auto& gradient = gradients_.emplace_back();
      for (const Real value : input.values) gradient.push_back(value.in(slopes));
    }
    values_ = std::move(values);
  }

  /// Checks the op's output and gradients, and returns the gradients.
  std::vector<std::vector<float>> check(Device device, Precision precision, Layout layout) const {
    Tensors inputs;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Input& input = case_.inputs[i];
      inputs.push_back(lay_out(inputs_[i], layout, device, input.is_parameter ? DType::kFloat32 : inputs_[i].dtype()));
      if (input.role == Input::Role::kVariable) inputs.back().set_requires_grad();
    }
    const Tensor output = [&] {
      const Autocast autocast(precision);
      return case_.op(inputs);
    }();
    const double floor = case_.inputs[0].values.empty() ? 1 : 0;
    EXPECT_EQ(output.shape(), output_shape_);
    EXPECT_TRUE(close(output.to_vector(), output_, tolerance_of(precision), floor)) << "in the output";

    autograd::BackwardPass(output).run(lay_out(seed_, layout, device, output.dtype()));
    std::vector<std::vector<float>> gradients(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].requires_grad()) continue;
      const Tensor gradient = inputs[i].grad();
      gradients[i] = gradient.defined() ? gradient.to_vector() : std::vector<float>(inputs[i].numel());
      EXPECT_TRUE(close(gradients[i], gradients_[i], tolerance_of(precision), floor)) << "in gradient " << i;
    }
    return gradients;
  }

  /// Compares some elements of each gradient with central differences of the reference.
  void check_differences(const std::vector<std::vector<float>>& gradients) const {
    constexpr size_t kProbes = 6;
    Generator random(2);
    for (size_t i = 0; i < gradients.size(); ++i) {
      std::vector<double> differences(gradients[i].begin(), gradients[i].end());
      for (size_t probe = 0; probe < std::min(kProbes, differences.size()); ++probe) {
        const int64_t element = random.below(std::ssize(differences));
        differences[element] = difference(i, element);
      }
      EXPECT_TRUE(close(gradients[i], differences, 1e-4)) << "in the differences of input " << i;
    }
  }

 private:
  struct Evaluation {
    Arrays inputs;
    reference::Array output;
  };

  Evaluation evaluate(const Values& values) const {
    Real::clear_tape();
    Arrays inputs;
    for (size_t i = 0; i < values.size(); ++i) {
      auto& input = inputs.emplace_back(reference::Array{case_.inputs[i].shape, {}});
      for (const double value : values[i]) input.values.push_back(Real::variable(value));
    }
    return {inputs, case_.reference(inputs)};
  }

  /// The scalar whose gradient backward computes.
  Real weigh(const reference::Array& output) const {
    const std::vector<float> weights = seed_.to_vector();
    Real sum;
    for (size_t i = 0; i < weights.size(); ++i) sum = sum + output.values[i] * weights[i];
    return sum;
  }

  double difference(size_t input, int64_t element) const {
    constexpr double kStep = 1e-6;
    const auto moved = [&](double distance) {
      Values values = values_;
      values[input][element] += distance;
      return evaluate(values).output;
    };
    const reference::Array above = moved(kStep), below = moved(-kStep);
    // Subtracting before summing keeps the elements that did not move from drowning those that did.
    const auto change = [](Real a, Real b) { return Real(a.value() - b.value()); };
    return weigh(reference::map(above, below, change)).value() / (2 * kStep);
  }

  const OpCase& case_;
  DType stored_;
  Tensors inputs_;
  Tensor seed_;
  Shape output_shape_;
  std::vector<double> output_;
  Values values_, gradients_;
};

using OpTable = testing::TestWithParam<std::tuple<OpCase, Device>>;

TEST_P(OpTable, MatchesTheReference) {
  const auto& [op_case, device] = GetParam();
  for (const Precision precision : {Precision::kFp32, Precision::kTf32, Precision::kBf16, Precision::kFp16}) {
    if (!device.backend().supports(precision) || (op_case.fp32_only && precision != Precision::kFp32)) continue;
    const Expectation expectation(op_case, precision);
    for (const Layout layout : {Layout::kRowMajor, Layout::kChannelsLast, Layout::kWithGaps}) {
      if (precision != Precision::kFp32 && layout != Layout::kChannelsLast) continue;
      SCOPED_TRACE(fmt::format("{}, layout {}", name_of(precision), static_cast<int>(layout)));
      const auto gradients = expectation.check(device, precision, layout);
      // No one step size suits values from 1e-37 to 3e38.
      if (layout == Layout::kRowMajor && op_case.inputs[0].values.empty()) expectation.check_differences(gradients);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, OpTable, testing::Combine(testing::ValuesIn(op_cases()), testing::ValuesIn(devices())),
                         [](const auto& each) {
                           return std::get<0>(each.param).name + (std::get<1>(each.param).is_cuda() ? "_cuda" : "_cpu");
                         });

}  // namespace
}  // namespace lockstep::test
