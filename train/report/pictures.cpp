#include "lockstep/train/report/pictures.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "lockstep/engine/ops.hpp"
#include "lockstep/train/report/chart.hpp"

namespace lockstep::report {
namespace {

using data::images::Image;
using Seen = std::span<const PicturedSample>;

/// Joins the samples' values.
std::vector<float> side_by_side(std::vector<Tensor> parts) {
  for (Tensor& part : parts) part = cast(flatten(part, 1), DType::kFloat32);
  return concat(parts, 1).to_vector();
}

Markup draw_tracks(Seen windows, const data::Dataset& samples) {
  constexpr double kHeight = 120;
  const size_t bins = windows[0].values.size() / 3;
  const auto signal = [&](const PicturedSample& window) {
    return std::accumulate(&window.values[bins], &window.values[2 * bins], 0.0);
  };
  const auto [index, values] = *std::ranges::max_element(windows, {}, signal);
  const std::array<std::string, 3> titles = {"Reference, " + samples.describe(index), "Target", "Predicted"};
  Markup panels;
  for (size_t track = 0; track < titles.size(); ++track) {
    const bool is_last = track + 1 == titles.size();
    Chart chart{.title = titles[track], .x_label = is_last ? "bin" : "", .series = {{.colour = 2 - track}}};
    chart.width = kPageWidth;
    chart.height = kHeight + (is_last ? 16 : 0);
    chart.y_covers = {0, track > 0 ? std::ranges::max(values.subspan(bins)) : 0};
    for (size_t bin = 0; bin < bins; ++bin) chart.series[0].points.push_back({1. * bin, values[track * bins + bin]});
    panels += placed({0, kHeight * track}, draw(chart));
  }
  return drawing(kPageWidth, 3 * kHeight + 16, panels);
}

/// NaN gives zero.
uint8_t level(double brightness) { return brightness > 0 ? std::lround(255 * std::min(brightness, 1.0)) : 0; }

Image to_image(std::span<const float> planes, const Shape& shape) {
  Image image(shape[1], shape[2]);
  const size_t area = shape[1] * shape[2];
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    image.pixels[i] =
        level(planes[(shape[0] == Image::kChannels ? i % Image::kChannels * area : 0) + i / Image::kChannels]);
  }
  return image;
}

/// `column` picks a part, or the whole if there is none.
Chart against_observed(Seen samples, std::optional<size_t> column) {
  const size_t parts = samples[0].values.size() / 2;
  const auto amount = [&](std::span<const float> row) {
    return column ? row[*column] : std::accumulate(row.begin(), row.end(), 0.0);
  };
  Series dots{.style = Series::Style::kDots};
  for (const auto& [index, values] : samples)
    dots.points.push_back({amount(values.last(parts)), amount(values.first(parts))});
  std::erase_if(dots.points, [](Point point) { return std::isnan(point.x); });  // Masked.
  if (dots.points.empty()) return {};
  const auto [least, most] = std::ranges::minmax(dots.points, {}, &Point::x);
  const Series equal{{{least.x, least.x}, {most.x, most.x}}, 7, Series::Style::kDashed};
  return {.x_label = "observed", .y_label = "predicted", .series = {equal, dots}, .whole_x = false};
}

/// A panel for each title. With `has_total`, the first is of the sum of the columns.
Picture scatter_picture(const std::vector<std::string>& titles, bool has_total) {
  const auto keep = [](const Tensor& /*input*/, const Tensor& output, const Tensor& target) {
    return side_by_side({output, target});
  };
  const size_t skipped = has_total ? 1 : 0;
  const auto draw_all = [=](Seen samples, const data::Dataset& /*set*/) {
    const size_t count = std::min<size_t>(titles.size(), 20), across = std::min<size_t>(count, 5);
    const double side = std::floor(kPageWidth / std::max<size_t>(across, 3));
    Markup panels;
    for (size_t i = 0; i < count; ++i) {
      Chart chart = against_observed(samples, i >= skipped ? std::optional(i - skipped) : std::nullopt);
      chart.title = titles[i];
      chart.width = chart.height = side;
      const size_t row = i / across;
      panels += placed({side * (i % across), side * row}, draw(chart));
    }
    return drawing(side * across, side * kernels::ceil_div(count, across), panels);
  };
  return {2000, 2 * static_cast<int64_t>(titles.size() - skipped), keep, draw_all};
}

/// A confusion matrix of so many squares a side, which the classes share evenly.
Markup draw_squares(std::span<const double> counts, int64_t squares, int64_t classes,
                    std::span<const std::string> names) {
  constexpr int64_t kMostNumbered = 16, kMostNamed = 40, kLetters = 24;
  constexpr std::array kFull = {0.03, 0.32, 0.61};
  const double side = std::clamp(40. * squares, 320., 560.), cell = side / squares;
  Image shades(squares, squares);
  Markup numbers;
  double margin = 0;  // For the names.
  for (int64_t truth = 0; truth < squares; ++truth) {
    const auto row = counts.subspan(truth * squares, squares);
    const double total = std::max(1.0, std::accumulate(row.begin(), row.end(), 0.0)), middle = cell * (truth + 0.5);
    for (int64_t guess = 0; guess < squares; ++guess) {
      const double shade = std::sqrt(row[guess] / total);  // So that rare mistakes show.
      for (int i = 0; i < 3; ++i) shades.row(truth)[3 * guess + i] = level(1 - shade * (1 - kFull[i]));
      if (squares > kMostNumbered || row[guess] == 0) continue;
      numbers += markup(R"(<g fill="{}">{}</g>)", shade > 0.65 ? "#fff" : "#111",
                        label({cell * (guess + 0.5), middle + 4}, "middle", fmt::format("{:.0f}", row[guess])));
    }
    if (truth % kernels::ceil_div(squares, names.empty() ? kMostNumbered : kMostNamed) != 0) continue;
    const int64_t first = kernels::ceil_div(truth * classes, squares);
    const std::string name = first < std::ssize(names) ? shortened(names[first], kLetters) : std::to_string(first);
    numbers += label({-6, middle + 4}, "end", name);
    numbers += names.empty() ? label({middle, side + 15}, "middle", name)
                             : markup(R"svg(<g transform="translate({:.1f} {}) rotate(-45)">{}</g>)svg", middle + 4,
                                      side + 12, label({0, 0}, "end", name));
    if (!names.empty()) margin = std::max(margin, 7. * std::min(std::ssize(name), kLetters));
  }
  Markup map = pixels(shades, side, side) += numbers;
  map += markup(R"(<rect width="{0}" height="{0}" fill="none" stroke="#ccc"/>)", side);
  map += label({side / 2, side + 32 + 0.7 * margin}, "middle", "predicted class");
  map += upright_label({-38 - margin, side / 2}, "true class");
  return drawing(side + 72 + margin, side + 72 + 0.7 * margin,
                 heading("Confusion, shaded within each row") += placed({56 + margin, 32}, map));
}

}  // namespace

Picture tracks_picture(int64_t bins) {
  const auto keep = [](const Tensor& input, const Tensor& output, const Tensor& target) {
    return side_by_side(
        {slice(input, 1, 0, 1), slice(target, 1, 0, 1), exp(cast(slice(output, 1, 0, 1), DType::kFloat32))});
  };
  return {16, 3 * bins, keep, draw_tracks};
}

Picture confusion_picture(int64_t classes) { return confusion_picture(classes, {}); }

Picture confusion_picture(int64_t classes, const std::vector<std::string>& names) {
  const auto keep = [](const Tensor& /*input*/, const Tensor& output, const Tensor& target) {
    const std::vector<float> logits = output.to_vector();
    std::vector<float> pairs;
    auto row = logits.begin();
    for (const float label : target.to_vector()) {
      pairs.insert(pairs.end(), {label, 1.F * (std::max_element(row, row + output.size(1)) - row)});
      row += output.size(1);
    }
    return pairs;
  };
  const auto draw = [classes, names](Seen samples, const data::Dataset& /*set*/) {
    ConfusionCells cells;
    for (const auto& [index, pair] : samples) {
      const bool is_class = pair[0] >= 0 && pair[0] < static_cast<float>(classes);  // Others are masked or ignored.
      if (is_class) ++cells[{std::lround(pair[0]), std::lround(pair[1])}];
    }
    return draw_confusion_cells(cells, classes, names);
  };
  return {1 << 20, 2, keep, draw};
}

Markup draw_confusion(std::span<const double> counts, int64_t classes) {
  return draw_squares(counts, classes, classes, {});
}

Markup draw_confusion_cells(const ConfusionCells& cells, int64_t classes, std::span<const std::string> names) {
  constexpr int64_t kMostSquares = 1000;
  const int64_t squares = std::min(classes, kMostSquares);
  std::vector<double> counts(squares * squares);
  for (const auto& [cell, count] : cells) {
    counts.at(cell.first * squares / classes * squares + cell.second * squares / classes) += count;
  }
  return draw_squares(counts, squares, classes, names);
}

Picture reconstruction_picture(const Shape& image) {
  constexpr int64_t kShown = 12;
  const auto keep = [](const Tensor& input, const Tensor& output, const Tensor& /*target*/) {
    return side_by_side({input, output});
  };
  const auto draw = [image](Seen samples, const data::Dataset& /*set*/) {
    constexpr double kSide = 84, kPitch = kSide + 8;
    Markup parts = heading("Reconstructions");
    for (const int64_t half : {0, 1}) {
      const double top = 32 + kPitch * half;
      parts += upright_label({24, top + kSide / 2}, half == 0 ? "input" : "rebuilt");
      for (size_t i = 0; i < samples.size(); ++i) {
        const Image shown = to_image(samples[i].values.subspan(half * image.product()), image);
        parts += placed({36 + kPitch * i, top}, pixels(shown, kSide, kSide));
      }
    }
    return drawing(kPageWidth, 36 + 2 * kPitch, parts);
  };
  return {kShown, 2 * image.product(), keep, draw};
}

Picture parts_picture(const std::vector<std::string>& parts, const std::string& unit) {
  std::vector<std::string> titles = {"total, " + unit};
  for (const std::string& part : parts) titles.push_back(fmt::format("{}, {}", part, unit));
  return scatter_picture(titles, /*has_total=*/true);
}

Picture columns_picture(const std::vector<std::string>& titles) { return scatter_picture(titles, /*has_total=*/false); }

}  // namespace lockstep::report
