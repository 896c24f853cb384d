// The report's tables and plots for numbers.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "app/report/chart.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/output.h"
#include "app/tasks/regression/metrics.h"
#include "app/tasks/regression/noise.h"
#include "app/tasks/regression/regression.h"

namespace convlet::html {
namespace {

constexpr std::size_t most_dots = 1500;
constexpr std::size_t most_targets_plotted = 4;

Axis axis_around(std::string title, std::span<const Point> points, double Point::*value) {
  const auto [low, high] = std::ranges::minmax(points, {}, value);
  return {std::move(title), high.*value, Axis::Unit::plain, low.*value};
}

/// One target of a regression.
class TargetPlots {
 public:
  TargetPlots(const Findings& findings, std::size_t target)
      : findings_(findings), target_(target), name_(escape(findings.model.targets.names[target])) {}

  std::string predicted_against_true() const {
    const std::vector<Point> dots = some([&](std::size_t i) {
      return Point{truth(i), at(i).mean};
    });
    Axis x = axis_around("true", dots, &Point::x), y = axis_around("predicted", dots, &Point::y);
    x.reach = y.reach = std::max(x.reach, y.reach);
    x.low = y.low = std::min(x.low, y.low);
    Chart chart(x, y);
    chart.line(std::vector<Point>{{x.start(), x.start()}, {x.end(), x.end()}}, "guide", "ideal");
    add_dots(chart, dots);
    return titled("Predicted against true", chart,
                  "A dot off the diagonal is an error. A cloud that is flatter than the diagonal "
                  "means that the model keeps too close to the mean.");
  }

  std::string residuals() const {
    const std::vector<Point> dots = some([&](std::size_t i) {
      return Point{at(i).mean, truth(i) - at(i).mean};
    });
    const Axis x = axis_around("predicted", dots, &Point::x);
    Axis y = axis_around("true − predicted", dots, &Point::y);
    y.reach = std::max(y.reach, -y.low);
    y.low = -y.reach;
    Chart chart(x, y);
    chart.line(std::vector<Point>{{x.start(), 0}, {x.end(), 0}}, "guide", "no error");
    add_dots(chart, dots);
    return titled("Residuals", chart,
                  "A curve in the cloud is something that the model has not learnt. A cloud that "
                  "widens is noise that grows, which the intervals should follow.");
  }

  std::string coverage() const {
    Chart chart({"level asked for", 1, Axis::Unit::percent}, {"coverage", 1, Axis::Unit::percent});
    chart.line(std::vector<Point>{{0, 0}, {1, 1}}, "guide", "ideal");
    if (!findings_.single_pass.empty())
      chart.line(coverage_points(findings_.single_pass), "muted", "dropout off");
    chart.line(coverage_points(findings_.predictions), "first", method_name(sampling()));
    const double level = findings_.evaluation.metrics.target_coverage.value_or(default_coverage);
    chart.dots(std::vector<Point>{{level, metrics().coverage, 4}}, "second",
               fmt::format("the model's {} intervals", percent(level, 0)));
    return titled("Coverage", chart,
                  "How often a Gaussian's interval of each level holds the true number. Below the "
                  "diagonal the error bars are too short, and above it too long.");
  }

  std::string error_against_uncertainty() const {
    std::vector<std::size_t> order(findings_.predictions.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return at(i).standard_deviation; });
    const std::size_t groups = std::clamp<std::size_t>(order.size() / 8, 1, 10);
    std::vector<Point> points;
    double reach = 0;
    for (std::size_t g = 0; g < groups; ++g) {
      const std::size_t first = g * order.size() / groups, end = (g + 1) * order.size() / groups;
      Point squares;
      for (const std::size_t i : std::span(order).subspan(first, end - first)) {
        squares.x += std::pow(at(i).standard_deviation, 2) / (end - first);
        squares.y += std::pow(truth(i) - at(i).mean, 2) / (end - first);
      }
      points.push_back({std::sqrt(squares.x), std::sqrt(squares.y), 3});
      reach = std::max({reach, points.back().x, points.back().y});
    }
    const Axis x{"predicted std", reach};
    Chart chart(x, {"RMSE", reach});
    chart.line(std::vector<Point>{{0, 0}, {x.end(), x.end()}}, "guide", "ideal");
    chart.line(points, "first thin", fmt::format("{} groups of equal size", groups));
    return titled("Error against uncertainty", chart,
                  "If the dots rise along the diagonal, the model knows which of its answers are "
                  "the worse ones." +
                      epistemic_share_text());
  }

 private:
  const Estimate& at(std::size_t i) const { return findings_.predictions[i].estimates[target_]; }
  double truth(std::size_t i) const {
    return findings_.answers.values[i * findings_.model.targets.names.size() + target_];
  }
  const Sampling& sampling() const { return findings_.evaluation.sampling; }
  TargetMetrics metrics() const {
    return findings_.evaluation.metrics.regression.value_or(RegressionMetrics{})
        .targets.at(target_);
  }

