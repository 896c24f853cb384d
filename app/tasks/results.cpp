#include "app/tasks/results.h"

#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/tasks/registry.h"

namespace convlet {

const TaskResults& results_of(ObjectiveKind kind) { return task_of(kind).results; }

void add_unknown_columns(PredictionColumns& columns, const ColumnChoice& choice) {
  if (!choice.unknown) return;
  columns.push_back({"distance", &Prediction::distance});
  columns.push_back({.name = "unknown", .other = &Prediction::unknown});
}

void add_probability_columns(PredictionColumns& columns, const OutputNames& names) {
  for (std::size_t c = 0; c < names.size(); ++c)
    columns.push_back({"p_" + names[c], [c](const Prediction& one) { return one.probabilities[c]; },
                       "probabilities", true});
}

Fields precision_recall_fields(const ClassMetrics& row) {
  return fields_of({{"precision", "precision", row.precision, true},
                    {"recall", "recall", row.recall, true},
                    {"f1", "F1", row.f1, true}});
}

std::string before_and_after(const CalibrateResult& result, const std::string& samples) {
  return fmt::format("fitted to {} {}, and measured on the same\nbefore  {}\nafter   {}\n",
                     with_commas(result.threshold_images), samples,
                     format_metrics(result.before.headline), format_metrics(result.after.headline));
}

}  // namespace convlet
