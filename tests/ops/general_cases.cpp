#include "lockstep/engine/ops.hpp"

#include "ops/cases.hpp"

namespace lockstep::test {
namespace {

namespace ref = reference;
using ref::Array;
using ref::Index;
using ref::Real;
using Table = std::vector<OpCase>;

template <class Operator>
void add_binary(Table& table, const std::string& name, Operator apply) {
  const auto add = [&](const char* suffix, const Shape& a, const Shape& b) {
    table.push_back({name + suffix,
                     {{a}, {b, 0.5, 2}},
                     [=](const Tensors& x) { return apply(x[0], x[1]); },
                     [=](const Arrays& x) { return ref::map(x[0], x[1], apply); }});
  };
  add("_alike", {3, 7, 5}, {3, 7, 5});
  add("_row", {5, 3, 16}, {16});
  add("_column", {5, 16}, {5, 1});
  add("_both_ways", {2, 1, 3, 1, 5}, {4, 1, 2, 1});
  add("_per_channel", {2, 24, 9, 7}, {2, 24, 1, 1});
  add("_scalar", {}, {9});
  add("_empty", {0, 3}, {3});
}

void add_reduction(Table& table, const std::string& name, Tensor (*op)(const Tensor&, const Dims&, bool),
                   const ref::Fold& fold) {
  const auto add = [&](const char* suffix, const Shape& shape, const Dims& axes, bool keep) {
    table.push_back({name + suffix,
                     {{shape, -1, 2}},
                     [=](const Tensors& x) { return op(x[0], axes, keep); },
                     [=](const Arrays& x) {
                       return ref::reduce(x[0], axes.empty() ? Dims::iota(shape.size()) : axes, keep, fold);
                     }});
  };
  add("_all", {3, 5, 7}, {}, false);
  add("_inner", {4, 37}, {1}, true);
  add("_short_runs", {1100, 3}, {1}, false);
  add("_many_slabs", {130, 90, 3}, {1}, false);
  add("_middle", {3, 70, 8}, {1}, false);
  add("_apart", {2, 3, 4, 1, 5}, {0, 2, 4}, true);
  add("_of_one", {3, 1}, {1}, false);
  add("_no_rows", {0, 3}, {1}, false);
  add("_long", {40000}, {}, false);
  add("_long_odd", {1701, 21}, {0}, false);
  add("_many_columns", {5, 600}, {0}, false);
}

void add_reductions(Table& table) {
  const auto least = [](std::vector<Real> values) {
    for (Real& value : values) value = 0 - value;
    return 0 - ref::greatest(values);
  };
  add_reduction(table, "sum", sum, ref::total);
  add_reduction(table, "mean", mean, ref::average);
  add_reduction(table, "amax", amax, ref::greatest);
  // clang-format off
  table.insert(table.end(), {
    {"amin", {{{4, 9}}}, [](const Tensors& x) { return amin(x[0], {-1}); },
     [=](const Arrays& x) { return ref::reduce(x[0], {1}, false, least); }},
    {"sum_of_nothing", {{{0, 3}}}, [](const Tensors& x) { return sum(x[0], {0}); },
     [](const Arrays& x) { return ref::reduce(x[0], {0}, false, ref::total); }},
    {"log_softmax", {{{3, 5, 2}}}, [](const Tensors& x) { return log_softmax(x[0], 1); },
     [](const Arrays& x) { return ref::log_softmax(x[0], 1); }},
    {"softmax", {{{4, 7}}}, [](const Tensors& x) { return softmax(x[0], -1); },
     [](const Arrays& x) { return ref::map(ref::log_softmax(x[0], 1), [](Real v) { return exp(v); }); }},
  });
  // clang-format on
}

void add_shape_ops(Table& table) {
  const auto as = [](const Shape& shape) { return [=](const Arrays& x) { return Array{shape, x[0].values}; }; };
  const auto gather = [](const Shape& shape, const std::function<Index(const Index&)>& source) {
    return [=](const Arrays& x) { return ref::generate(shape, [&](const Index& at) { return x[0][source(at)]; }); };
  };
  const auto joined = [](const Arrays& x) {
    return ref::generate({2, 7, 3}, [&](const Index& at) {
      return at[1] < 2 ? x[0][at] : x[2][{at[0], at[1] - 2, at[2]}];
    });
  };
  // clang-format off
  table.insert(table.end(), {
    {"reshape", {{{2, 3, 4, 5}}}, [](const Tensors& x) { return reshape(x[0], {6, -1, 2}); }, as({6, 10, 2})},
    {"reshape_split", {{{2, 3, 20}}}, [](const Tensors& x) { return reshape(x[0], {2, 1, 3, 4, 5}); }, as({2, 1, 3, 4, 5})},
    {"reshape_empty", {{{0, 3, 4}}}, [](const Tensors& x) { return reshape(x[0], {0, -1}); }, as({0, 12})},
    {"flatten", {{{2, 3, 4, 5}}}, [](const Tensors& x) { return flatten(x[0]); }, as({2, 60})},
    {"permute", {{{2, 3, 4, 5, 2}}}, [](const Tensors& x) { return contiguous(permute(x[0], {3, 0, -1, 1, 2})); },
     gather({5, 2, 2, 3, 4}, [](const Index& at) { return at.pick({1, 3, 4, 0, 2}); })},
    {"transposed_copy", {{{2, 70, 37}}}, [](const Tensors& x) { return contiguous(transpose(x[0], 1, 2)); },
     gather({2, 37, 70}, [](const Index& at) { return at.pick({0, 2, 1}); })},
    {"expand", {{{3, 1}}}, [](const Tensors& x) { return expand(x[0], {2, 3, 4}); },
     gather({2, 3, 4}, [](const Index& at) { return at; })},
    {"slice", {{{3, 9, 2}}}, [](const Tensors& x) { return slice(x[0], 1, 1, -1, 3); },
     gather({3, 3, 2}, [](const Index& at) { return Index{at[0], 1 + 3 * at[1], at[2]}; })},
    {"slice_past_the_end", {{{3, 4}}}, [](const Tensors& x) { return slice(x[0], -1, 7, 9); },
     gather({3, 0}, [](const Index& at) { return at; })},
    {"concat", {{{2, 2, 3}}, {{2, 0, 3}}, {{2, 5, 3}}}, [](const Tensors& x) { return concat(x, 1); }, joined},
  });
  // clang-format on
}

void add_products(Table& table) {
  const auto add = [&](const char* name, const Shape& a, const Shape& b) {
    table.push_back({name,
                     {{a}, {b}},
                     [](const Tensors& x) { return matmul(x[0], x[1]); },
                     [](const Arrays& x) { return ref::matmul(x[0], x[1]); }});
  };
  add("matmul_odd", {5, 7}, {7, 3});
  add("matmul_square", {8, 8}, {8, 8});
  add("matmul_outer", {5, 1}, {1, 4});
  add("matmul_batched", {3, 4, 5}, {3, 5, 2});
  add("matmul_shared_left", {4, 5}, {3, 5, 2});
  add("matmul_shared_right", {2, 3, 4, 5}, {5, 6});
  add("matmul_broadcast", {2, 1, 3, 4}, {3, 4, 2});
  add("matmul_no_rows", {0, 4}, {4, 3});
  add("matmul_no_terms", {3, 0}, {0, 2});
  const auto sandwich = [](const Arrays& x) {
    const Array row{{1, 4}, x[0].values}, column{{3, 1}, x[2].values};
    return Array{{}, ref::matmul(ref::matmul(row, x[1]), column).values};
  };
  table.push_back({"matmul_vectors",
                   {{{4}, 0, 2}, {{4, 3}, 0, 2}, {{3}, 0, 2}},
                   [](const Tensors& x) { return matmul(matmul(x[0], x[1]), x[2]); },
                   sandwich});
  table.push_back({"matmul_by_itself",
                   {{{4, 4}}},
                   [](const Tensors& x) { return matmul(x[0], x[0]); },
                   [](const Arrays& x) { return ref::matmul(x[0], x[0]); }});
}

}  // namespace

void add_general_cases(Table& table) {
  add_binary(table, "add", std::plus());
  add_binary(table, "subtract", std::minus());
  add_binary(table, "multiply", std::multiplies());
  add_binary(table, "divide", std::divides());
  table.push_back({"multiply_long",
                   {{{70001}}, {{70001}}},
                   [](const Tensors& x) { return x[0] * x[1]; },
                   [](const Arrays& x) { return ref::map(x[0], x[1], std::multiplies()); }});
  add_reductions(table);
  add_shape_ops(table);
  add_products(table);
}

}  // namespace lockstep::test
