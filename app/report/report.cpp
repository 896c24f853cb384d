#include "app/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/results/evaluation_text.h"
#include "app/tasks/output.h"
#include "convlet/model.h"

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

std::string heading(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  const Sampling& sampling = evaluation.sampling;
  std::string text = method_name(sampling);
  if (sampling.mc_samples > 0) text += fmt::format(", T = {}", sampling.mc_samples);
  if (const int models = sampling.passes / std::max(sampling.mc_samples, 1); models > 1)
    text += fmt::format(" · {} models", models);
  if (findings.calibration != nullptr)
    text += " · " + findings.model.task().report.calibration_text(*findings.calibration);

  std::string notes = account(findings);
  if (evaluation.needs_mc_dropout && sampling.mc_samples > 0)
    notes += "<p class='note'>This model needs MC dropout to be accurate.</p>\n";
  for (const std::string& warning : findings.warnings)
    notes += fmt::format("<p class='note'><b>Warning:</b> {}.</p>\n", escape(warning));
  return fmt::format("<header><h1>How sure is {}?</h1><p>{}</p></header>\n{}",
                     escape(findings.model.name), text, notes);
}

std::string headline_figures(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  std::string tiles, notes;
  for (const Metric& metric : evaluation.metrics.headline) {
    std::string beside = metric.interval_text();
    if (const Metric* single = find_metric(evaluation.single_pass.headline, metric.key);
        single != nullptr && !findings.single_pass.empty())
      beside += "<br>" + single->text() + " dropout off";
    tiles += tile(metric.title, metric.text(), beside);
  }
  for (const std::string& note :
       metric_notes(evaluation, findings.model.targets.names, findings.model.fitted.calibration))
    notes += " " + escape(note);
  return fmt::format("<ul class='tiles'>{}</ul>\n<p class='remark'>{}{}</p>\n", tiles,
                     evaluation.groups > 1 ? "The ranges are 95% confidence intervals." : "",
                     notes);
}

std::string method_table(const Evaluation& evaluation) {
  if (evaluation.methods.size() < 2 || evaluation.methods.back().name == "MC dropout") return {};
  const std::vector<Metric> metrics = all_metrics(evaluation);
  std::vector<std::vector<std::string>> rows{{""}};
  for (const Metric& one : metrics) rows[0].push_back(one.title);
  for (const Method& method : evaluation.methods) {
    rows.push_back({method.name});
    for (const Metric& one : metrics) {
      const Metric* own = find_metric(method.metrics.headline, one.key);
      rows.back().push_back(own != nullptr ? own->text() : "");
    }
  }
  return figure("Side by side", table(rows),
                "The rows above the ensemble's are its first member's, uncalibrated. More passes "
                "do not always help.",
                "whole");
}

std::string subgroup_table(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  if (evaluation.by.empty()) return {};
  return figure(
      "By " + escape(evaluation.by_column),
      table(subgroup_rows(evaluation, findings.data.samples_are())),
      "Each metric has its 95% confidence interval below it. The promises are for all the "
      "samples together, and need not hold in each row.",
      "whole subgroups");
}

std::string ood_table(const Evaluation& evaluation) {
  if (evaluation.metrics.ood.empty()) return {};
  std::vector<std::vector<std::string>> rows{{"measure", "AUROC", "FPR at 95%"}};
  const auto add = [&](const Assessment& assessment, const char* suffix) {
    for (const auto& [measure, found] : assessment.ood)
      rows.push_back({measure_name(measure) + suffix, fmt::format("{:.4f}", found.auroc),
                      percent(found.fpr95)});
  };
  add(evaluation.metrics, "");
  if (evaluation.sampling.mc_samples > 0) add(evaluation.single_pass, ", dropout off");
  return figure("Catching unfamiliar images", table(rows),
                "An AUROC of 1 is perfect, and 0.5 is a coin toss. FPR is the share of unfamiliar "
                "images that pass a limit which lets 95% of the familiar ones through.");
}

}  // namespace
}  // namespace html

std::string Model::training_curves() const {
  return html::document(state_->name,
                        fmt::format("<main>\n{}</main>\n", html::training_curves(*state_)));
}

std::string write_report(const Findings& findings, Sampler& sampler) {
  using namespace html;
  const ModelState& model = findings.model;
  std::string figures = method_table(findings.evaluation) + subgroup_table(findings);
  figures += shift_figures(findings.evaluation);
  figures += model.task().report.figures(findings, sampler);
  figures += ood_table(findings.evaluation);
  return document(
      model.name,
      fmt::format(
          "{}{}<main>\n{}</main>\n<footer><details><summary>Made by Convlet, for a model of {} "
          "parameters. Show its layers</summary><code>{}</code></details></footer>\n",
          heading(findings), headline_figures(findings), figures, model.parameter_count(),
          escape(model.shape_graph.full_text)));
}

}  // namespace convlet
