#include "app/tasks/results.h"

#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/tasks/registry.h"

namespace convlet {

const TaskResults& results_of(ObjectiveKind kind) { return task_of(kind).results; }

void add_decision_columns(PredictionColumns& columns, const ColumnChoice& choice) {
  if (choice.unknown) {
    columns.push_back({"distance", &Prediction::distance});
    columns.push_back({.name = "unknown", .other = &Prediction::unknown});
  }
  if (choice.abstain) columns.push_back({.name = "abstain", .other = &Prediction::abstain});
}

void add_probability_columns(PredictionColumns& columns, const OutputNames& names) {
  for (std::size_t c = 0; c < names.size(); ++c)
    columns.push_back({"p_" + names[c], [c](const Prediction& one) { return one.probabilities[c]; },
                       "probabilities", true});
}

Fields class_fields(const ClassMetrics& row) {
  return fields_of({{"precision", "precision", row.precision, true},
                    {"recall", "recall", row.recall, true},
                    {"specificity", "specificity", row.specificity, true},
                    {"f1", "F1", row.f1, true},
                    {"roc_auc", "ROC AUC", row.roc_auc},
                    {"average_precision", "AP", row.average_precision}});
}

std::string referral_rule(const Referral& rule, const std::string& bound,
                          const std::string& condition) {
  return fmt::format(
      "for at most {} among the answers, with 95% confidence, the model abstains if {}; it answers "
      "about {:.0f}% of samples\n",
      bound, condition, 100 * rule.answered);
}

Record before_and_after(const CalibrateResult& result, const OutputNames& /*names*/,
                        const std::string& samples) {
  Record record;
  record.text =
      fmt::format("fitted to {} {}, and measured on the same\nbefore  {}\nafter   {}\n",
                  with_commas(result.threshold_images), samples,
                  format_metrics(result.before.headline), format_metrics(result.after.headline));
  return record;
}

}  // namespace convlet
