// The report's tables and plots for classes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/report/chart.h"
#include "app/report/html.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/galleries.h"
#include "app/tasks/classification/metrics.h"
#include "app/tasks/output.h"

namespace convlet::html {
namespace {

constexpr std::size_t most_classes_shown = 16;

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

std::string reliability_diagram(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  Chart chart({"confidence", 1, Axis::Unit::percent}, {"accuracy", 1, Axis::Unit::percent});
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
  const std::vector<Point> points = risk_points(findings.predictions, findings.answers.labels);
  const std::vector<Point> single = risk_points(findings.single_pass, findings.answers.labels);
  Chart chart({"images answered, the most confident first", 1, Axis::Unit::percent},
              {"error", std::max({highest(points), highest(single), 0.005}), Axis::Unit::percent});
  if (!single.empty()) chart.line(single, "muted", "dropout off");
  chart.line(points, "first", method_name(findings.evaluation.sampling));

  const auto most = std::ranges::lower_bound(points, 0.9, {}, &Point::x);
  return figure("Risk and coverage", chart.to_html(),
                fmt::format("The error that is left if the least confident images go to a person; "
                            "lower is better. Answering {} of them leaves {}, against {} for all.",
                            percent(most->x, 0), percent(most->y), percent(points.back().y)));
}

/// All the classes, or if there are too many to read, those with the most mistakes.
std::vector<std::size_t> classes_to_show(const Assessment& assessment) {
  std::vector<std::size_t> classes(assessment.classes.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater{}, [&](std::size_t c) {
    return assessment.classes[c].images - confused(assessment, c, c);
  });
  classes.resize(std::min(classes.size(), most_classes_shown));
  std::ranges::sort(classes);
  return classes;
}

std::string name_cell(const std::string& name) {
  return fmt::format("<th title='{0}'><span>{0}</span></th>", escape(name));
}

std::string confusion_matrix(const Findings& findings) {
  const Assessment& assessment = findings.evaluation.metrics;
  const std::vector<std::string>& names = findings.model.targets.names;
  const std::vector<std::size_t> shown = classes_to_show(assessment);
  std::string rows = "<thead><tr><td></td>";
  for (const std::size_t c : shown) rows += name_cell(names[c]);
  rows += "</tr></thead>\n";
  for (const std::size_t label : shown) {
    rows += "<tr>" + name_cell(names[label]);
    for (const std::size_t answer : shown) {
      const std::size_t count = confused(assessment, label, answer);
      // The fifth root keeps rare mistakes visible next to the diagonal.
      rows += count == 0
                  ? "<td></td>"
                  : fmt::format("<td class='{}' style='--tint:{:.0f}%'>{}</td>",
                                label == answer ? "first" : "second",
                                45 * std::pow(1.0 * count / assessment.classes[label].images, 0.2),
                                count);
    }
    rows += "</tr>\n";
  }
  const bool long_names = std::ranges::any_of(shown, [&](auto c) { return names[c].size() > 3; });
  return figure(
      "Confusion",
      fmt::format("<div class='scroll'><table class='confusion{}'>{}</table></div>",
                  long_names ? " upright" : "", rows),
      fmt::format("Rows are labels and columns are the model's answers, so every count off the "
                  "diagonal is a mistake.{}",
                  shown.size() < names.size()
                      ? fmt::format(" These are the {} of the {} classes with the most mistakes.",
                                    shown.size(), names.size())
                      : ""),
      "half");
}

std::string class_table(const Findings& findings) {
  const Assessment& assessment = findings.evaluation.metrics;
  std::vector<std::vector<std::string>> rows{{"class", "images", "precision", "recall", "F1"}};
  for (const std::size_t c : classes_to_show(assessment)) {
    const ClassMetrics& row = assessment.classes[c];
    rows.push_back({findings.model.targets.names[c], std::to_string(row.images),
                    percent(row.precision, 1), percent(row.recall, 1), percent(row.f1, 1)});
  }
  return figure("Classes", table(rows),
                "Precision is how often this answer is right, and recall how much of the class the "
                "model finds. F1 is their harmonic mean.",
                "half");
}

struct ClassReport final : TaskReport {
  std::string answer_text(const std::vector<std::string>& names, const Answers& answers,
                          std::size_t sample) const override {
    return names[answers.labels[sample]];
  }

  std::string prediction_text(const std::vector<std::string>& names,
                              const Prediction& prediction) const override {
    return names[prediction.class_index];
  }

  std::string figures(const Findings& measured, Sampler& sampler) const override {
    Findings findings = measured;
    const int mc_samples = findings.evaluation.sampling.mc_samples;
    const bool has_images = !findings.model.is_table();
    std::vector<Prediction> stand_ins;
    if (findings.unfamiliar.empty() && has_images) {
      sampler.run(Feed::of(scramble_some(findings.images)), mc_samples, false,
                  [&](Prediction&& one) { stand_ins.push_back(without_lists(std::move(one))); });
      findings.unfamiliar = stand_ins;
    }
    const auto histogram_of = [&](Measure measure) {
      return findings.unfamiliar.empty() ? "" : uncertainty_histogram(findings, measure);
    };

    std::string figures = reliability_diagram(findings);
    figures += risk_coverage_curve(findings);
    figures += histogram_of(Measure::entropy);
    if (has_images) figures += rotation_figure(findings, sampler);
    figures += most_uncertain_gallery(findings, {}, class_caption);
    figures += confidently_wrong_gallery(findings);
    figures += heat_gallery(findings, sampler);
    figures += confusion_matrix(findings);
    figures += class_table(findings);
    figures += training_curves(findings.model);
    if (findings.evaluation.sampling.passes > 1)
      figures += histogram_of(Measure::mutual_information);
    return figures;
  }

  std::string calibration_text(const Calibration& calibration) const override {
    return fmt::format("temperature {:.2f}", calibration.temperature);
  }
};

}  // namespace
}  // namespace convlet::html

const convlet::TaskReport& convlet::classification_report = html::ClassReport();
