// Reductions. Those of Kind::kReduction give the result of the global batch when they reduce over the samples.

#include <cmath>

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/importer/aten/totals.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using Reduce = Tensor (*)(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims);

Row reduction(const char* names, const char* arguments, Reduce op, Kind kind = Kind::kReduction) {
  const auto run = [op](const Call& c) {
    return op(c, c.x(), c.x().dim() > 0 ? c.dims("dim") : Dims{}, c.flag("keepdim"));
  };
  return {names, arguments, run, kind};
}

/// How many values each result is made from.
Tensor count(const Call& c, const Tensor& x, const Dims& axes) {
  int64_t own = axes.empty() ? x.numel() : 1;
  for (const int64_t axis : axes) own *= x.size(axis);
  return total(c, Tensor::full({}, static_cast<float>(own), c.device));
}

Tensor greatest(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  const Tensor own = amax(x, axes, keep_dims);
  return c.node.across_ranks ? amax(stack_over_ranks(own), {0}) : own;
}

Tensor least(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  return -greatest(c, -x, axes, keep_dims);
}

Tensor variance(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  const double correction = c.real_or("correction", c.real("unbiased"));
  if (!c.node.across_ranks) return var(x, axes, correction, keep_dims);
  const Tensor deviation = x - average(c, x, axes, true);
  return total(c, deviation * deviation, axes, keep_dims) / (count(c, x, axes) - correction);
}

Tensor norm(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  const double order = c.real_or("ord", c.real_or("p", 2));
  if (c.node.name == "linalg_norm" && c.has("ord") && (axes.empty() ? x.dim() : axes.size()) != 1) {
    fail("the norms of matrices are not supported, other than Frobenius's");
  }
  if (!c.node.across_ranks) return vector_norm(x, order, axes, keep_dims);
  if (!(order > 0 && std::isfinite(order))) fail("over the samples, its order must be positive and finite");
  return pow(total(c, pow(abs(x), order), axes, keep_dims), 1 / order);
}

Tensor log_of_sum(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  if (!c.node.across_ranks) return logsumexp(x, axes, keep_dims);
  const Tensor peak = greatest(c, x.detach(), axes, true), sums = total(c, exp(x - peak), axes, keep_dims);
  return log(sums) + reshape(peak, sums.shape());
}

Tensor mean_of_numbers(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  return total(c, where(eq(x, x), x, 0), axes, keep_dims) / total(c, eq(x, x), axes, keep_dims);
}

/// A spread, and then the mean.
Row with_mean(const char* names, bool root) {
  const auto run = [root](const Call& c) {
    const Tensor spread = variance(c, c.x(), c.dims("dim"), c.flag("keepdim"));
    return std::vector{root ? sqrt(spread) : spread, average(c, c.x(), c.dims("dim"), c.flag("keepdim"))};
  };
  return {names, "self dim unbiased=1 correction keepdim", run, Kind::kReduction};
}

using Pick = Extremes (*)(const Tensor&, int, bool);

Row extremes(const char* names, Pick pick) {
  return {names, "self dim keepdim", [pick](const Call& c) {
            const auto [values, indices] = pick(c.x(), c.axis(), c.flag("keepdim"));
            return std::vector{values, indices};
          }};
}

Row place_of(const char* names, Pick pick) {
  return {names, "self dim keepdim", [pick](const Call& c) {
            if (c.has("dim")) return pick(c.x(), c.axis(), c.flag("keepdim")).indices;
            return reshape(pick(reshape(c.x(), {c.x().numel()}), 0, false).indices, c.result().shape);
          }};
}

Tensor differences(const Call& c) {
  Tensor x = c.x();
  for (int64_t round = 0; round < std::min(c.integer("n"), c.x().size(c.axis())); ++round) {
    x = slice(x, c.axis(), 1, INT64_MAX) - slice(x, c.axis(), 0, -1);
  }
  return x;
}

}  // namespace

Tensor total(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  const Tensor own = sum(x, axes, keep_dims);
  return c.node.across_ranks ? sum_over_ranks(own) : own;
}

Tensor average(const Call& c, const Tensor& x, const Dims& axes, bool keep_dims) {
  return c.node.across_ranks ? total(c, x, axes, keep_dims) / count(c, x, axes) : mean(x, axes, keep_dims);
}

Rows reduction_rows() {
  constexpr const char *kPlain = "self dim keepdim", *kSpread = "self dim unbiased=1 correction keepdim";
  return {
      reduction("sum", kPlain, total),
      reduction("mean", kPlain, average, Kind::kMean),
      reduction("nanmean", kPlain, mean_of_numbers),
      reduction("nansum", kPlain,
                [](auto& c, auto& x, auto& axes, bool keep) { return total(c, where(eq(x, x), x, 0), axes, keep); }),
      reduction("amax max.default", kPlain, greatest),
      reduction("amin min.default", kPlain, least),
      reduction("any count_nonzero", kPlain,
                [](auto& c, auto& x, auto& axes, bool keep) { return total(c, ne(x, 0), axes, keep); }),
      reduction("all", kPlain,
                [](auto& c, auto& x, auto& axes, bool keep) { return eq(total(c, eq(x, 0), axes, keep), 0); }),
      reduction("var", kSpread, variance),
      reduction("std", kSpread,
                [](auto& c, auto& x, auto& axes, bool keep) { return sqrt(variance(c, x, axes, keep)); }),
      reduction("linalg_vector_norm linalg_norm norm frobenius_norm", "self ord p dim keepdim", norm),
      reduction("logsumexp", kPlain, log_of_sum),
      reduction(
          "prod", kPlain, [](auto& /*c*/, auto& x, auto& axes, bool keep) { return prod(x, axes, keep); },
          Kind::kPlain),
      with_mean("var_mean", false),
      with_mean("std_mean", true),
      extremes("max.dim", max),
      extremes("min.dim", min),
      place_of("argmax", max),
      place_of("argmin", min),
      {"cumsum", "self dim", [](const Call& c) { return cumsum(c.x(), c.axis()); }, Kind::kPlain, "dim"},
      {"diff", "self n=1 dim=-1", differences},
  };
}

}  // namespace lockstep::importer
