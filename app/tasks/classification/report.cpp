// The report's tables and plots for classes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "app/report/chart.h"
#include "app/report/html.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/classification/galleries.h"
#include "app/tasks/classification/metrics.h"
#include "app/tasks/output.h"

namespace convlet::html {
namespace {

constexpr std::size_t most_classes_shown = 16;

/// Sensitivity against 1 − specificity, thinned out to what a plot can show.
std::vector<Point> roc_points(const Ranking& ranking, double positives, double negatives) {
  std::vector<Point> points{{0, 0}};
  const auto add = [&](double false_positives, double true_positives) {
    const Point point{false_positives / negatives, true_positives / positives};
    if (point.x + point.y - points.back().x - points.back().y > 1.0 / most_curve_points)
      points.push_back(point);
  };
  double found = 0;
  for (const Ranking::Cut& cut : ranking.cuts()) {
    add(cut.false_positives_above, std::exchange(found, cut.true_positives));
    add(cut.false_positives, cut.true_positives);
  }
  points.push_back({1, 1});
  return points;
}

std::string roc_curve(const Findings& findings) {
  const Assessment& found = findings.evaluation.metrics;
  const bool is_binary = found.classes.size() == 2;
  std::vector<int> shown;
  for (int c = 0; c < std::ssize(found.classes); ++c)
    if (!std::isnan(found.classes[c].roc_auc) &&
        (!is_binary || c == positive_class(findings.model.fitted.calibration)))
      shown.push_back(c);
  if (shown.empty()) return {};
  std::ranges::stable_sort(shown, {}, [&](int c) { return found.classes[c].roc_auc; });

  Chart chart({"1 − specificity", 1, Axis::Unit::percent}, {"sensitivity", 1, Axis::Unit::percent});
  chart.line(std::vector<Point>{{0, 0}, {1, 1}}, "guide", "chance");
  const std::span rankings = static_cast<const ClassAssessor&>(findings.assessor).rankings();
  for (std::size_t i = 0; const char* style : {"first", "second", "third"}) {
    if (i == shown.size()) break;
    const int c = shown[i++];
    const ClassMetrics& one = found.classes[c];
    chart.line(
        roc_points(rankings[c], one.images, findings.evaluation.images - one.images), style,
        fmt::format("{} (AUC {:.3f})", escape(findings.model.targets.names[c]), one.roc_auc));
  }
  if (!is_binary)
    return figure(
        "ROC curves", chart.to_html(),
        "Of the classes with the lowest AUC, each against all the others. The closer a curve "
        "comes to the top left, the better.");
  const ClassMetrics& positive = found.classes[shown[0]];
  chart.dots(std::vector<Point>{{1 - positive.specificity, positive.recall, 4}}, "second",
             "operating point");
  return figure(
      "ROC curve", chart.to_html(),
      fmt::format("Each point of the curve is a threshold. The model's own gives a sensitivity of "
                  "{} and a specificity of {}.",
                  percent(positive.recall, 1), percent(positive.specificity, 1)));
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
  std::vector<std::vector<std::string>> rows{
      {"class", "images", "precision", "recall", "specificity", "F1", "ROC AUC"}};
  if (assessment.sets) rows[0].emplace_back("coverage");
  for (const std::size_t c : classes_to_show(assessment)) {
    const ClassMetrics& row = assessment.classes[c];
    rows.push_back({findings.model.targets.names[c], std::to_string(row.images),
                    percent(row.precision, 1), percent(row.recall, 1), percent(row.specificity, 1),
                    percent(row.f1, 1), format_metric(row.roc_auc)});
    if (assessment.sets) rows.back().push_back(format_metric(row.coverage, true));
  }
  return figure("Classes", table(rows),
                "Precision is how often this answer is right, and recall how much of the class the "
                "model finds. F1 is their harmonic mean. Specificity is how much of the other "
                "classes it rules out.",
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

    std::string figures = roc_curve(findings);
    figures += referral_figure(
        findings,
        [&](auto predictions) { return rank_by_confidence(predictions, findings.answers.labels); },
        {"error", 0, Axis::Unit::percent});
    figures += reliability_diagram(findings, "images");
    if (has_images) figures += rotation_figure(findings, sampler);
    figures += most_uncertain_gallery(findings, {}, class_caption);
    figures += confidently_wrong_gallery(findings);
    figures += heat_gallery(findings, sampler);
    figures += confusion_matrix(findings);
    figures += class_table(findings);
    figures += training_curves(findings.model);
    figures += histogram_of(Measure::entropy);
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
