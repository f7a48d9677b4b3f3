// Ops that move values by their positions or by indices, and the reductions that are made of others.

#include <algorithm>
#include <numeric>

#include "lockstep/engine/ops.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;
using Op = std::function<Tensor(const Tensors&)>;

/// `element` defines the result one value at a time.
void add(Table& table, const std::string& name, const std::vector<Input>& inputs, const Op& op, const Shape& shape,
         const std::function<Real(const Arrays&, const Index&)>& element) {
  table.push_back({name, inputs, op, [=](const Arrays& x) {
                     return ref::generate(shape, [&](const Index& at) { return element(x, at); });
                   }});
}

Index with(Index at, int axis, int64_t value) {
  at[axis] = value;
  return at;
}

int64_t whole(Real x) { return static_cast<int64_t>(x.value()); }

// Each part is added for so many samples, and for none.

void add_shapes(Table& table, int64_t n, const std::string& suffix) {
  const Input input{{n, 6, 5}};
  const auto moved = [&](const char* name, const Op& op, const Shape& shape, const std::function<Index(Index)>& from) {
    add(table, name + suffix, {input}, op, shape, [=](const Arrays& x, const Index& at) { return x[0][from(at)]; });
  };
  const auto halves = [](const Tensors& x) {
    const Tensors parts = split(x[0], {2, 0, 1, 2, 1}, 1);
    return parts[0] * parts[3] + parts[3] + parts[4];
  };
  const auto pairs = [](const Tensors& x) {
    const Tensors parts = unbind(x[0], -1);
    return stack({parts[3], parts[1]}, 1);
  };
  // clang-format off
  moved("select", [](const Tensors& x) { return select(x[0], 1, -2); }, {n, 5}, [](Index at) { return Index{at[0], 4, at[1]}; });
  moved("squeeze", [](const Tensors& x) { return squeeze(squeeze(unsqueeze(unsqueeze(x[0], -1), 1), 4), 2); }, {n, 1, 6, 5},
        [](Index at) { return at.pick({0, 2, 3}); });
  moved("unbind_stack", pairs, {n, 2, 6}, [](Index at) { return Index{at[0], at[2], 3 - 2 * at[1]}; });
  moved("flip", [](const Tensors& x) { return flip(x[0], {-1, 0}); }, input.shape,
        [=](Index at) { return Index{n - 1 - at[0], at[1], 4 - at[2]}; });
  moved("roll", [](const Tensors& x) { return roll(x[0], {-8, 1}, {1, 2}); }, input.shape,
        [](Index at) { return Index{at[0], (at[1] + 8) % 6, (at[2] + 4) % 5}; });
  moved("roll_flat", [](const Tensors& x) { return roll(x[0], {30}); }, input.shape,
        [=](Index at) { return with(at, 0, (at[0] + n - 1) % n); });
  moved("repeat", [](const Tensors& x) { return repeat(x[0], {2, 1, 3, 2}); }, {2, n, 18, 10},
        [](Index at) { return Index{at[1], at[2] % 6, at[3] % 5}; });
  moved("unfold_overlapping", [](const Tensors& x) { return unfold(x[0], 1, 3, 2); }, {n, 2, 5, 3},
        [](Index at) { return Index{at[0], 2 * at[1] + at[3], at[2]}; });
  moved("unfold_with_gaps", [](const Tensors& x) { return unfold(x[0], -1, 2, 3); }, {n, 6, 2, 2},
        [](Index at) { return Index{at[0], at[1], 3 * at[2] + at[3]}; });
  add(table, "split" + suffix, {input}, halves, {n, 2, 5}, [](const Arrays& x, const Index& at) {
    return (x[0][at] + 1) * x[0][with(at, 1, at[1] + 3)] + x[0][with(at, 1, 5)]; });
  add(table, "tril" + suffix, {input}, [](const Tensors& x) { return tril(x[0], -1); }, input.shape,
      [](const Arrays& x, const Index& at) { return at[2] < at[1] ? x[0][at] : 0; });
  add(table, "triu" + suffix, {input}, [](const Tensors& x) { return triu(x[0], 2); }, input.shape,
      [](const Arrays& x, const Index& at) { return at[2] >= at[1] + 2 ? x[0][at] : 0; });
  // clang-format on
}

