#include "app/results/evaluation_text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "app/tasks/assessor.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::string comparison_sentence(const Comparison& comparison) {
  std::vector<std::string> better, worse, parts;
  for (const MetricDifference& one : comparison.differences)
    if (one.is_more_than_noise) (one.is_better ? better : worse).push_back(one.title);
  if (!better.empty()) parts.push_back(fmt::format("better in {}", fmt::join(better, ", ")));
  if (!worse.empty()) parts.push_back(fmt::format("worse in {}", fmt::join(worse, ", ")));
  if (parts.empty())
    return fmt::format("No difference between {} and {} is more than noise.", comparison.method,
                       comparison.baseline);
  return fmt::format("Compared with {}, {} is {}, by more than noise.", comparison.baseline,
                     comparison.method, fmt::join(parts, ", and "));
}

std::string short_interval(const Metric& metric) {
  if (!metric.interval) return {};
  const auto [low, high] = *metric.interval;
  return metric.is_share ? fmt::format("{:.1f} to {:.1f}", 100 * low, 100 * high)
                         : fmt::format("{:.3g} to {:.3g}", low, high);
}

}  // namespace

std::vector<Metric> all_metrics(const Evaluation& result) {
  std::vector<Metric> metrics = result.metrics.headline;
  for (const Method& method : result.methods)
    for (const Metric& one : method.metrics.headline)
      if (find_metric(metrics, one.key) == nullptr) metrics.emplace_back(one).interval.reset();
  return metrics;
}

std::vector<std::string> metric_notes(const Evaluation& result,
                                      const std::vector<std::string>& names,
                                      const std::optional<Calibration>& calibration) {
  std::vector<std::string> notes;
  if (result.groups == 1)
    notes.push_back(fmt::format(
        "{}, so there are no confidence intervals.",
        result.images > 1 ? "All the samples are in one group" : "There is only one sample"));
  else if (result.groups > 0 && result.groups < result.images)
    notes.push_back(fmt::format(
        "The confidence intervals count {} independent groups, since related samples count as one.",
        with_commas(result.groups)));
  if (result.metrics.classes.size() == 2)
    notes.push_back(fmt::format("The positive class is {}.", names[positive_class(calibration)]));
  for (const Method& method : result.methods)
    if (method.calibrated && result.methods.size() > 1)
      notes.push_back(
          fmt::format("The calibration applies only to {}, so the methods are compared without it.",
                      method.name));
  if (result.groups > 1)
    std::ranges::transform(result.comparisons, std::back_inserter(notes), comparison_sentence);

  const char* things =
      result.metrics.sets || result.single_pass.sets ? "prediction sets" : "prediction intervals";
  const std::optional<double> asked = result.metrics.target_coverage,
                              single = result.single_pass.target_coverage;
  if (asked) notes.push_back(fmt::format("The {} are for {:g}% coverage.", things, 100 * *asked));
  if (single && single != asked)
    notes.push_back(
        fmt::format("With dropout off, the {} are for {:g}% coverage.", things, 100 * *single));
  return notes;
}

TextRows subgroup_rows(const Evaluation& result, const char* samples) {
  TextRows rows{{printable(result.by_column, 24), samples}};
  for (const auto& [value, images, metrics] : result.by) {
    std::vector<std::string> values{printable(value, 24), with_commas(images)}, intervals(2);
    for (const Metric& one : metrics) {
      // The others are in the JSON, and would make the table too wide.
      if (is_one_of(one.key, {"nll", "brier", "ece", "aurc", "average_precision", "mean_set_size"}))
        continue;
      if (rows.size() == 1) rows[0].push_back(one.title);
      values.push_back(one.text());
      intervals.push_back(short_interval(one));
    }
    rows.insert(rows.end(), {values, intervals});
  }
  return rows;
}

}  // namespace convlet
