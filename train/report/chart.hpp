#pragma once

#include <vector>

#include "lockstep/data/images/image.hpp"
#include "lockstep/train/report/markup.hpp"

// Drawings in SVG. Lengths are in pixels.
namespace lockstep::report {

inline constexpr double kPageWidth = 1164;

struct Point {
  double x, y;
};

struct Series {
  enum class Style { kLine, kDashed, kDots };

  /// Those that are not finite leave a gap.
  std::vector<Point> points;
  size_t colour = 0;
  Style style = Style::kLine;
  /// For the legend, if it is to be there.
  std::string name;
};

struct Chart {
  std::string title, x_label, y_label;
  std::vector<Series> series;
  double width = 380, height = 240;
  /// Values that the vertical axis covers, besides those of the series.
  std::vector<double> y_covers;
  /// Whether the horizontal axis counts things.
  bool whole_x = true;
  /// In place of round numbers: places that the horizontal axis covers, with their labels.
  std::vector<std::pair<double, std::string>> x_ticks;
};

/// Eight that the colour-blind can tell apart, over and over.
std::string_view colour(size_t index);
/// For a page: a square of that colour, and a name.
Markup swatch(size_t index, std::string_view name);
/// With an ellipsis in place of the end, or of the start, if it has over so many letters.
std::string shortened(const std::string& text, size_t letters, bool keeps_end = false);

Markup draw(const Chart& chart);
/// A whole drawing on white. It can be a file, or a part of a page or of another drawing.
Markup drawing(double width, double height, const Markup& parts);
Markup placed(Point corner, const Markup& part);
Markup heading(std::string_view text);
/// `anchor` is start, middle or end.
Markup label(Point place, std::string_view anchor, std::string_view text);
/// Runs upwards, with its middle at `place`.
Markup upright_label(Point place, std::string_view text);
Markup pixels(const data::images::Image& image, double width, double height);

}  // namespace lockstep::report
