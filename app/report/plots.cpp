#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "app/analysis/shift.h"
#include "app/report/chart.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/output.h"
#include "runtime/system/fail.h"

namespace convlet::html {
namespace {

using Unit = Axis::Unit;

constexpr int histogram_bins = 20;

/// A Gaussian's loss may be below 0.
double lowest(std::span<const Point> points) {
  return points.empty() ? 0 : std::min(std::ranges::min(points, {}, &Point::y).y, 0.0);
}

std::string by_epoch(std::span<const EpochRecord> history, Axis y, double (*value)(Score)) {
  const double radius = history.size() > 40 ? 0 : 2;
  std::vector<Point> training;
  std::vector<Point> validation;
  for (std::size_t i = 0; i < history.size(); i += history.size() / most_curve_points + 1) {
    const EpochRecord& record = history[i];
    const double epoch = i + 1.0;
    training.push_back({epoch, value(record.training), radius});
    if (record.validation) validation.push_back({epoch, value(*record.validation), radius});
  }
  y.reach = std::max(highest(training), highest(validation));
  y.low = std::min(lowest(training), lowest(validation));
  Chart chart({"epoch", training.back().x, Unit::whole}, y);
  chart.line(training, "muted", "training, dropout on");
  if (!validation.empty()) chart.line(validation, "first", "validation, dropout off");
  return chart.to_html();
}

double most_doubt(std::span<const Prediction> predictions, Measure measure) {
  return uncertainty(predictions[most_uncertain(predictions, measure, 1)[0]], measure);
}

std::vector<double> histogram(std::span<const Prediction> predictions, Measure measure,
                              double end) {
  std::vector<double> shares(histogram_bins);
  for (const Prediction& prediction : predictions) {
    const auto bin = static_cast<int>(uncertainty(prediction, measure) / end * histogram_bins);
    shares[std::min(bin, histogram_bins - 1)] += 1.0 / predictions.size();
  }
  return shares;
}

std::vector<Point> risk_points(const RiskCoverage& ranked) {
  const std::vector<double> risks = ranked.curve();
  const std::size_t count = std::min(risks.size(), most_curve_points);
  std::vector<Point> points;
  for (std::size_t i = 1; i <= count; ++i) {
    const std::size_t kept = i * risks.size() / count;
    points.push_back({1.0 * kept / risks.size(), risks[kept - 1]});
  }
  return points;
}

/// One metric under each kind of shift, against the step of its strength.
std::string shift_chart(std::span<const ShiftResult> results, const Metric& metric) {
  std::vector<std::pair<std::string, std::vector<Point>>> lines;
  Axis y{metric.title, -INFINITY, metric.is_share ? Unit::percent : Unit::plain, INFINITY};
  for (const ShiftResult& one : results) {
    if (one.strength == 0) lines.emplace_back(one.kind, std::vector<Point>());
    const double value = find_metric(one.metrics, metric.key)->value;
    std::vector<Point>& points = lines.back().second;
    const auto step = std::ranges::count(results.data(), &one, one.kind, &ShiftResult::kind);
    if (std::isnan(value)) continue;
    points.push_back({1.0 * step, value, 2});
    y.low = std::min(y.low, value), y.reach = std::max(y.reach, value);
  }
  if (!std::isfinite(y.reach - y.low)) return {};
  y.reach = std::max(y.reach, y.low + 0.01);
  Chart chart({"step of strength", 1.0 * results.size() / lines.size() - 1, Unit::whole}, y);
  constexpr std::array styles{"first", "second", "third", "muted"};
  for (std::size_t i = 0; const auto& [kind, points] : lines)
    chart.line(points, styles.at(i++ % styles.size()), kind);
  return fmt::format("<div>{}</div>", chart.to_html());
}

}  // namespace

double highest(std::span<const Point> points) {
  return points.empty() ? 0 : std::ranges::max(points, {}, &Point::y).y;
}

std::string training_curves(const ModelState& model) {
  const std::span<const EpochRecord> history = model.history;
  if (history.empty())
    return figure("Training", "", "There are no curves, since the model file records no training.");
  return figure("Training loss", by_epoch(history, {"loss"}, [](Score s) { return s.loss; }),
                "Both lines should fall. If the validation line turns upwards, the model has begun "
                "to learn its training images by heart.") +
         figure("Training error",
                by_epoch(history, {model.task().report.error_name(), 0, Unit::percent},
                         [](Score s) { return 1 - s.value; }),
                "If the lines are still falling at the right, more epochs will help. Dropout makes "
                "the training images look harder than they are.");
}

std::string uncertainty_histogram(const Findings& findings, Measure measure) {
  const Axis x{measure_name(measure) + " (nats)",
               std::max(most_doubt(findings.predictions, measure),
                        most_doubt(findings.unfamiliar, measure))};
  const std::vector<double> familiar = histogram(findings.predictions, measure, x.end());
  const std::vector<double> unfamiliar = histogram(findings.unfamiliar, measure, x.end());
  Chart chart(
      x, {"share of images", std::max(std::ranges::max(familiar), std::ranges::max(unfamiliar)),
          Unit::percent});
  const bool made_up = findings.ood_name.empty();
  chart.bars(familiar, x.end(), "first", "familiar");
  chart.bars(unfamiliar, x.end(), "second", made_up ? "scrambled" : escape(findings.ood_name));
  return figure(
      "Unfamiliar: " + measure_name(measure), chart.to_html(),
      fmt::format("The less the colours overlap, the better this tells unfamiliar images from "
                  "familiar ones (AUROC {:.3f}).{}",
                  separation(findings.predictions, findings.unfamiliar, measure).auroc,
                  made_up ? " Scrambled pixels only stand in for them: give real ones with "
                            "<code>" +
                                option("ood").text() + "</code>."
                          : ""));
}

std::string referral_figure(const Findings& findings,
                            const std::function<RiskCoverage(std::span<const Prediction>)>& rank,
                            Axis error) {
  const std::vector<Point> points = risk_points(rank(findings.predictions));
  const std::vector<Point> single = risk_points(rank(findings.single_pass));
  const bool has_rule = findings.calibration != nullptr && findings.calibration->referral;
  const double bound = has_rule ? findings.calibration->referral->max_error : 0;
  const bool is_share = error.unit == Unit::percent;
  error.reach = std::max({highest(points), highest(single), bound, is_share ? 0.005 : 0});
  Chart chart({"samples answered, the surest first", 1, Unit::percent}, error);
  if (!single.empty()) chart.line(single, "muted", "dropout off");
  chart.line(points, "first", method_name(findings.evaluation.sampling));

  Point shown = *std::ranges::lower_bound(points, 0.9, {}, &Point::x);
  if (has_rule) {
    const Assessment& found = findings.evaluation.metrics;
    shown = {found.value_of("answered"), found.value_of("error_when_answered"), 4};
    chart.line(std::vector<Point>{{0, bound}, {1, bound}}, "guide", "promised");
    if (shown.x > 0) chart.dots({&shown, 1}, "second", "the rule");
  }
  return figure(
      has_rule ? "The referral rule" : "Risk and coverage", chart.to_html(),
      fmt::format(
          "The error that is left if the least sure samples go to a person; lower is better. "
          "Answering {} of them{} leaves {}, against {} for all.{}",
          percent(shown.x, 0), has_rule ? ", as the rule does," : "",
          format_metric(shown.y, is_share), format_metric(points.back().y, is_share),
          has_rule ? ""
                   : " <code>" + option("max_error").text() +
                         "</code> makes a rule of it, when you calibrate."));
}

std::string reliability_diagram(const Findings& findings, const char* counted) {
  const auto points_of = [](const Assessment& assessment) {
    double total = 0;
    for (const ReliabilityBin& bin : assessment.reliability) total += bin.images;
    std::vector<Point> points;
    for (const ReliabilityBin& bin : assessment.reliability)
      if (bin.images > 0)
        points.push_back({bin.confidence, bin.accuracy, 1.5 + 6 * std::cbrt(bin.images / total)});
    return points;
  };
  const Evaluation& evaluation = findings.evaluation;
  Chart chart({"confidence", 1, Axis::Unit::percent}, {"accuracy", 1, Axis::Unit::percent});
  chart.line(std::vector<Point>{{0, 0}, {1, 1}}, "guide", "ideal");
  if (!findings.single_pass.empty())
    chart.line(points_of(evaluation.single_pass), "muted thin", "dropout off");
  chart.line(points_of(evaluation.metrics), "first thin", method_name(evaluation.sampling));
  return figure(
      "Reliability", chart.to_html(),
      fmt::format(
          "Below the diagonal the model is surer than it should be, and above it too modest. "
          "Small dots stand for few {}, and scatter by chance.",
          counted));
}

std::string shift_figures(const Evaluation& evaluation) {
  if (evaluation.shift.empty()) return {};
  std::string charts;
  for (const Metric& metric : shown_metrics(evaluation.shift[0]))
    charts += shift_chart(evaluation.shift, metric);
  return figure("Under shift", fmt::format("<div class='charts'>{}</div>", charts),
                fmt::format("Step 0 is the images as they are, and each further step doubles the "
                            "corruption. The promises do not hold under a shift. {}",
                            shift_verdict(evaluation.shift)),
                "whole");
}

}  // namespace convlet::html
