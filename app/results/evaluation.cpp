#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "app/samples/labels.h"
#include "app/tasks/results.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

Fields main_metrics(const Assessment& found) {
  Fields fields = fields_of(found.headline);
  if (const auto& sets = found.sets) {
    fields.emplace_back(Metric{"coverage", "coverage", sets->coverage, true});
    fields.emplace_back("mean_set_size", sets->mean_size, "set size",
                        fmt::format("{:.2f}", sets->mean_size));
  }
  return fields;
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
                     {"per_class", Record()},
                     {"per_target", Record()},
                     {"confusion_cells", CountMatrix{0, 3, {}}},
                     {"figures", Record(fields_of(found.headline))}});
  const TaskResults& task = results_of(model.objective());
  record.add_python({{task.score.key, found.*task.score_field}});
  record.add(main_metrics(found));
  record.add({{"loss", found.nll}, {"target_coverage", found.target_coverage}});
  add_ood_metrics(record, found, ood_images);
  return record.add(task.details(found, output_names(model)).fields);
}

/// With many classes an assessment's record is large, so only one at a time should exist.
FieldValue deferred_assessment(const Assessment& found, const Model& model) {
  return FieldValue([&found, &model] { return assessment_record(found, model); });
}

std::string method_table(const Evaluation& result, const char* samples) {
  const std::string title =
      fmt::format("{} {}{}", with_commas(result.images),
                  result.has_splits ? name_of(result.split) + std::string(" ") : "", samples);
  const int passes = result.sampling.mc_samples;
  std::vector<Record> rows;
  for (const auto& [name, metrics] : result.methods) {
    const bool has_passes = name.ends_with("MC dropout") && passes > 0;
    rows.push_back(
        Record({{"", {}, title, has_passes ? fmt::format("{}, T = {}", name, passes) : name}})
            .add(main_metrics(metrics)));
  }
  return table_of(rows);
}

/// Which samples were scored, and what coverage was asked for.
std::string evaluation_notes(const Evaluation& result, const char* samples) {
  std::string notes;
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
  const char* things =
      result.metrics.sets || result.single_pass.sets ? "prediction sets" : "intervals";
  const std::optional<double> asked = result.metrics.target_coverage,
                              single = result.single_pass.target_coverage;
  if (asked) notes += fmt::format("The {} are for {:g}% coverage.\n", things, 100 * *asked);
  if (single && single != asked)
    notes +=
        fmt::format("With dropout off, the {} are for {:g}% coverage.\n", things, 100 * *single);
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
                 {"trained_on", result.trained_on},
                 {"left_out", result.left_out},
                 {"leakage", result.leakage ? record_of(*result.leakage) : FieldValue()},
                 {"needs_mc_dropout", result.needs_mc_dropout}});
  record.add(fields_of(result.sampling));
  record.add(assessment_record(result.metrics, model, result.ood_images).fields);
  Record methods;
  for (const auto& [name, metrics] : result.methods) {
    std::string key = lower_case(name);
    std::ranges::replace(key, ' ', '_');
    methods.add_json({{key, Record(main_metrics(metrics))}});
    methods.add_python({{name, deferred_assessment(metrics, model)}});
  }
  record.add(
      {{"single_pass", deferred_assessment(result.single_pass, model)}, {"methods", methods}});

  const char* samples = samples_in(model.data_spec().table);
  record.text = method_table(result, samples) + evaluation_notes(result, samples) +
                ood_table(result) + "\n" +
                results_of(model.objective()).details(result.metrics, output_names(model)).text;
  return record.add_python({{"report", unless_empty(result.report)}, {"samples", {}}});
}

Record record_of(const Calibration& calibration) {
  return {"Calibration",
          {{"temperature", calibration.temperature},
           {"coverage", calibration.coverage},
           {"threshold", calibration.threshold},
           {"mc_samples", calibration.mc_samples},
           {"thresholds", calibration.thresholds},
           {"widths", calibration.widths}}};
}

Record record_of(const CalibrateResult& result, const Model& model) {
  const std::string samples = samples_in(model.data_spec().table);
  const char* source = result.out_of_fold             ? "out-of-fold"
                       : result.split == Split::train ? "unseen"
                                                      : name_of(result.split);
  const Record fitted = results_of(model.objective())
                            .calibration(result, output_names(model), source + (" " + samples));
  Record record = record_on(result.device, "CalibrationResult",
                            {{"split", name_of(result.split)},
                             {"images", result.temperature_images + result.threshold_images},
                             {"left_out", result.left_out},
                             {"out_of_fold", result.out_of_fold},
                             {"threshold_images", result.threshold_images},
                             {"mc_samples", result.calibration.mc_samples},
                             {"coverage", result.calibration.coverage}});
  record.add(fitted.fields).add_python(record_of(result.calibration).fields);
  record.add_python({{"temperature_images", result.temperature_images}});
  for (const auto& [key, found] : {std::pair{"before", &result.before}, {"after", &result.after}}) {
    record.add_json({{key, Record(main_metrics(*found))}});
    record.add_python({{key, deferred_assessment(*found, model)}});
  }

  record.text = fitted.text;
  if (result.left_out > 0)
    record.text += fmt::format(
        "{} {} are left out, since the model was trained on them or on their duplicates or "
        "groups\n",
        with_commas(result.left_out), samples);
  if (const int passes = result.calibration.mc_samples; passes > 0)
    record.text += fmt::format(
        "the calibration is for {} passes, which are now the model's default\n", passes);
  return record;
}

}  // namespace convlet
