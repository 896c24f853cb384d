#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "app/analysis/shift.h"
#include "app/record/output_formats.h"
#include "app/results/evaluation_text.h"
#include "app/results/results.h"
#include "app/samples/labels.h"
#include "app/tasks/results.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

/// The metrics, and their `intervals` if they have any.
Fields with_intervals(const std::vector<Metric>& metrics) {
  Record intervals;
  for (const Metric& one : metrics)
    intervals.add({{one.key, one.interval ? FieldValue(*one.interval) : NAN}});
  Fields fields = fields_of(metrics);
  if (std::ranges::any_of(metrics, [](const Metric& one) { return one.interval.has_value(); }))
    fields.emplace_back("intervals", intervals);
  return fields;
}

std::string key_of_method(const std::string& name) {
  std::string key = lower_case(name);
  std::ranges::replace(key, ' ', '_');
  return key;
}

/// JSON has ood.auroc.<measure>, which is null if it was not measured. Python has
/// ood[measure].auroc.
void add_ood_metrics(Record& record, const Assessment& found, const FieldValue& ood_images) {
  Record auroc, fpr95, by_measure;
  for (int i = 0; const char* name : measure_names) {
    const auto place = found.ood.find(static_cast<Measure>(i++));
    const OodMetrics ood = place == found.ood.end() ? OodMetrics{NAN, NAN} : place->second;
    auroc.add({{name, ood.auroc}});
    fpr95.add({{name, ood.fpr95}});
    if (place != found.ood.end())
      by_measure.add({{name, Record("OodMetrics", {{"auroc", ood.auroc}, {"fpr95", ood.fpr95}})}});
  }
  record.add_python({{"ood", by_measure}});
  if (!found.ood.empty())
    record.add_json(
        {{"ood", Record({{"auroc", auroc}, {"fpr95", fpr95}, {"images", ood_images}})}});
}

Record assessment_record(const Assessment& found, const Model& model,
                         const FieldValue& ood_images = {}) {
  Record record("Assessment", {});
  // Every task's assessment has these attributes. The fields below replace some of them.
  record.add_python({{"nll", found.nll},
                     {"brier", found.brier},
                     {"ece", found.ece},
                     {"aurc", found.aurc},
                     {"coverage", {}},
                     {"mean_set_size", {}},
                     {"answered", {}},
                     {"error_when_answered", {}},
                     {"intervals", Record()},
                     {"per_class", Record()},
                     {"per_target", Record()},
                     {"confusion_cells", CountMatrix{0, 3, {}}},
                     {"figures", Record(fields_of(found.headline))}});
  const TaskResults& task = results_of(model.objective());
  record.add_python({{task.score.key, found.*task.score_field}});
  record.add(with_intervals(found.headline));
  record.add({{"loss", found.nll}, {"target_coverage", found.target_coverage}});
  add_ood_metrics(record, found, ood_images);
  return record.add(task.details(found, output_names(model)).fields);
}

/// A row for each metric, and a column for each method.
std::string method_table(const Evaluation& result, const char* samples) {
  TextRows rows{
      {fmt::format("{} {}{}", with_commas(result.images),
                   result.has_splits ? name_of(result.split) + std::string(" ") : "", samples)}};
  const int passes = result.sampling.mc_samples;
  for (const Method& method : result.methods) {
    const bool has_passes = method.name.ends_with("MC dropout") && passes > 0;
    rows[0].push_back(has_passes ? fmt::format("{}, T = {}", method.name, passes) : method.name);
  }
  for (const Metric& metric : all_metrics(result)) {
    rows.push_back({metric.title});
    for (const Method& method : result.methods) {
      const Metric* own = find_metric(method.metrics.headline, metric.key);
      rows.back().push_back(own != nullptr ? own->text() : "");
    }
    rows.back().push_back(metric.interval_text());
    if (metric.interval && rows[0].size() < rows.back().size())
      rows[0].emplace_back("95% interval");
  }
  return format_table(rows, 1);
}

ValueList comparison_list(const Evaluation& result) {
  return list_of(result.comparisons, [](const Comparison& one) {
    Record differences;
    for (const MetricDifference& gap : one.differences)
      differences.add(
          {{gap.key,
            Record("Difference", {{"difference", gap.value},
                                  {"interval", gap.interval ? FieldValue(*gap.interval) : NAN},
                                  {"better", gap.is_better},
                                  {"more_than_noise", gap.is_more_than_noise}})}});
    return Record("Comparison", {})
        .add_json(
            {{"method", key_of_method(one.method)}, {"baseline", key_of_method(one.baseline)}})
        .add_python({{"method", one.method}, {"baseline", one.baseline}})
        .add({{"differences", differences}});
  });
}

void add_subgroups(Record& record, const Evaluation& result, const char* samples) {
  record.add_python({{"by", {}}});
  if (result.by.empty()) return;
  Record by_value;
  for (const auto& [value, images, metrics] : result.by)
    by_value.add({{value, Record("Subgroup", {{"images", images}}).add(with_intervals(metrics))}});
  record.add({{"by", by_value}});
  record.text += "\n" + format_table(subgroup_rows(result, samples), 1);
}

