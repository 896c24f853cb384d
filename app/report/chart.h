// Plots as inline SVG. Colours and fonts are in report.css, under the names given as `style`.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace convlet::html {

struct Point {
  double x = 0;
  double y = 0;
  double radius = 0;  // of its dot, if it has one
};

/// Longer curves are thinned out to this many points.
constexpr std::size_t most_curve_points = 300;

/// The largest y, or 0 if there are no points.
double highest(std::span<const Point> points);

/// An axis covers [low, reach], extended outwards to round numbers.
struct Axis {
  std::string title;
  double reach = 1;
  enum class Unit { plain, whole, percent } unit = Unit::plain;
  double low = 0;

  double step() const;
  double start() const;
  double end() const;
  std::string label(double value) const;
};

class Chart {
 public:
  Chart(Axis x, Axis y);

  /// `name` is HTML, for the legend.
  void line(std::span<const Point> points, std::string_view style, std::string_view name);
  void dots(std::span<const Point> points, std::string_view style, std::string_view name);
  /// Side by side, from 0 to `x_end`.
  void bars(std::span<const double> heights, double x_end, std::string_view style,
            std::string_view name);

  std::string to_html() const;

 private:
  Point on_page(Point point) const;

  Axis x_;
  Axis y_;
  std::string marks_;
  std::string legend_;
};

/// A dot of colour and its meaning. `name` is HTML.
std::string legend_entry(std::string_view style, std::string_view name);

}  // namespace convlet::html
