#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/tasks/regression/regression.h"
#include "app/tasks/results.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

PredictionColumns estimate_columns(const OutputNames& names, const ColumnChoice& choice) {
  PredictionColumns columns;
  for (std::size_t c = 0; c < names.size(); ++c)
    for (const auto& [key, field] : {std::pair{"mean", &Estimate::mean},
                                     {"std", &Estimate::standard_deviation},
                                     {"epistemic_std", &Estimate::epistemic_std},
                                     {"aleatoric_std", &Estimate::aleatoric_std},
                                     {"lower", &Estimate::lower},
                                     {"upper", &Estimate::upper}})
      columns.push_back(
          {names.size() == 1 ? key : fmt::format("{}_{}", key, names[c]),
           [c, field = field](const Prediction& one) { return one.estimates[c].*field; }, key});
  add_decision_columns(columns, choice);
  return columns;
}

Record target_details(const Assessment& found, const OutputNames& names) {
  std::vector<Record> rows;
  for (const TargetMetrics& one : found.regression.value().targets) {
    const std::string& name = names[rows.size()];
    rows.push_back(
        {"TargetMetrics",
         {{"target", name, "target", printable(name)},
          Metric{"rmse", "RMSE", one.rmse},
          Metric{"mae", "MAE", one.mae},
          Metric{"r2", "R²", one.r2},
          Metric{"coverage", "coverage", one.coverage, true},
          {"mean_width", one.mean_width, "interval", "± " + format_metric(one.mean_width / 2)}}});
  }
  Record details;
  details.text = table_of(rows);
  return details.add_rows("per_target", "per_target", std::move(rows));
}

Record interval_rules(const Calibration& fitted, const OutputNames& names) {
  Record record({{"widths", fitted.widths}});
  for (auto name = names.begin(); const double width : fitted.widths)
    record.text += fmt::format("for {:g}% coverage, the interval of {} is its mean ± {:.3g} std\n",
                               100 * fitted.coverage, printable(*name++), width);
  if (const auto& rule = fitted.referral) {
    record.add({{"max_std", rule->max_uncertainty}});
    record.text += referral_rule(
        *rule, fmt::format("{:g} mean absolute error", rule->max_error),
        fmt::format("{} is above {:.6g}", referral_measure(names.size()), rule->max_uncertainty));
  }
  return record;
}

}  // namespace

const TaskResults& regression_results() {
  static const TaskResults results{
      .output_noun = "number to predict",
      .outputs_noun = "numbers to predict",
      .score = {"r2", "R²"},
      .score_field = &Metrics::r2,
      .order_for_one_pass = Measure::standard_deviation,
      .order_for_passes = Measure::standard_deviation,
      .missing_measures = {Measure::confidence, Measure::variation_ratio},
      .predicted_classes = nullptr,
      .columns = estimate_columns,
      .details = target_details,
      .rules = interval_rules};
  return results;
}

}  // namespace convlet
