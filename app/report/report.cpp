#include "app/report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/classification/metrics.h"

namespace convlet {
namespace html {

std::string method_name(const Sampling& sampling) {
  if (sampling.mc_samples > 0) return "MC dropout";
  return sampling.passes > 1 ? "ensemble" : "single pass";
}

std::string measure_name(Measure measure) {
  switch (measure) {
    case Measure::confidence: return "confidence";
    case Measure::entropy: return "entropy";
    case Measure::standard_deviation: return "standard deviation";
    case Measure::mutual_information: return "mutual information";
    case Measure::variation_ratio: return "variation ratio";
    case Measure::distance: return "distance from the training images";
    case Measure::epistemic_std: return "epistemic standard deviation";
  }
  return {};
}

namespace {

constexpr std::size_t most_classes_shown = 16;

std::string heading(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  const Sampling& sampling = evaluation.sampling;
  std::string text = fmt::format("{} {} from {} · {}", evaluation.images,
                                 findings.model.is_table() ? "rows" : "images",
                                 escape(findings.data_name), method_name(sampling));
  if (sampling.mc_samples > 0) text += fmt::format(", T = {}", sampling.mc_samples);
  if (const int models = sampling.passes / std::max(sampling.mc_samples, 1); models > 1)
    text += fmt::format(" · {} models", models);
  if (sampling.calibrated && !findings.truth.empty())
    text += " · calibrated";
  else if (sampling.calibrated)
    text += fmt::format(" · temperature {:.2f}",
                        findings.model.fitted.calibration.value_or(Calibration{}).temperature);

  std::string notes;
  if (evaluation.left_out > 0)
    text += fmt::format(" · {} left out as trained on", evaluation.left_out);
  if (evaluation.trained_on > 0)
    notes += fmt::format(
        "<p class='note'>The model was trained on {} of these, so the figures are "
        "better than on new data.</p>\n",
        evaluation.trained_on);
  if (evaluation.needs_mc_dropout && sampling.mc_samples > 0)
    notes += "<p class='note'>This model needs MC dropout to be accurate.</p>\n";
  for (const std::string& warning : findings.warnings)
    notes += fmt::format("<p class='note'><b>Warning:</b> {}.</p>\n", escape(warning));
  return fmt::format("<header><h1>How sure is {}?</h1><p>{}</p></header>\n{}",
                     escape(findings.model.name), text, notes);
}

std::string headline_figures(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  std::string tiles;
  for (std::size_t i = 0; const Metric& metric : evaluation.metrics.headline)
    tiles += tile(metric.title, metric.text(),
                  findings.single_pass.empty()
                      ? ""
                      : evaluation.single_pass.headline[i++].text() + " dropout off");
  if (const auto& sets = evaluation.metrics.sets) {
    tiles += html::tile(
        "Sets with the label", percent(sets->coverage),
        fmt::format("{:g}% asked for", 100 * evaluation.metrics.target_coverage.value_or(0)));
    tiles += html::tile("Mean set size", fmt::format("{:.2f}", sets->mean_size), "");
  }
  return fmt::format("<ul class='tiles'>{}</ul>\n", tiles);
}

std::string method_table(const Evaluation& evaluation) {
  if (evaluation.methods.size() < 2 || evaluation.methods.back().name == "MC dropout") return {};
  std::vector<std::vector<std::string>> rows{{""}};
  for (const Metric& one : evaluation.metrics.headline) rows[0].push_back(one.title);
  for (const auto& [name, metrics] : evaluation.methods) {
    rows.push_back({name});
    for (const Metric& one : metrics.headline) rows.back().push_back(one.text());
  }
  return figure("Side by side", table(rows),
                "The rows above the ensemble's are its first member's, uncalibrated. More passes "
                "do not always help.",
                "whole");
}

/// All of them, or if there are too many to read, those with the most mistakes.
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
  const std::vector<std::string>& names = findings.model.classes.names;
  const std::vector<std::size_t> shown = classes_to_show(assessment);
  std::string rows = "<thead><tr><td></td>";
  for (const std::size_t c : shown) rows += name_cell(names[c]);
  rows += "</tr></thead>\n";
  for (const std::size_t label : shown) {
    rows += "<tr>" + name_cell(names[label]);
    for (const std::size_t answer : shown) {
      const std::size_t count = confused(assessment, label, answer);
      // The root lets a rare mistake show beside the diagonal.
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
    rows.push_back({findings.model.classes.names[c], std::to_string(row.images),
                    percent(row.precision, 1), percent(row.recall, 1), percent(row.f1, 1)});
  }
  return figure("Classes", table(rows),
                "Precision is how often this answer is right, and recall how much of the class the "
                "model finds. F1 is their harmonic mean.",
                "half");
}

std::string ood_table(const Evaluation& evaluation) {
  if (evaluation.metrics.ood.empty()) return {};
  std::string rows = "<tr><th>measure</th><th>AUROC</th><th>FPR at 95%</th></tr>\n";
  const auto add = [&](const Assessment& assessment, const char* suffix) {
    for (const auto& [measure, found] : assessment.ood)
      rows += fmt::format("<tr><th>{}{}</th><td>{:.4f}</td><td>{}</td></tr>\n",
                          measure_name(measure), suffix, found.auroc, percent(found.fpr95));
  };
  add(evaluation.metrics, "");
  if (evaluation.sampling.mc_samples > 0) add(evaluation.single_pass, ", dropout off");
  return figure("Catching unfamiliar images",
                fmt::format("<div class='scroll'><table>{}</table></div>", rows),
                "An AUROC of 1 is perfect, and 0.5 is a coin toss. FPR is the share of unfamiliar "
                "images that pass a limit which lets 95% of the familiar ones through.");
}

/// The sampler is for the images that are made up: turned ones, and scrambled ones.
std::string class_figures(Findings findings, Sampler& sampler) {
  const int mc_samples = findings.evaluation.sampling.mc_samples;
  const bool has_images = !findings.model.is_table();
  std::vector<Prediction> stand_ins;
  if (findings.unfamiliar.empty() && has_images) {
    sampler.run(Feed::of(scramble_some(findings.images)), mc_samples, false,
                [&](Prediction&& one) { stand_ins.push_back(without_lists(std::move(one))); });
    findings.unfamiliar = stand_ins;
  }
  const auto histogram_of = [&](Measure measure) {
    return findings.unfamiliar.empty() ? "" : doubt_histogram(findings, measure);
  };

  std::string figures = reliability_diagram(findings);
  figures += risk_coverage_curve(findings);
  figures += histogram_of(Measure::entropy);
  if (has_images)
    figures += rotation_scatter(findings, rotate_one(sampler, mc_samples, findings.images,
                                                     findings.labels, findings.predictions));
  figures += most_uncertain_gallery(findings);
  figures += confidently_wrong_gallery(findings);
  figures += heat_gallery(findings, sampler);
  figures += confusion_matrix(findings);
  figures += class_table(findings);
  figures += training_curves(findings.model);
  if (findings.evaluation.sampling.passes > 1) figures += histogram_of(Measure::mutual_information);
  return figures;
}

std::string page(const Findings& findings, Sampler& sampler) {
  const ModelState& model = findings.model;
  std::string figures = method_table(findings.evaluation);
  figures += findings.truth.empty() ? class_figures(findings, sampler)
                                    : target_figures(findings) + most_uncertain_gallery(findings) +
                                          largest_errors_gallery(findings) + training_curves(model);
  figures += ood_table(findings.evaluation);
  return document(model.name,
                  fmt::format("{}{}<main>\n{}</main>\n<footer>Made by Convlet, for a model of {} "
                              "parameters: <code>{}</code></footer>\n",
                              heading(findings), headline_figures(findings), figures,
                              model.parameter_count(), escape(model.shape_graph.full_text)));
}

}  // namespace
}  // namespace html

std::string training_page(const ModelState& model) {
  return html::document(model.name,
                        fmt::format("<main>\n{}</main>\n", html::training_curves(model)));
}

std::string write_report(const Findings& findings, Sampler& sampler) {
  return html::page(findings, sampler);
}

}  // namespace convlet
