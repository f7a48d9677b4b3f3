#include "lockstep/train/report/chart.hpp"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace lockstep::report {
namespace {

constexpr double kLeft = 62, kRight = 16, kTop = 32;

bool is_finite(Point point) { return std::isfinite(point.x) && std::isfinite(point.y); }

/// Takes values to places from `start` to `end`.
class Axis {
 public:
  Axis(const std::vector<double>& values, double start, double end) : start_(start), end_(end) {
    if (!values.empty()) {
      least_ = std::ranges::min(values);
      most_ = std::ranges::max(values);
    }
    const bool is_flat = most_ - least_ <= 1e-5 * std::abs(most_);
    const double margin = !is_flat ? 0.03 * (most_ - least_) : most_ != 0 ? 0.1 * std::abs(most_) : 1;
    least_ -= margin;
    most_ += margin;
  }

  double place(double value) const { return start_ + (end_ - start_) * (value - least_) / (most_ - least_); }

  /// Round values, at least `gap` pixels and `least_step` apart.
  std::vector<double> ticks(double gap, double least_step) const {
    const double wanted = std::max(least_step, (most_ - least_) * gap / std::abs(end_ - start_));
    const double decade = std::pow(10, std::floor(std::log10(wanted)));
    const double step = decade * (wanted <= decade ? 1 : wanted <= 2 * decade ? 2 : wanted <= 5 * decade ? 5 : 10);
    std::vector<double> values;
    for (auto i = std::llround(std::ceil(least_ / step)); i * step <= most_; ++i) values.push_back(i * step);
    return values;
  }

 private:
  double least_ = 0, most_ = 1, start_, end_;
};

Markup stroke(const Series& series, const std::string& path) {
  return markup(R"(<path d="{}" fill="none" stroke="{}" stroke-width="1.6" stroke-linejoin="round"{}/>)", path,
                colour(series.colour),
                Markup{series.style == Series::Style::kDashed ? R"( stroke-dasharray="5 4")" : ""});
}

Markup dot(const Series& series, Point at) {
  return markup(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}" fill-opacity=".7"/>)", at.x, at.y,
                colour(series.colour));
}

Markup plot(const Series& series, const Axis& x, const Axis& y) {
  const std::vector<Point>& points = series.points;
  const auto joins = [&](size_t i) {
    return series.style != Series::Style::kDots && i < points.size() && is_finite(points[i]);
  };
  Markup dots;
  std::string path;
  for (size_t i = 0; i < points.size(); ++i) {
    if (!is_finite(points[i])) continue;
    const Point at{x.place(points[i].x), y.place(points[i].y)};
    if (joins(i - 1) || joins(i + 1)) {
      path += fmt::format("{}{:.1f} {:.1f}", joins(i - 1) ? 'L' : 'M', at.x, at.y);
    } else {
      dots += dot(series, at);
    }
  }
  return path.empty() ? dots : dots += stroke(series, path);
}

Markup legend(const Chart& chart) {
  constexpr double kLetter = 6.5, kSample = 16;
  Markup parts;
  double right = chart.width - kRight;
  for (size_t i = chart.series.size(); i-- > 0;) {
    const Series& series = chart.series[i];
    if (series.name.empty()) continue;
    const double left = right - kLetter * series.name.size();
    parts += label({left, 18}, "start", series.name);
    const bool is_dot = series.style == Series::Style::kDots;
    parts += is_dot ? dot(series, {left - 7, 14})
                    : stroke(series, fmt::format("M{:.1f} 14h{}", left - kSample - 4, kSample));
    right = left - (is_dot ? 0 : kSample) - 12;
  }
  return parts;
}

}  // namespace

std::string_view colour(size_t index) {
  constexpr std::array kOkabeIto = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                    "#e69f00", "#56b4e9", "#000000", "#999999"};
  return kOkabeIto[index % kOkabeIto.size()];
}

Markup swatch(size_t index, std::string_view name) {
  return markup(R"(<i style="background:{}"></i>{})", colour(index), name);
}

std::string shortened(const std::string& text, size_t letters, bool keeps_end) {
  const std::u32string all = utf8::utf8to32(utf8::replace_invalid(text));
  if (all.size() <= letters) return text;
  return utf8::utf32to8(keeps_end ? U"\u2026" + all.substr(all.size() - letters + 1)
                                  : all.substr(0, letters - 1) + U"\u2026");
}

Markup draw(const Chart& chart) {
  std::vector<double> xs, ys = chart.y_covers;
  std::erase_if(ys, [](double value) { return !std::isfinite(value); });
  for (const Series& series : chart.series) {
    for (const Point point : series.points) {
      if (!is_finite(point)) continue;
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  for (const auto& [place, text] : chart.x_ticks) xs.push_back(place);
  const double right = chart.width - kRight, bottom = chart.height - (chart.x_label.empty() ? 22 : 38);
  const Axis x(xs, kLeft, right), y(ys, bottom, kTop);

  Markup parts = heading(chart.title);
  for (const double tick : y.ticks(24, 0)) {
    parts += markup(R"(<path d="M{} {:.1f}H{}" stroke="#e8e8e8"/>)", kLeft, y.place(tick), right);
    parts += label({kLeft - 6, y.place(tick) + 4}, "end", fmt::format("{:.6g}", tick));
  }
  parts += markup(R"(<path d="M{} {}H{}" stroke="#999"/>)", kLeft, bottom, right);
  const double gap = chart.whole_x && !xs.empty() && std::ranges::max(xs) >= 1e5 ? 80 : 45;
  for (const auto& [place, text] : chart.x_ticks) parts += label({x.place(place), bottom + 15}, "middle", text);
  for (const double tick : chart.x_ticks.empty() ? x.ticks(gap, chart.whole_x ? 1 : 0) : std::vector<double>()) {
    parts += label({x.place(tick), bottom + 15}, "middle", fmt::format("{:.{}g}", tick, chart.whole_x ? 12 : 6));
  }
  parts += label({(kLeft + right) / 2, bottom + 31}, "middle", chart.x_label);
  parts += upright_label({16, (kTop + bottom) / 2}, chart.y_label);
  for (const Series& series : chart.series) parts += plot(series, x, y);
  return drawing(chart.width, chart.height, parts += legend(chart));
}

Markup drawing(double width, double height, const Markup& parts) {
  return markup(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
                R"(font-family="system-ui, sans-serif" font-size="11" fill="#444">)"
                R"(<rect width="{0}" height="{1}" fill="#fff"/>{2}</svg>)",
                width, height, parts);
}

Markup placed(Point corner, const Markup& part) {
  return markup(R"svg(<g transform="translate({:.1f} {:.1f})">{}</g>)svg", corner.x, corner.y, part);
}

Markup heading(std::string_view text) {
  return markup(R"(<text x="8" y="18" font-size="13" font-weight="600" fill="#111">{}</text>)", text);
}

Markup label(Point place, std::string_view anchor, std::string_view text) {
  if (text.empty()) return {};
  return markup(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", place.x, place.y, anchor, text);
}

Markup upright_label(Point place, std::string_view text) {
  return placed(place, markup(R"svg(<g transform="rotate(-90)">{}</g>)svg", label({0, 0}, "middle", text)));
}

Markup pixels(const data::images::Image& image, double width, double height) {
  return markup(R"(<image width="{}" height="{}" style="image-rendering:pixelated" href="{}"/>)", width, height,
                data_url("image/png", encode_png(image)));
}

}  // namespace lockstep::report
