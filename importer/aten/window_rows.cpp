// Convolution, pooling, resizing and padding.

#include "lockstep/engine/ops.hpp"
#include "lockstep/importer/aten/table.hpp"
#include "lockstep/kernels/error.hpp"

namespace lockstep::importer {
namespace {

using Spatial = std::function<Value(const Call& c, const Tensor& x)>;

PerAxis per_axis(const Call& c, std::string_view name) { return PerAxis::of(c.dims(name)); }

/// The rows for `name`1d to `name`3d. As in PyTorch, the first axis may be left out.
Rows in_each_rank(const std::string& name, const char* arguments, const Spatial& op, const std::string& overload = "") {
  Rows rows;
  for (int rank = 1; rank <= 3; ++rank) {
    const auto run = [=](const Call& c) {
      if (c.x().dim() == rank + 2) return op(c, c.x());
      return op(c, unsqueeze(c.x(), 0)).map([](const Value& y) { return y.is_none() ? y : squeeze(y.tensor(), 0); });
    };
    rows.push_back({fmt::format("{}{}d{}", name, rank, overload), arguments, run, Kind::kSpatial, "1"});
  }
  return rows;
}

Tensor convolve(const Call& c, const Tensor& x) {
  const Tensor weight = c.tensor("weight");
  ConvolutionOptions options{
      .stride = per_axis(c, "stride"), .dilation = per_axis(c, "dilation"), .groups = c.integer("groups")};
  if (c["padding"].as<std::string>() == nullptr) {
    options.padding = per_axis(c, "padding");
  } else if (c["padding"].text() == "same") {
    options = with_same_padding(options, weight.shape().slice(2, weight.dim()));
  }
  return convolution(x, weight, c.tensor("bias"), options);
}

Tensor convolve_transposed(const Call& c, const Tensor& x) {
  return conv_transpose(x, c.tensor("weight"), c.tensor("bias"),
                        {per_axis(c, "stride"), per_axis(c, "padding"), per_axis(c, "output_padding"),
                         c.integer("groups"), per_axis(c, "dilation")});
}

Tensor pool_greatest(const Call& c, const Tensor& x) {
  const PoolOptions options{.stride = per_axis(c, "stride"),
                            .padding = per_axis(c, "padding"),
                            .ceil_mode = c.flag("ceil_mode"),
                            .dilation = per_axis(c, "dilation")};
  const PerAxis kernel = per_axis(c, "kernel_size");
  return c.node.inner ? fused_max_pool(x, stages_of(c.inner()), kernel, options) : max_pool(x, kernel, options);
}

Tensor pool_mean(const Call& c, const Tensor& x) {
  c.refuse("divisor_override");
  return avg_pool(x, per_axis(c, "kernel_size"),
                  {per_axis(c, "stride"), per_axis(c, "padding"), c.flag("ceil_mode"), c.flag("count_include_pad")});
}

Row resize(const char* names, Interpolation mode) {
  const auto run = [mode](const Call& c) {
    InterpolateOptions options{.size = c.dims("output_size"), .mode = mode, .align_corners = c.flag("align_corners")};
    for (const Value& factor : c["scale_factors"].list()) options.scale_factor.push_back(factor.real());
    return interpolate(c.x(), options);
  };
  return {names, "self output_size align_corners scale_factors", run, Kind::kSpatial, "1"};
}

Tensor padded(const Call& c) {
  const std::string& name = c["mode"].text();
  const PadMode mode = name == "constant"    ? PadMode::kConstant
                       : name == "reflect"   ? PadMode::kReflect
                       : name == "replicate" ? PadMode::kReplicate
                                             : PadMode::kCircular;
  return pad(c.x(), c["pad"].integers(), mode, c.real("value"));
}

Rows paddings(const std::string& name, PadMode mode) {
  return in_each_rank(name, "self padding",
                      [mode](const Call& c, const Tensor& x) { return pad(x, c["padding"].integers(), mode); });
}

/// Sees (batch, channels, height, width) as `parts`, reorders those, and joins them up as `shape`.
Tensor rearranged(const Tensor& x, const Shape& parts, const Dims& order, const Shape& shape) {
  return reshape(permute(reshape(x, parts), order), shape);
}

Tensor depth_to_space(const Call& c) {
  const Tensor x = c.x();
  const int64_t r = c.integer("upscale_factor"), depth = x.size(1) / std::max<int64_t>(r * r, 1);
  return rearranged(x, {x.size(0), depth, r, r, x.size(2), x.size(3)}, {0, 1, 4, 2, 5, 3},
                    {x.size(0), depth, x.size(2) * r, x.size(3) * r});
}

Tensor space_to_depth(const Call& c) {
  const Tensor x = c.x();
  const int64_t r = std::max<int64_t>(c.integer("downscale_factor"), 1), height = x.size(2) / r, width = x.size(3) / r;
  return rearranged(x, {x.size(0), x.size(1), height, r, width, r}, {0, 1, 3, 5, 2, 4},
                    {x.size(0), x.size(1) * r * r, height, width});
}

Tensor shuffle_channels(const Call& c) {
  const Tensor x = c.x();
  const int64_t groups = std::max<int64_t>(c.integer("groups"), 1);
  return rearranged(x, {x.size(0), groups, x.size(1) / groups, x.shape().slice(2, x.dim()).product()}, {0, 2, 1, 3},
                    x.shape());
}

/// nn.Unfold.
Tensor patches(const Call& c) {
  const auto each = [&](const char* name, int64_t least) { return per_axis(c, name).resolve(name, 2, least); };
  const Dims kernel = each("kernel_size", 1), dilation = each("dilation", 1), padding = each("padding", 0);
  Tensor x = pad(c.x(), {padding[1], padding[1], padding[0], padding[0]});
  for (int i = 0; i < 2; ++i) {
    x = slice(unfold(x, 2 + i, dilation[i] * (kernel[i] - 1) + 1, each("stride", 1)[i]), -1, 0, INT64_MAX, dilation[i]);
  }
  return reshape(permute(x, {0, 1, 4, 5, 2, 3}), {x.size(0), x.size(1) * kernel.product(), x.size(2) * x.size(3)});
}

}  // namespace

Rows window_rows() {
  using enum Interpolation;
  return joined({
      in_each_rank("conv", "self weight bias stride=1 padding=0 dilation=1 groups=1", convolve),
      in_each_rank("conv_transpose", "self weight bias stride=1 padding=0 output_padding=0 groups=1 dilation=1",
                   convolve_transposed),
      in_each_rank("max_pool", "self kernel_size stride padding=0 dilation=1 ceil_mode", pool_greatest),
      in_each_rank("avg_pool", "self kernel_size stride padding=0 ceil_mode count_include_pad=1 divisor_override",
                   pool_mean),
      in_each_rank("adaptive_avg_pool", "self output_size",
                   [](const Call& c, const Tensor& x) { return adaptive_avg_pool(x, per_axis(c, "output_size")); }),
      // Its second result, the indices, is left out. A node that reads it is refused.
      in_each_rank("adaptive_max_pool", "self output_size",
                   [](const Call& c, const Tensor& x) {
                     return List{adaptive_max_pool(x, per_axis(c, "output_size")), {}};
                   }),
      paddings("reflection_pad", PadMode::kReflect),
      paddings("replication_pad", PadMode::kReplicate),
      {
          resize("upsample_nearest1d upsample_nearest2d upsample_nearest3d", kNearest),
          resize("_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", kNearestExact),
          resize("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", kLinear),
          resize("upsample_bicubic2d", kCubic),
          {"pad constant_pad_nd", R"(self pad mode="constant" value=0)", padded},
          {"pixel_shuffle", "self upscale_factor", depth_to_space},
          {"pixel_unshuffle", "self downscale_factor", space_to_depth},
          {"channel_shuffle", "self groups", shuffle_channels},
          {"im2col", "self kernel_size dilation padding stride", patches},
      },
  });
}

}  // namespace lockstep::importer
