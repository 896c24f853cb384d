#include "cli/figures.h"

#include <fmt/core.h>

#include "runtime/system/text.h"

namespace convlet::cli {

std::string figures_line(const Assessment& assessment) {
  std::string line;
  for (const Metric& one : assessment.headline)
    line += fmt::format("{}{} {}", line.empty() ? "" : ", ", one.title,
                        format_metric(one.value, one.is_share));
  return line;
}

Json figures_json(const Assessment& assessment) {
  Json json;
  for (const Metric& one : assessment.headline) json[one.key] = one.value;
  return json;
}

Json leakage_json(const Leakage& leakage) {
  Json without{{"images", leakage.images}};
  for (const Metric& one : leakage.metrics) without[one.key] = one.value;
  if (leakage.interval) without["interval"] = *leakage.interval;
  return {{"shared", leakage.shared}, {"examples", leakage.examples}, {"without", without}};
}

std::string method_table(const Evaluation& evaluation, const std::string& title) {
  std::vector<std::vector<std::string>> rows{{title}};
  for (const Metric& one : evaluation.metrics.headline) rows[0].push_back(one.title);
  for (const auto& [name, metrics] : evaluation.methods) {
    rows.push_back({name.ends_with("MC dropout") && evaluation.sampling.mc_samples > 0
                        ? fmt::format("{}, T = {}", name, evaluation.sampling.mc_samples)
                        : name});
    for (const Metric& one : metrics.headline)
      rows.back().push_back(format_metric(one.value, one.is_share));
  }
  return format_table(rows, 1);
}

std::string target_table(const Assessment& assessment, const std::vector<std::string>& names) {
  const auto share = [](double value) { return format_metric(value, true); };
  std::vector<std::vector<std::string>> rows;
  if (const auto& all = assessment.multi_label) {
    rows.push_back({"label", "samples", "AP", "precision", "recall", "F1"});
    for (const LabelMetrics& one : all->labels)
      rows.push_back({printable(names[rows.size() - 1]), with_commas(one.images),
                      share(one.average_precision), share(one.precision), share(one.recall),
                      share(one.f1)});
  }
  if (const auto& all = assessment.regression) {
    rows.push_back({"target", "RMSE", "MAE", "R²", "coverage", "interval"});
    for (const TargetMetrics& one : all->targets)
      rows.push_back({printable(names[rows.size() - 1]), format_metric(one.rmse),
                      format_metric(one.mae), format_metric(one.r2), share(one.coverage),
                      "± " + format_metric(one.mean_width / 2)});
  }
  return "\n" + format_table(rows, 1);
}

void add_target_rows(const Assessment& assessment, const std::vector<std::string>& names,
                     Json& json) {
  auto name = names.begin();
  if (const auto& all = assessment.multi_label)
    for (const LabelMetrics& one : all->labels)
      json["per_label"].push_back({{"label", *name++},
                                   {"images", one.images},
                                   {"average_precision", one.average_precision},
                                   {"precision", one.precision},
                                   {"recall", one.recall},
                                   {"f1", one.f1}});
  if (const auto& all = assessment.regression)
    for (const TargetMetrics& one : all->targets)
      json["per_target"].push_back({{"target", *name++},
                                    {"rmse", one.rmse},
                                    {"mae", one.mae},
                                    {"r2", one.r2},
                                    {"coverage", one.coverage},
                                    {"mean_width", one.mean_width}});
}

}  // namespace convlet::cli
