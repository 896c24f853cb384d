#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/record/output_formats.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/results.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

PredictionColumns class_columns(const OutputNames& names, const ColumnChoice& choice) {
  PredictionColumns columns{
      {.name = "class",
       .attribute = "labels",
       .other = [names](const Prediction& one) { return names[one.class_index]; }},
      {"confidence", &Prediction::confidence}};
  if (choice.has_passes) columns.push_back({"std", &Prediction::standard_deviation});
  if (choice.has_passes || choice.entropy) columns.push_back({"entropy", &Prediction::entropy});
  if (choice.has_passes) {
    columns.push_back({"mutual_information", &Prediction::mutual_information});
    columns.push_back({"variation_ratio", &Prediction::variation_ratio});
  }
  add_decision_columns(columns, choice);
  if (choice.calibrated)
    columns.push_back({.name = "prediction_set",
                       .attribute = "prediction_sets",
                       .members = &Prediction::prediction_set,
                       .mask = "in_set"});
  add_probability_columns(columns, names);
  return columns;
}

std::vector<std::int64_t> confusion_row(const Assessment& found, int label) {
  const std::vector<ConfusionCell>& cells = found.confusion_cells;
  std::vector<std::int64_t> row(found.classes.size());
  for (auto cell = std::ranges::lower_bound(cells, label, {}, &ConfusionCell::label);
       cell != cells.end() && cell->label == label; ++cell)
    row[cell->predicted] = static_cast<std::int64_t>(cell->images);
  return row;
}

Record class_details(const Assessment& found, const OutputNames& names) {
  // With more classes than these, the confusion matrix is left out of the text, and is sparse in
  // JSON.
  constexpr std::size_t most_in_text = 12, most_in_json = 5000;
  const std::size_t classes = names.size();
  const CountMatrix confusion{classes, classes, [&found](std::size_t label) {
                                return confusion_row(found, static_cast<int>(label));
                              }};
  const CountMatrix cells{
      found.confusion_cells.size(), 3, [&found](std::size_t i) {
        const auto [label, predicted, images] = found.confusion_cells[i];
        return std::vector<std::int64_t>{label, predicted, static_cast<std::int64_t>(images)};
      }};

  std::vector<Record> rows;
  for (std::size_t c = 0; c < classes; ++c) {
    const ClassMetrics& one = found.classes[c];
    rows.push_back({"ClassMetrics",
                    {{"class", names[c], "class", printable(names[c], 24)},
                     {"images", one.images, "images", with_commas(one.images)}}});
    rows.back().add(class_fields(one));
    if (found.sets) rows.back().add({Metric{"coverage", "coverage", one.coverage, true}});
    if (classes > most_in_text) continue;
    // Fields with no value show only in the text.
    rows.back().add_json({{"", {}, "taken for"}});
    for (auto name = names.begin(); const std::int64_t count : confusion.row(c))
      rows.back().add_json({{"",
                             {},
                             fmt::format("{:>4.5}", printable(*name++)),
                             count > 0 ? std::to_string(count) : "."}});
  }
  Record details;
  details.text = table_of(rows);
  details.add_rows("per_class", "per_class", std::move(rows));
  if (classes > most_in_json)
    return details.add_json({{"confusion", NAN}}).add({{"confusion_cells", cells}});
  return details.add_json({{"confusion", confusion}}).add_python({{"confusion_cells", cells}});
}

Record class_calibration(const CalibrateResult& result, const OutputNames& names,
                         const std::string& samples) {
  const Calibration& fitted = result.calibration;
  Record record(
      {{"temperature_images", result.temperature_images},
       {"short_classes", list_of(result.short_classes, [&](int c) { return names[c]; })}});
  if (fitted.temperature == 1)
    record.text = fmt::format(
        "the temperature stays 1, since no other lowers the cross-validated loss of {} {}\n",
        with_commas(result.temperature_images + result.threshold_images), samples);
  else
    record.text = fmt::format(
        "temperature {:.3f}, from {} {}\n"
        "on {} others, loss goes from {:.4f} to {:.4f} and ECE from {:.4f} to {:.4f}\n",
        fitted.temperature, with_commas(result.temperature_images), samples,
        with_commas(result.threshold_images), result.before.nll, result.after.nll,
        result.before.ece, result.after.ece);
  return record;
}

std::string set_rule(const Calibration& fitted, const OutputNames& names) {
  const std::vector<double> limits = min_probabilities(fitted);
  if (limits.size() == 1)
    return fmt::format(
        "for {:g}% coverage, a prediction set takes the predicted class, and any with a "
        "probability from {:.4g} up\n",
        100 * fitted.coverage, limits[0]);
  std::vector<std::string> parts;
  parts.reserve(limits.size());
  for (const double limit : limits)
    parts.push_back(fmt::format("{:.4g} for {}", limit, names[parts.size()]));
  return fmt::format(
      "for {:g}% coverage of each class, a prediction set takes the predicted class, and any that "
      "reaches its own probability: {}\n",
      100 * fitted.coverage, printable(fmt::format("{}", fmt::join(parts, ", ")), 300));
}

Record class_rules(const Calibration& fitted, const OutputNames& names) {
  const std::vector<double> limits = min_probabilities(fitted);
  const bool per_class = !fitted.thresholds.empty();
  Record record(
      {{"temperature", fitted.temperature},
       {"per_class", per_class},
       per_class ? Field("thresholds", fitted.thresholds) : Field("threshold", fitted.threshold),
       {"min_probability", per_class ? limits : FieldValue(limits[0])}});
  record.text = set_rule(fitted, names);
  if (const auto& point = fitted.operating_point) {
    const std::string& name = names[point->positive];
    record.add({{"positive", name},
                {"positive_threshold", point->threshold},
                {point->metric(), point->level}});
    record.text += fmt::format("for {:g}% {}, the class is {} if its probability is at least {}\n",
                               100 * point->level, point->metric(), printable(name),
                               static_cast<float>(point->threshold));
  }
  if (const auto& rule = fitted.referral) {
    record.add({{"min_confidence", 1 - rule->max_uncertainty}});
    record.text += referral_rule(
        *rule, fmt::format("{:g}% error", 100 * rule->max_error),
        fmt::format("the confidence is below {}", static_cast<float>(1 - rule->max_uncertainty)));
  }
  return record;
}

}  // namespace

const TaskResults& classification_results() {
  static const TaskResults results{
      .output_noun = "class",
      .outputs_noun = "classes",
      .predicted_classes = [](const Prediction& one) { return std::vector{one.class_index}; },
      .columns = class_columns,
      .details = class_details,
      .calibration = class_calibration,
      .rules = class_rules};
  return results;
}

}  // namespace convlet
