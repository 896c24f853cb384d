#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/report/chart.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/classification/metrics.h"
#include "runtime/system/fail.h"

namespace convlet::html {
namespace {

using Unit = Axis::Unit;

constexpr int histogram_bins = 20;
constexpr std::size_t most_curve_points = 300;

double highest(std::span<const Point> points) {
  return points.empty() ? 0 : std::ranges::max(points, {}, &Point::y).y;
}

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

std::vector<Point> reliability_points(const Assessment& assessment, double images) {
  std::vector<Point> points;
  for (const ReliabilityBin& bin : assessment.reliability)
    if (bin.images > 0)
      points.push_back({bin.confidence, bin.accuracy, 1.5 + 6 * std::cbrt(bin.images / images)});
  return points;
}

std::vector<Point> risk_points(std::span<const Prediction> predictions,
                               std::span<const int> labels) {
  const std::vector<double> risks = risk_by_coverage(predictions, labels);
  const std::size_t count = std::min(risks.size(), most_curve_points);
  std::vector<Point> points;
  for (std::size_t i = 1; i <= count; ++i) {
    const std::size_t kept = i * risks.size() / count;
    points.push_back({1.0 * kept / risks.size(), risks[kept - 1]});
  }
  return points;
}

double most_doubt(std::span<const Prediction> predictions, Measure measure) {
  return doubt(predictions[most_uncertain(predictions, measure, 1)[0]], measure);
}

std::vector<double> histogram(std::span<const Prediction> predictions, Measure measure,
                              double end) {
  std::vector<double> shares(histogram_bins);
  for (const Prediction& prediction : predictions) {
    const auto bin = static_cast<int>(doubt(prediction, measure) / end * histogram_bins);
    shares[std::min(bin, histogram_bins - 1)] += 1.0 / predictions.size();
  }
  return shares;
}

}  // namespace

std::string training_curves(const ModelState& model) {
  const std::span<const EpochRecord> history = model.history;
  if (history.empty())
    return figure("Training", "", "There are no curves, since the model file records no training.");
  return figure("Training loss", by_epoch(history, {"loss"}, [](Score s) { return s.loss; }),
                "Both lines should fall. If the validation line turns upwards, the model has begun "
                "to learn its training images by heart.") +
         figure("Training error",
                by_epoch(history,
                         {model.kind() == ObjectiveKind::regression ? "variance left" : "error", 0,
                          Unit::percent},
                         [](Score s) { return 1 - s.value; }),
                "If the lines are still falling at the right, more epochs will help. Dropout makes "
                "the training images look harder than they are.");
}

std::string reliability_diagram(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  Chart chart({"confidence", 1, Unit::percent}, {"accuracy", 1, Unit::percent});
  chart.line(std::vector<Point>{{0, 0}, {1, 1}}, "guide", "ideal");
  if (!findings.single_pass.empty())
    chart.line(reliability_points(evaluation.single_pass, evaluation.images), "muted thin",
               "dropout off");
  chart.line(reliability_points(evaluation.metrics, evaluation.images), "first thin",
             method_name(evaluation.sampling));
  return figure("Reliability", chart.to_html(),
                "Below the diagonal the model is surer than it should be, and above it too modest. "
                "Small dots stand for few images, and scatter by chance.");
}

std::string risk_coverage_curve(const Findings& findings) {
  const std::vector<Point> points = risk_points(findings.predictions, findings.labels);
  const std::vector<Point> single = risk_points(findings.single_pass, findings.labels);
  Chart chart({"images answered, the most confident first", 1, Unit::percent},
              {"error", std::max({highest(points), highest(single), 0.005}), Unit::percent});
  if (!single.empty()) chart.line(single, "muted", "dropout off");
  chart.line(points, "first", method_name(findings.evaluation.sampling));

  const auto most = std::ranges::lower_bound(points, 0.9, {}, &Point::x);
  return figure("Risk and coverage", chart.to_html(),
                fmt::format("The error that is left if the least confident images go to a person; "
                            "lower is better. Answering {} of them leaves {}, against {} for all.",
                            percent(most->x, 0), percent(most->y), percent(points.back().y)));
}

std::string doubt_histogram(const Findings& findings, Measure measure) {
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

}  // namespace convlet::html