void add_indexed(Table& table, int64_t n, const std::string& suffix) {
  const Input input{{n, 4, 8}};
  const auto labels = [](const Shape& shape) { return Input{shape, 0, 4, {}, Input::Role::kLabels}; };
  const auto added = [](const std::function<Index(const Index&)>& index_at, int64_t width) {
    return [=](const Arrays& x, const Index& at) {
      Real sum = x[0][at];
      for (int64_t i = 0; i < 7 && at[2] < width; ++i) {
        if (whole(x[1][index_at(with(at, 1, i))]) == at[1]) sum = sum + x[2][with(at, 1, i)];
      }
      return sum;
    };
  };
  // clang-format off
  add(table, "index_select" + suffix, {input, labels({7})}, [](const Tensors& x) { return index_select(x[0], 1, x[1]); },
      {n, 7, 8}, [](const Arrays& x, const Index& at) { return x[0][with(at, 1, whole(x[1][{at[1]}]))]; });
  add(table, "index_select_rows" + suffix, {{{4, 3}}, labels({n})}, [](const Tensors& x) { return index_select(x[0], 0, x[1]); },
      {n, 3}, [](const Arrays& x, const Index& at) { return x[0][with(at, 0, whole(x[1][{at[0]}]))]; });
  add(table, "gather_along" + suffix, {input, labels({n, 7, 5})}, [](const Tensors& x) { return gather(x[0], -2, x[1]); },
      {n, 7, 5}, [](const Arrays& x, const Index& at) { return x[0][with(at, 1, whole(x[1][at]))]; });
  add(table, "index_add" + suffix, {input, labels({7}), {{n, 7, 8}}}, [](const Tensors& x) { return index_add(x[0], 1, x[1], x[2]); },
      input.shape, added([](const Index& at) { return Index{at[1]}; }, 8));
  add(table, "scatter_add" + suffix, {input, labels({n, 7, 5}), {{n, 8, 5}}},
      [](const Tensors& x) { return scatter_add(x[0], 1, x[1], x[2]); }, input.shape, added([](const Index& at) { return at; }, 5));
  // clang-format on
}

void add_reductions(Table& table, int64_t n, const std::string& suffix) {
  using Values = std::vector<Real>;
  const Input input{{n, 7, 3}};
  const auto reduced = [&](const char* name, const Op& op, const Dims& axes, bool keep, const ref::Fold& fold) {
    table.push_back({name + suffix, {input}, op, [=](const Arrays& x) { return ref::reduce(x[0], axes, keep, fold); }});
  };
  const auto sum_of = [](Values values, const std::function<Real(Real)>& term) {
    for (Real& value : values) value = term(value);
    return ref::total(values);
  };
  const auto variance = [=](const Values& values) {
    const Real centre = ref::average(values);
    return sum_of(values, [&](Real x) { return (x - centre) * (x - centre); }) / (std::ssize(values) - 0.5);
  };
  const auto less = [](Real a, Real b) { return a.value() < b.value(); };
  // clang-format off
  reduced("var", [](const Tensors& x) { return var(x[0], {1, 2}, 0.5); }, {1, 2}, false, variance);
  reduced("logsumexp", [](const Tensors& x) { return logsumexp(x[0], {1}, true); }, {1}, true,
          [=](const Values& v) { return log(sum_of(v, [](Real x) { return exp(x); })); });
  reduced("prod", [](const Tensors& x) { return prod(x[0], {1}); }, {1}, false,
          [](const Values& v) { return std::accumulate(v.begin(), v.end(), Real(1), std::multiplies()); });
  reduced("max", [](const Tensors& x) { return max(x[0], 1).values; }, {1}, false,
          [=](const Values& v) { return *std::max_element(v.begin(), v.end(), less); });
  reduced("min", [](const Tensors& x) { return min(x[0], -1, true).values; }, {2}, true,
          [=](const Values& v) { return *std::min_element(v.begin(), v.end(), less); });
  // clang-format on
  const auto running = [](const Arrays& x, const Index& at) {
    Real sum;
    for (int64_t i = 0; i <= at[1]; ++i) sum = sum + x[0][with(at, 1, i)];
    return sum;
  };
  const auto op = [](const Tensors& x) { return cumsum(x[0], 1); };
  add(table, "cumsum" + suffix, {input}, op, input.shape, running);
}

}  // namespace

void add_pattern_cases(Table& table) {
  for (const auto part : {add_shapes, add_indexed, add_reductions}) {
    part(table, 3, "");
    part(table, 0, "_empty");
  }
}

}  // namespace lockstep::test
