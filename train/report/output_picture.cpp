#include "lockstep/train/report/output_picture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lockstep/engine/ops.hpp"
#include "lockstep/train/report/chart.hpp"
#include "lockstep/train/report/pictures.hpp"
#include "lockstep/train/report/track_picture.hpp"

namespace lockstep::report {
namespace {

using data::images::Image;
using Seen = std::span<const PicturedSample>;
using enum OutputKind;

/// What the model predicts and what was observed, as float32 of one shape. Classes become one channel of labels.
std::pair<Tensor, Tensor> comparable(OutputKind kind, const Tensor& output, const Tensor& target) {
  Tensor predicted = cast(output, DType::kFloat32), observed = cast(target, DType::kFloat32);
  if (kind == kClassLogits) {
    const auto labels = [](const Tensor& scores) {
      return cast(max(scores, 1, /*keep_dim=*/true).indices, DType::kFloat32);
    };
    if (observed.numel() == predicted.numel()) observed = labels(reshape(observed, predicted.shape()));
    predicted = labels(predicted);
  }
  if (kind == kLogits) predicted = sigmoid(predicted);
  if (kind == kLogRates) predicted = exp(predicted);
  if (kind == kProfileLogits) {
    const Tensor counts = sum(flatten(observed, 1), {1}, /*keep_dims=*/true);
    predicted = reshape(softmax(flatten(predicted, 1), 1) * counts, output.shape());
  }
  return {predicted, reshape(observed, predicted.shape())};
}

/// Lets a picture of (batch, columns) see the first `columns` of those two.
Picture of_comparable(Picture picture, OutputKind kind, int64_t columns) {
  picture.keep = [=, keep = picture.keep](const Tensor& input, const Tensor& output, const Tensor& target) {
    const auto [predicted, observed] = comparable(kind, output, target);
    const auto first = [&](const Tensor& all) {
      return slice(reshape(all, {all.size(0), all.numel() / all.size(0)}), 1, 0, columns);
    };
    return keep(input, first(predicted), first(observed));
  };
  return picture;
}

Picture classes_picture(int64_t classes, const std::vector<std::string>& names) {
  Picture picture = confusion_picture(classes, names);
  picture.keep = [keep = picture.keep](const Tensor& input, const Tensor& output, const Tensor& target) {
    return keep(input, output,
                target.numel() == output.numel() ? comparable(kClassLogits, output, target).second : target);
  };
  return picture;
}

/// Of all a sample's answers together.
Picture yes_or_no_picture(OutputKind kind, const std::vector<std::string>& names) {
  const auto keep = [kind](const Tensor& /*input*/, const Tensor& output, const Tensor& target) {
    const auto [predicted, observed] = comparable(kind, output, target);
    const std::vector<float> guesses = predicted.to_vector(), truths = observed.to_vector();
    const size_t width = guesses.size() / output.size(0);
    std::vector<float> counts(4 * output.size(0));
    for (size_t i = 0; i < guesses.size(); ++i) {
      if (truths[i] >= 0) ++counts[4 * (i / width) + (truths[i] > 0.5 ? 2 : 0) + (guesses[i] > 0.5 ? 1 : 0)];
    }
    return counts;
  };
  const auto draw = [names](Seen samples, const data::Dataset& /*set*/) {
    ConfusionCells cells;
    for (const auto& [index, counts] : samples) {
      for (int cell = 0; cell < 4; ++cell) cells[{cell / 2, cell % 2}] += counts[cell];
    }
    return draw_confusion_cells(cells, 2, names.empty() ? std::vector<std::string>{"no", "yes"} : names);
  };
  return {1 << 18, 4, keep, draw};
}

/// The last axis has the bins.
TrackValues as_tracks(OutputKind kind, const ScoredBatch& batch) {
  const auto [predicted, observed] = comparable(kind, batch.output, batch.target);
  const Shape shape = {predicted.size(0), -1, predicted.dim() > 1 ? predicted.size(-1) : 1};
  return {reshape(predicted, shape), reshape(observed, shape)};
}

/// An image keeps its height, width and channels, and then up to three planes of at most so many pixels a side.
constexpr int64_t kSide = 128, kImageWidth = 3 + 3 * kSide * kSide;

/// Of a batch (samples, channels, ..., height, width). A volume gives its middle slice, and only colours stay together.
void keep_images(const Tensor& batch, std::span<float> kept) {
  if (batch.dim() < 3) return;
  const int64_t samples = batch.size(0), channels = batch.dim() > 3 ? batch.size(1) : 1;
  const int64_t height = batch.size(-2), width = batch.size(-1),
                depth = batch.numel() / (samples * channels * height * width);
  const int64_t shown = channels == 3 ? 3 : 1, step = kernels::ceil_div(std::max(height, width), kSide);
  const Tensor volumes = reshape(batch, {samples, channels, depth, height, width});
  const std::vector<float> values = slice(slice(volumes, 1, 0, shown), 2, depth / 2, depth / 2 + 1).to_vector();
  for (int64_t sample = 0; sample < samples; ++sample) {
    float* out = &kept[3 * kImageWidth * sample];
    for (const int64_t size : {kernels::ceil_div(height, step), kernels::ceil_div(width, step), shown})
      *out++ = static_cast<float>(size);
    for (int64_t plane = sample * shown; plane < (sample + 1) * shown; ++plane) {
      for (int64_t y = 0; y < height; y += step) {
        for (int64_t x = 0; x < width; x += step) *out++ = values[(plane * height + y) * width + x];
      }
    }
  }
}

struct KeptImage {
  explicit KeptImage(std::span<const float> kept)
      : height(std::llround(kept[0])),
        width(std::llround(kept[1])),
        values(kept.subspan(3, height * width * std::llround(kept[2]))) {}

