#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/layers/losses.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;
using Term = std::function<Real(Real output, Real target)>;
using Loss = std::function<Tensor(const Tensor& output, const Tensor& target)>;

Input constant(const Shape& shape, double low, double high) {
  return {.shape = shape, .low = low, .high = high, .role = Input::Role::kConstant};
}

/// From -1, if that is to be ignored.
Input labels_for(const Shape& logits, bool some_ignored) {
  return {.shape = Shape{logits[0]}.joined(logits.slice(2, logits.size())),
          .low = some_ignored ? -1.9 : 0,
          .high = static_cast<double>(logits[1]),
          .role = Input::Role::kLabels};
}

Array mean_of(const Array& terms) { return {{}, {ref::average(terms.values)}}; }
Array sum_of(const Array& x, const Dims& axes) { return ref::reduce(x, axes, true, ref::total); }
Array product_of(const Array& a, const Array& b) { return ref::map(a, b, std::multiplies()); }
Real magnitude(Real x) { return x.value() < 0 ? 0 - x : x; }

OpCase& add_mean(Table& table, const std::string& name, const Input& output, const Input& target, const Loss& loss,
                 const Term& term) {
  return table.emplace_back(OpCase{name,
                                   {output, target},
                                   [=](const Tensors& x) { return loss(x[0], x[1]); },
                                   [=](const Arrays& x) { return mean_of(ref::map(x[0], x[1], term)); }});
}

void add_elementwise(Table& table) {
  const Shape shape = {3, 2, 11};
  const Input any{shape}, fraction{shape, 0.05, 0.95};
  const Term absolute = [](Real x, Real t) { return magnitude(x - t); };
  add_mean(table, "l1", any, any, l1_loss, absolute);
  add_mean(table, "l1_empty", {{0, 2}}, {{0, 2}}, l1_loss, absolute);
  add_mean(
      table, "huber", any, any, [](const Tensor& x, const Tensor& t) { return huber_loss(x, t, 1.5); },
      [](Real x, Real t) {
        const Real error = magnitude(x - t);
        return error.value() < 1.5 ? error * error / 2 : 1.5 * (error - 0.75);
      });
  add_mean(table, "bce", fraction, fraction, binary_cross_entropy,
           [](Real p, Real t) { return (t - 1) * log(1 - p) - t * log(p); });
  add_mean(
      table, "bce_with_logits_extreme", {.shape = {5}, .values = {-200, -30, 0, 30, 200}}, constant({5}, 0, 1),
      [](const Tensor& x, const Tensor& t) { return binary_cross_entropy_with_logits(x, t); },
      [](Real x, Real t) { return log1p(exp(x)) - t * x; })
      .fp32_only = true;
  table.push_back({"bce_with_logits_weighted",
                   {any, fraction, constant({2, 1}, 0.5, 4)},
                   [](const Tensors& x) { return bce_with_logits_terms(x[0], x[1], x[2]); },
                   [](const Arrays& x) {
                     return ref::generate(x[0].shape, [&](const Index& at) {
                       const Real p = 1 / (1 + exp(0 - x[0][at])), t = x[1][at];
                       return (t - 1) * log(1 - p) - x[2][at] * t * log(p);
                     });
                   }});
  constexpr double kInASample = 22;
  add_mean(
      table, "kl_div", any, fraction, [](const Tensor& x, const Tensor& t) { return kl_div(x, t); },
      [](Real x, Real t) { return kInASample * t * (log(t) - x); });
  add_mean(
      table, "kl_div_log_target", any, any, [](const Tensor& x, const Tensor& t) { return kl_div(x, t, true); },
      [](Real x, Real t) { return kInASample * exp(t) * (t - x); });
}

/// Has `element(index, label)` at each index of the logits whose label is not -1, and zero elsewhere.
Array by_label(const Array& logits, const Array& labels, const std::function<Real(const Index&, int64_t)>& element) {
  return ref::generate(logits.shape, [&](const Index& at) {
    const auto label = static_cast<int64_t>(labels[Index{at[0]}.joined(at.slice(2, at.size()))].value());
    return label == -1 ? Real() : element(at, label);
  });
}

void add_cross_entropy(Table& table, const std::string& name, const Shape& shape, bool weighted, double smoothing) {
  const auto op = [=](const Tensors& x) {
    return cross_entropy_loss(x[0], x[1], {weighted ? x[2] : Tensor(), -1, smoothing});
  };
  const auto definition = [=](const Arrays& x) {
    const Array logs = ref::log_softmax(x[0], 1);
    const auto weight = [&](int64_t kind) { return weighted ? x[2][{kind}] : Real(1); };
    const Array terms = by_label(x[0], x[1], [&](const Index& at, int64_t label) {
      const double probability = (at[1] == label ? 1 - smoothing : 0) + smoothing / static_cast<double>(shape[1]);
      return 0 - probability * weight(at[1]) * logs[at];
    });
    const Real divisor = ref::total(by_label(x[0], x[1], [&](const Index& at, int64_t label) {
                                      return at[1] == label ? weight(label) : 0;
                                    }).values);
    return Array{{}, {divisor.value() > 0 ? ref::total(terms.values) / divisor : 0}};
  };
  table.push_back({name, {{shape}, labels_for(shape, true), constant({shape[1]}, 0.2, 3)}, op, definition});
}