  std::size_t step() const { return (findings_.predictions.size() - 1) / most_dots + 1; }
  std::vector<Point> some(const auto& point_of) const {
    std::vector<Point> points;
    for (std::size_t i = 0; i < findings_.predictions.size(); i += step())
      points.emplace_back(point_of(i)).radius = findings_.predictions.size() > 300 ? 1.5 : 2.5;
    return points;
  }

  void add_dots(Chart& chart, std::span<const Point> dots) const {
    std::vector<Point> inside, outside;
    for (std::size_t i = 0; const Point& dot : dots) {
      (truth(i) >= at(i).lower && truth(i) <= at(i).upper ? inside : outside).push_back(dot);
      i += step();
    }
    chart.dots(inside, "first faint", "inside its interval");
    chart.dots(outside, "second faint", "outside");
  }

  std::vector<Point> coverage_points(std::span<const Prediction> predictions) const {
    const std::vector<double> scores =
        sorted_z_scores(predictions, findings_.answers.values, target_);
    std::vector<Point> points;
    for (int tenths = 0; tenths <= 35; ++tenths) {
      const double z = tenths / 10.0;
      const auto within = std::ranges::upper_bound(scores, z) - scores.begin();
      points.push_back({std::erf(z / std::numbers::sqrt2), 1.0 * within / scores.size()});
    }
    return points;
  }

  std::string epistemic_share_text() const {
    if (sampling().passes == 1) return {};
    double share = 0;
    for (std::size_t i = 0; i < findings_.predictions.size(); ++i)
      share += std::pow(at(i).epistemic_std / at(i).standard_deviation, 2);
    return fmt::format(" More data could remove {} of the variance; the rest is noise.",
                       percent(share / findings_.predictions.size(), 0));
  }

  std::string titled(std::string_view title, const Chart& chart, const std::string& text) const {
    return figure(fmt::format("{}: {}", title, name_), chart.to_html(), text, "half");
  }

  const Findings& findings_;
  std::size_t target_;
  std::string name_;
};

std::string target_table(const Findings& findings, const RegressionMetrics& all) {
  std::vector<std::vector<std::string>> rows{
      {"target", "RMSE", "MAE", "R²", "coverage", "interval"}};
  for (std::size_t c = 0; c < std::min(all.targets.size(), most_rows_listed); ++c) {
    const TargetMetrics& one = all.targets[c];
    rows.push_back({findings.model.targets.names[c], format_metric(one.rmse),
                    format_metric(one.mae), format_metric(one.r2), percent(one.coverage, 1),
                    "± " + format_metric(one.mean_width / 2)});
  }
  return figure("Targets", table(rows),
                "The metrics at the top are the means of these, in whatever units they have.",
                "half");
}

struct NumberReport final : TaskReport {
  std::string answer_text(const std::vector<std::string>& names, const Answers& answers,
                          std::size_t sample) const override {
    return fmt::format("{}", fmt::join(answers.row(sample, names.size()), "|"));
  }

  std::string prediction_text(const std::vector<std::string>& /*names*/,
                              const Prediction& prediction) const override {
    std::string text;
    for (const Estimate& one : prediction.estimates)
      text += (text.empty() ? "" : "|") + format_metric(one.mean) + " ± " +
              format_metric(one.standard_deviation);
    return text;
  }

  std::string warning(const std::vector<std::string>& names, const Assessment& metrics,
                      std::size_t count, const std::string& samples_are) const override {
    return mean_warning(metrics.regression.value().targets, names, count, samples_are);
  }

  std::string figures(const Findings& findings, Sampler& /*sampler*/) const override {
    const std::size_t count = findings.model.targets.names.size();
    std::string all =
        count > 1 ? target_table(findings, findings.evaluation.metrics.regression.value()) : "";
    for (std::size_t c = 0; c < std::min(count, most_targets_plotted); ++c) {
      const TargetPlots plots(findings, c);
      all += plots.predicted_against_true() + plots.residuals() + plots.coverage() +
             plots.error_against_uncertainty();
    }
    all += referral_figure(
        findings,
        [&](auto predictions) { return rank_by_deviation(predictions, findings.answers.values); },
        {"MAE"});
    const auto standardized_error = [&](const Prediction& prediction, std::size_t c, float truth) {
      return std::abs(truth - prediction.estimates[c].mean) /
             target_scale(findings.model).deviation[c];
    };
    return all + most_uncertain_gallery(findings, Measure::standard_deviation) +
           largest_errors_gallery(findings, standardized_error) + training_curves(findings.model);
  }

  const char* error_name() const override { return "variance left"; }
};

}  // namespace
}  // namespace convlet::html

const convlet::TaskReport& convlet::regression_report = html::NumberReport();