  /// Of the values that are finite.
  std::pair<float, float> range() const {
    std::pair<float, float> ends(kernels::kInfinity, -kernels::kInfinity);
    for (const float value : values) {
      if (std::isfinite(value)) ends = {std::min(ends.first, value), std::max(ends.second, value)};
    }
    return ends;
  }

  /// Labels get a colour each, and other values a brightness within `ends`.
  Image paint(bool are_labels, std::pair<float, float> ends) const {
    Image image(height, width);
    for (size_t i = 0; i < image.pixels.size(); ++i) {
      const size_t channel = i % 3, area = height * width;
      const float value = values[(values.size() > area ? channel * area : 0) + i / 3];
      const float brightness = (value - ends.first) / (ends.second - ends.first);
      image.pixels[i] = are_labels       ? label_colour(value)[channel]
                        : brightness > 0 ? std::lround(255 * std::min(brightness, 1.F))
                                         : 0;
    }
    return image;
  }

  /// The background is black, and a label that is ignored is white.
  static std::array<uint8_t, 3> label_colour(float label) {
    constexpr std::array<std::array<uint8_t, 3>, 7> kColours = {
        {{230, 159, 0}, {86, 180, 233}, {0, 158, 115}, {240, 228, 66}, {0, 114, 178}, {213, 94, 0}, {204, 121, 167}}};
    if (label == 0) return {};
    return label >= 1 ? kColours[(std::llround(label) - 1) % kColours.size()] : std::array<uint8_t, 3>{255, 255, 255};
  }

  int64_t height, width;
  std::span<const float> values;
};

Markup draw_masks(OutputKind kind, const std::vector<std::string>& names, Seen samples) {
  constexpr double kBox = 132, kPitch = kBox + 8;
  constexpr std::array kRows = {"input", "observed", "predicted"};
  Markup parts =
      heading(kind == kClassLogits || is_yes_or_no(kind) ? "Images and their masks" : "Images and their targets");
  for (size_t row = 0; row < kRows.size(); ++row) {
    const double top = 32 + kPitch * row;
    parts += upright_label({24, top + kBox / 2}, kRows[row]);
    for (size_t i = 0; i < samples.size(); ++i) {
      const KeptImage image(samples[i].values.subspan(row * kImageWidth)),
          observed(samples[i].values.subspan(kImageWidth));
      if (image.values.empty()) continue;
      const auto ends = row == 0 ? image.range() : is_yes_or_no(kind) ? std::pair(0.F, 1.F) : observed.range();
      const double scale = kBox / static_cast<double>(std::max(image.height, image.width));
      parts += placed({36 + kPitch * i, top}, pixels(image.paint(row > 0 && kind == kClassLogits, ends),
                                                     scale * image.width, scale * image.height));
    }
  }
  for (size_t i = 0; i < std::min<size_t>(names.size(), 8) && kind == kClassLogits; ++i) {
    const auto [red, green, blue] = KeptImage::label_colour(static_cast<float>(i));
    parts += placed({36 + kPitch * i, 34 + 3 * kPitch},
                    markup(R"svg(<rect width="10" height="10" fill="rgb({},{},{})"/>{})svg", +red, +green, +blue,
                           label({14, 9}, "start", shortened(names[i], 18))));
  }
  return drawing(kPageWidth, 54 + 3 * kPitch, parts);
}

Picture masks_picture(OutputKind kind, const std::vector<std::string>& names) {
  const auto keep = [kind](const Tensor& input, const Tensor& output, const Tensor& target) {
    const auto [predicted, observed] = comparable(kind, output, target);
    std::vector<float> kept(3 * kImageWidth * output.size(0));
    for (size_t row = 0; const Tensor& batch : {input, observed, predicted})
      keep_images(batch, std::span(kept).subspan(row++ * kImageWidth));
    return kept;
  };
  return {8, 3 * kImageWidth, keep,
          [=](Seen samples, const data::Dataset& /*set*/) { return draw_masks(kind, names, samples); }};
}

}  // namespace

Picture output_picture(OutputKind kind, const Shape& output, const std::vector<std::string>& class_names) {
  constexpr int64_t kMostColumns = 4;
  const bool is_one_value = std::ranges::count(output, 1) == output.size();
  if (output.size() > 2 && !is_one_value) return masks_picture(kind, class_names);
  const bool is_one_row = is_one_value || (output.size() == 1 && output[0] > 0);
  if (kind == kClassLogits && is_one_row) return classes_picture(output[0], class_names);
  if (is_yes_or_no(kind) && is_one_row) return yes_or_no_picture(kind, class_names);
  if (!is_one_row || (kind == kProfileLogits && !output.empty()))
    return track_picture({std::bind_front(as_tracks, kind)});
  std::vector<std::string> titles(std::min(output.product(), kMostColumns), "Predicted against observed");
  for (size_t i = 0; i < titles.size() && titles.size() > 1; ++i) titles[i] = fmt::format("Column {}", i);
  return of_comparable(columns_picture(titles), kind, std::ssize(titles));
}

}  // namespace lockstep::report
