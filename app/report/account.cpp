#include <fmt/core.h>

#include <sstream>

#include "app/analysis/splits.h"
#include "app/record/output_formats.h"
#include "app/report/figures.h"
#include "app/report/html.h"
#include "app/tasks/fitting.h"
#include "app/tasks/results.h"

namespace convlet::html {
namespace {

std::string count_in_groups(std::size_t samples, std::size_t groups, const char* samples_are) {
  const std::string count = fmt::format("{} {}", with_commas(samples), samples_are);
  return groups < samples ? fmt::format("{} in {} independent groups", count, with_commas(groups))
                          : count;
}

std::string split_account(const Findings& findings) {
  const Evaluation& evaluation = findings.evaluation;
  std::string text = fmt::format(
      "The metrics are for {}, from {}. ",
      count_in_groups(evaluation.images, evaluation.groups, findings.data.samples_are()),
      escape(describe(findings.data, evaluation.split)));
  if (evaluation.trained_on > 0)
    return text + fmt::format(
                      "<b>The model was trained on {} of these, so the metrics are better than "
                      "on new data.</b>",
                      with_commas(evaluation.trained_on));
  text += findings.model.record.empty() ? "The model has no record of what it was trained on."
                                        : "The model was trained on none of them.";
  if (findings.calibration != nullptr && findings.fitted_on > 0)
    text +=
        fmt::format(" <b>It was calibrated on {} of them, so they cannot check its promises.</b>",
                    with_commas(findings.fitted_on));
  if (evaluation.left_out > 0)
    text += fmt::format(" {} others are left out as trained on.", with_commas(evaluation.left_out));
  return text;
}

std::string promise_account(const ModelState& model, const Calibration& calibration) {
  std::istringstream lines(model.task().results.rules(calibration, model.targets.names).text);
  std::string items;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("for ")) line[0] = 'F';
    items += fmt::format("<li>{}.</li>", escape(line));
  }
  return fmt::format("<ul>{}</ul>", items);
}

std::string condition_account(const Findings& findings) {
  const std::optional<PredictionSummary>& summary = findings.model.fitted.prediction_summary;
  std::string text =
      fmt::format("New samples must be drawn like {} that the model was calibrated on.",
                  summary ? "the " + count_in_groups(summary->samples, summary->clusters,
                                                     findings.data.samples_are())
                          : "those");
  if (findings.model.task().calibration.target_coverage(findings.calibration))
    text += " Coverage, sensitivity and specificity hold on average over calibrations.";
  text += " Nothing is promised for one sample or subgroup.";
  if (findings.evaluation.sampling.shifted == true)
    text += " <b>These samples are unlike those.</b>";
  return text;
}

}  // namespace

std::string account(const Findings& findings) {
  const auto entry = [](const char* title, const std::string& text) {
    return fmt::format("<dt>{}</dt><dd>{}</dd>\n", title, text);
  };
  std::string entries =
      entry("Data", escape(findings.data.name + ": " + findings.data.description) + ".") +
      entry("Split", split_account(findings));
  if (findings.calibration == nullptr)
    entries += entry("Promised", "Nothing, since no calibration applies.");
  else
    entries += entry("Promised", promise_account(findings.model, *findings.calibration)) +
               entry("Condition", condition_account(findings));
  return fmt::format("<dl class='account'>\n{}</dl>\n", entries);
}

}  // namespace convlet::html