void add_dice(Table& table, const std::string& name, const Shape& shape, bool has_labels, const DiceOptions& options) {
  const auto definition = [=](const Arrays& x) {
    Array found = ref::map(x[0], [](Real logit) { return 1 / (1 + exp(0 - logit)); }), truth = x[1];
    if (has_labels) {
      const Array logs = ref::log_softmax(x[0], 1);
      found = by_label(x[0], x[1], [&](const Index& at, int64_t /*label*/) { return exp(logs[at]); });
      truth = by_label(x[0], x[1], [](const Index& at, int64_t label) { return at[1] == label ? 1 : 0; });
    }
    const Dims axes = (options.batch ? Dims{0} : Dims{}).joined(Dims::iota(shape.size()).slice(2, shape.size()));
    const Array overlap = sum_of(product_of(found, truth), axes), a = sum_of(found, axes), b = sum_of(truth, axes);
    std::vector<Real> losses;
    ref::for_each_index(overlap.shape, [&](const Index& at) {
      if (at[1] == 0 && !options.include_background) return;
      losses.push_back(1 - (2 * overlap[at] + options.smooth) / (a[at] + b[at] + options.smooth));
    });
    return Array{{}, {ref::average(losses)}};
  };
  table.push_back({name,
                   {{shape}, has_labels ? labels_for(shape, options.ignore_index.has_value()) : Input{shape, 0, 1}},
                   [=](const Tensors& x) { return dice_loss(x[0], x[1], options); },
                   definition});
}

void add_multinomial(Table& table, const std::string& name, const Shape& shape) {
  const auto definition = [=](const Arrays& x) {
    const Array weights = sum_of(ref::map(x[0], [](Real logit) { return exp(logit); }), {1, 2});
    const auto log_factorial = [](Real count) { return Real(std::lgamma(count.value() + 1)); };
    const Array terms = ref::generate(
        shape, [&](const Index& at) { return log_factorial(x[1][at]) - x[1][at] * (x[0][at] - log(weights[at])); });
    return mean_of(ref::map(sum_of(terms, {1, 2}), ref::map(sum_of(x[1], {1, 2}), log_factorial), std::minus()));
  };
  table.push_back({name,
                   {{shape}, {.shape = shape, .low = 0, .high = 5, .role = Input::Role::kLabels}},
                   [](const Tensors& x) { return multinomial_loss(x[0], x[1]); },
                   definition});
}

void add_poisson_multinomial(Table& table, const std::string& name, const Shape& shape, int axis) {
  const auto op = [=](const Tensors& x) { return poisson_multinomial_loss(x[0], x[1], {0.2, axis, /*eps=*/0}); };
  const auto definition = [=](const Arrays& x) {
    const Array rate = sum_of(x[0], {axis}), count = sum_of(x[1], {axis});
    return mean_of(ref::generate(shape, [&](const Index& at) {
      const Real poisson = (rate[at] - count[at] * log(rate[at])) / static_cast<double>(shape[axis]);
      return 0.2 * poisson - x[1][at] * log(x[0][at] / rate[at]);
    }));
  };
  table.push_back({name, {{shape, 0.1, 3}, {shape, 0, 5}}, op, definition});
}

}  // namespace

void add_loss_cases(Table& table) {
  add_elementwise(table);
  add_cross_entropy(table, "cross_entropy_ignoring", {13, 4}, false, 0);
  add_cross_entropy(table, "cross_entropy_smoothed", {13, 4}, false, 0.1);
  add_cross_entropy(table, "cross_entropy_with_every_option", {2, 3, 4, 3}, true, 0.3);
  add_cross_entropy(table, "cross_entropy_of_no_labels", {0, 3, 2}, true, 0.3);
  add_dice(table, "dice", {2, 3, 4, 3}, true, {});
  add_dice(table, "dice_of_the_batch", {3, 3, 7}, true, {true, false, 1, -1});
  add_dice(table, "dice_of_masks", {2, 1, 3, 2, 2}, false, {});
  add_dice(table, "dice_empty", {0, 3, 4}, true, {.batch = true});
  add_multinomial(table, "multinomial", {3, 2, 9});
  add_multinomial(table, "multinomial_empty", {0, 2, 3});
  add_poisson_multinomial(table, "poisson_multinomial", {2, 3, 9}, 2);
  add_poisson_multinomial(table, "poisson_multinomial_tracks_last", {2, 9, 3}, 1);
  add_poisson_multinomial(table, "poisson_multinomial_empty", {0, 3, 4}, 2);
}

}  // namespace lockstep::test
