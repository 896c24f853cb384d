#include <fmt/core.h>

#include <algorithm>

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

}  // namespace convlet::html
