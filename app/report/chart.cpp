#include "app/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace convlet::html {
namespace {

// The edges of the plotting area, on a page of 360 × 236.
constexpr double left = 50;
constexpr double right = 344;
constexpr double top = 8;
constexpr double bottom = 198;

}  // namespace

// The smallest of 1, 2 and 5 times a power of ten that needs at most five steps.
double Axis::step() const {
  const double least = std::clamp(
      (reach - low) / 5, unit == Unit::whole ? 1 : std::max(1e-12, 1e-6 * std::abs(low)), 1e30);
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5})
    if (factor * power >= least) return factor * power;
  return 10 * power;
}

double Axis::start() const { return step() * std::floor(low / step() + 1e-9); }

double Axis::end() const {
  return start() + step() * std::clamp(std::ceil((reach - start()) / step() - 1e-9), 1.0, 6.0);
}

std::string Axis::label(double value) const {
  if (std::abs(value) < step() / 2) return unit == Unit::percent ? "0%" : "0";
  if (unit == Unit::percent) return fmt::format("{:g}%", 100 * value);
  if (step() >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return step() >= 5000 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

Chart::Chart(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {
  for (int i = 0; i <= std::lround((y_.end() - y_.start()) / y_.step()); ++i)
    marks_ += fmt::format(
        "<path class='grid' d='M{0} {1:.1f}H{2}'/><text class='y' x='{3}' y='{1:.1f}'>{4}</text>",
        left, on_page({0, y_.start() + i * y_.step()}).y, right, left - 6,
        y_.label(y_.start() + i * y_.step()));
  for (int i = 0; i <= std::lround((x_.end() - x_.start()) / x_.step()); ++i)
    marks_ +=
        fmt::format("<text x='{:.1f}' y='{}'>{}</text>", on_page({x_.start() + i * x_.step(), 0}).x,
                    bottom + 16, x_.label(x_.start() + i * x_.step()));
  marks_ += fmt::format(
      "<text x='{}' y='{}'>{}</text><text transform='translate(10 {}) rotate(-90)'>{}</text>\n",
      (left + right) / 2, bottom + 33, x_.title, (top + bottom) / 2, y_.title);
}

Point Chart::on_page(Point point) const {
  return {std::lerp(left, right, (point.x - x_.start()) / (x_.end() - x_.start())),
          std::lerp(bottom, top, (point.y - y_.start()) / (y_.end() - y_.start())), point.radius};
}

void Chart::line(std::span<const Point> points, std::string_view style, std::string_view name) {
  std::string corners;
  for (const Point& point : points)
    corners += fmt::format("{:.1f},{:.1f} ", on_page(point).x, on_page(point).y);
  marks_ += fmt::format("<g class='{}'><polyline points='{}'/></g>", style, corners);
  dots(points, style, name);
}

void Chart::dots(std::span<const Point> points, std::string_view style, std::string_view name) {
  marks_ += fmt::format("<g class='{}'>", style);
  for (const Point& point : points)
    if (const auto [x, y, radius] = on_page(point); radius > 0)
      marks_ += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{:.1f}'/>", x, y, radius);
  marks_ += "</g>\n";
  legend_ += legend_entry(style, name);
}

void Chart::bars(std::span<const double> heights, double x_end, std::string_view style,
                 std::string_view name) {
  const double width = on_page({x_end / heights.size(), 0}).x - left;
  marks_ += fmt::format("<g class='{}'>", style);
  for (std::size_t i = 0; i < heights.size(); ++i) {
    const double y = on_page({0, heights[i]}).y;
    marks_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}'/>",
                          left + i * width, y, width - 1, bottom - y);
  }
  marks_ += "</g>\n";
  legend_ += legend_entry(style, name);
}

std::string Chart::to_html() const {
  return fmt::format(
      "<p class='legend'>{}</p>\n<svg viewBox='0 0 360 236' role='img' aria-label='{} against "
      "{}'>{}</svg>",
      legend_, y_.title, x_.title, marks_);
}

std::string legend_entry(std::string_view style, std::string_view name) {
  return fmt::format("<span><i class='{}'></i>{}</span>", style, name);
}

}  // namespace convlet::html
