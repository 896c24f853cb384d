// The report's tables and plots for several labels.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/report/chart.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/multi_label/metrics.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/output.h"
#include "runtime/system/text.h"

namespace convlet::html {
namespace {

std::string label_table(const Findings& findings, const MultiLabelMetrics& all) {
  const std::vector<double> thresholds =
      findings.evaluation.sampling.calibrated
          ? findings.model.fitted.calibration.value_or(Calibration{}).thresholds
          : std::vector(all.labels.size(), 0.5);
  std::vector<std::vector<std::string>> rows{
      {"label", "samples", "AP", "threshold", "precision", "recall", "F1"}};
  for (std::size_t c = 0; c < std::min(all.labels.size(), most_rows_listed); ++c) {
    const ClassMetrics& one = all.labels[c];
    rows.push_back({findings.model.targets.names[c], std::to_string(one.images),
                    percent(one.average_precision, 1), fmt::format("{:.3f}", thresholds[c]),
                    percent(one.precision, 1), percent(one.recall, 1), percent(one.f1, 1)});
  }
  return figure("Labels", table(rows),
                "Average precision (AP) tells how well a label is ranked, whatever its threshold. "
                "If it is high and F1 is low, calibrate the model.",
                "half");
}

std::string precision_recall(const Findings& findings, const MultiLabelMetrics& all) {
  std::vector<std::size_t> order(all.labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t c) { return all.labels[c].images == 0; });
  std::ranges::stable_sort(order, {},
                           [&](std::size_t c) { return all.labels[c].average_precision; });
  Chart chart({"recall", 1, Axis::Unit::percent}, {"precision", 1, Axis::Unit::percent});
  for (std::size_t shown = 0; const char* style : {"second", "first", "third"}) {
    if (shown == order.size()) break;
    const std::size_t label = order[shown++];
    std::vector<Point> points;
    for (const Ranking::Cut& cut :
         rank_label(findings.predictions, findings.answers.values, label).cuts())
      if (const double recall = cut.true_positives / all.labels[label].images;
          points.empty() || recall > points.back().x + 0.002)
        points.push_back({recall, cut.precision()});
    chart.line(points, style, escape(findings.model.targets.names[label]));
  }
  return figure("Precision and recall", chart.to_html(),
                "Of the labels with the lowest average precision. A lower threshold moves along a "
                "line to the right, and finds more at the price of more false alarms.");
}

std::string label_reliability(const Findings& findings) {
  constexpr int bin_count = 15;
  std::vector<Point> bins(bin_count);  // sums, with the count in place of the radius
  for (std::size_t i = 0; const Prediction& prediction : findings.predictions)
    for (const float p : prediction.probabilities) {
      Point& bin = bins[std::min(static_cast<int>(p * bin_count), bin_count - 1)];
      bin = {bin.x + p, bin.y + findings.answers.values[i++], bin.radius + 1};
    }
  std::erase_if(bins, [](const Point& bin) { return bin.radius == 0; });
  for (Point& bin : bins)
    bin = {bin.x / bin.radius, bin.y / bin.radius,
           1.5 + 6 * std::cbrt(bin.radius / findings.answers.values.size())};
  Chart chart({"probability", 1, Axis::Unit::percent},
              {"share that applies", 1, Axis::Unit::percent});
  chart.line(std::vector<Point>{{0, 0}, {1, 1}}, "guide", "ideal");
  chart.line(bins, "first thin", method_name(findings.evaluation.sampling));
  return figure("Reliability", chart.to_html(),
                "Of all the labels together: those that get 80% should apply four times in five.");
}

struct LabelReport final : TaskReport {
  std::string answer_text(const std::vector<std::string>& names, const Answers& answers,
                          std::size_t sample) const override {
    std::vector<std::string> parts;
    for (std::size_t c = 0; c < names.size(); ++c)
      if (answers.row(sample, names.size())[c] > 0.5F) parts.push_back(names[c]);
    return fmt::format("{}", fmt::join(parts, "|"));
  }

  std::string prediction_text(const std::vector<std::string>& names,
                              const Prediction& prediction) const override {
    std::string text;
    for (const int c : prediction.labels) text += (text.empty() ? "" : "|") + names[c];
    return text.empty() ? "no label" : text;
  }

  std::string warning(const std::vector<std::string>& names, const Assessment& metrics,
                      std::size_t /*count*/, const std::string& /*samples_are*/) const override {
    const auto& labels = metrics.multi_label.value().labels;
    const auto absent = std::ranges::find(labels, 0, &ClassMetrics::images);
    if (absent == labels.end()) return {};
    return fmt::format(
        "no sample here has the label '{}'; each such label counts as 0 in the means over labels",
        printable(names[absent - labels.begin()]));
  }

  std::string figures(const Findings& findings, Sampler& /*sampler*/) const override {
    const MultiLabelMetrics& all = findings.evaluation.metrics.multi_label.value();
    const auto error = [](const Prediction& prediction, std::size_t c, float truth) {
      return std::abs(truth - prediction.probabilities[c]);
    };
    return label_table(findings, all) + precision_recall(findings, all) +
           label_reliability(findings) + most_uncertain_gallery(findings) +
           largest_errors_gallery(findings, error) + training_curves(findings.model);
  }
};

}  // namespace
}  // namespace convlet::html

const convlet::TaskReport& convlet::multi_label_report = html::LabelReport();
