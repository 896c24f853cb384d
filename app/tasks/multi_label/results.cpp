#include <fmt/core.h>

#include "app/record/output_formats.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/results.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

PredictionColumns label_columns(const OutputNames& names, const ColumnChoice& choice) {
  PredictionColumns columns{{.name = "labels", .members = &Prediction::labels, .mask = "applies"}};
  add_probability_columns(columns, names);
  if (choice.has_passes) {
    columns.push_back({"entropy", &Prediction::entropy});
    columns.push_back({"mutual_information", &Prediction::mutual_information});
    for (const auto& [key, field] : {std::pair{"std", &LabelUncertainty::standard_deviation},
                                     {"entropy", &LabelUncertainty::entropy},
                                     {"mutual_information", &LabelUncertainty::mutual_information}})
      for (std::size_t c = 0; c < names.size(); ++c)
        columns.push_back({fmt::format("{}_{}", key, names[c]),
                           [c, field = field](const Prediction& one) {
                             return one.label_uncertainties[c].*field;
                           },
                           fmt::format("{}_per_label", key), true});
  }
  add_decision_columns(columns, choice);
  return columns;
}

Record label_details(const Assessment& found, const OutputNames& names) {
  std::vector<Record> rows;
  for (const ClassMetrics& one : found.multi_label.value().labels) {
    const std::string& name = names[rows.size()];
    rows.push_back({"ClassMetrics",
                    {{"label", name, "label", printable(name)},
                     {"images", one.images, "samples", with_commas(one.images)}}});
    rows.back().add(class_fields(one));
  }
  Record details;
  details.text = table_of(rows);
  return details.add_rows("per_label", "per_class", std::move(rows));
}

Record label_rules(const Calibration& fitted, const OutputNames& names) {
  Record record({{"thresholds", fitted.thresholds}});
  for (auto name = names.begin(); const double threshold : fitted.thresholds)
    record.text +=
        fmt::format("{} applies above a probability of {:.3g}\n", printable(*name++), threshold);
  return record;
}

}  // namespace

const TaskResults& multi_label_results() {
  static const TaskResults results{
      .output_noun = "label",
      .outputs_noun = "labels",
      .predicted_classes = [](const Prediction& one) { return one.labels; },
      .columns = label_columns,
      .details = label_details,
      .rules = label_rules};
  return results;
}

}  // namespace convlet