void add_shift(Record& record, const Evaluation& result) {
  record.add_python({{"shift", {}}});
  if (result.shift.empty()) return;
  record.add({{"shift", list_of(result.shift, [](const ShiftResult& one) {
                 Record row("Shift", {{"kind", one.kind}, {"strength", one.strength}});
                 if (find_metric(one.metrics, "coverage") == nullptr)
                   row.add_json({{"coverage", NAN}}).add_python({{"coverage", {}}});
                 return row.add(fields_of(one.metrics));
               })}});
  std::vector<Record> rows;
  for (const ShiftResult& one : result.shift)
    if (one.strength > 0 || rows.empty())
      rows.push_back(Record({{"", {}, "shift", one.strength > 0 ? one.kind : "none"},
                             {"", {}, "strength", fmt::format("{:g}", one.strength)}})
                         .add(fields_of(shown_metrics(one))));
  record.text += "\n" + table_of(rows) + shift_verdict(result.shift) + "\n";
}

/// What the intervals count, how the methods compare, and which samples were scored.
std::string evaluation_notes(const Evaluation& result, const Model& model, const char* samples) {
  std::string notes;
  for (const std::string& note : metric_notes(result, output_names(model), model.calibration()))
    notes += printable(note, 1000) + "\n";
  if (result.sampling.mc_samples > 0 && result.needs_mc_dropout)
    notes += "This model needs MC dropout to be accurate.\n";
  if (result.left_out > 0)
    notes += fmt::format(
        "{} {} are left out, since the model was trained on them or on their duplicates or groups; "
        "{} scores them too.\n",
        with_commas(result.left_out), samples, option("split", "all").text());
  if (result.trained_on > 0)
    notes += fmt::format(
        "The model was trained on {} of these {}, so the metrics are better than on new data.\n",
        with_commas(result.trained_on), samples);
  return notes;
}

std::string ood_table(const Evaluation& result) {
  if (result.ood_images == 0) return {};
  TextRows rows{{with_commas(result.ood_images) + " unfamiliar images", "AUROC", "FPR at 95%"}};
  const auto add = [&](const std::string& method, const Assessment& assessment) {
    for (const auto& [measure, found] : assessment.ood)
      rows.push_back({method + name_of(measure), fmt::format("{:.4f}", found.auroc),
                      format_metric(found.fpr95, true)});
  };
  add("single pass, ", result.single_pass);
  if (result.sampling.mc_samples > 0) add("MC dropout, ", result.metrics);
  return "\n" + format_table(rows, 1);
}

}  // namespace

FieldValue deferred_assessment(const Assessment& found, const Model& model) {
  return FieldValue([&found, &model] { return assessment_record(found, model); });
}

Record record_of(const Leakage& leakage) {
  Record without({{"images", leakage.images}, {"interval", leakage.interval}});
  Record record("Leakage", {{"shared", leakage.shared}, {"examples", leakage.examples}});
  record.add_python(without.fields);
  record.add_python(
      {{"split", name_of(leakage.split)}, {"figures", Record(fields_of(leakage.metrics))}});
  return record.add_json({{"without", without.add(fields_of(leakage.metrics))}});
}

Record record_of(const Evaluation& result, const Model& model) {
  Record record =
      record_on(result.device, "Evaluation",
                {{"split", name_of(result.split)},
                 {"images", result.images},
                 {"groups", result.groups},
                 {"trained_on", result.trained_on},
                 {"left_out", result.left_out},
                 {"leakage", result.leakage ? record_of(*result.leakage) : FieldValue()},
                 {"needs_mc_dropout", result.needs_mc_dropout}});
  record.add({{"positive", result.metrics.classes.size() == 2
                               ? model.classes()[positive_class(model.calibration())]
                               : FieldValue()}});
  record.add(fields_of(result.sampling));
  record.add(assessment_record(result.metrics, model, result.ood_images).fields);
  Record methods;
  for (const Method& method : result.methods) {
    methods.add_json(
        {{key_of_method(method.name), Record(with_intervals(method.metrics.headline))}});
    methods.add_python({{method.name, deferred_assessment(method.metrics, model)}});
  }
  record.add({{"single_pass", deferred_assessment(result.single_pass, model)},
              {"methods", methods},
              {"comparisons", comparison_list(result)}});

  const char* samples = samples_in(model.data_spec().table);
  record.text = method_table(result, samples) + evaluation_notes(result, model, samples) +
                ood_table(result) + "\n" +
                results_of(model.objective()).details(result.metrics, output_names(model)).text;
  add_subgroups(record, result, samples);
  add_shift(record, result);
  return record.add_python({{"report", unless_empty(result.report)}, {"samples", {}}});
}

}  // namespace convlet
