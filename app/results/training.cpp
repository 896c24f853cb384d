#include <fmt/ranges.h>

#include <algorithm>

#include "app/record/output_formats.h"
#include "app/results/results.h"
#include "app/samples/labels.h"
#include "app/tasks/results.h"

namespace convlet {
namespace {

FieldValue score_record(const std::optional<Score>& score, const TaskResults& task) {
  if (!score) return {};
  return Record("Score", {{task.score.key, score->value}, {"loss", score->loss}})
      .add_json({{"nll", score->loss}});
}

Record held_out_record(const Evaluation& found, const TaskResults& task) {
  return Record("Score", fields_of(found.metrics.headline))
      .add({{"loss", found.metrics.nll}})
      .add_python({{task.score.key, found.metrics.*task.score_field}});
}

Record summary_record(const TrainSummary& summary, const Dataset& data, const std::string& next) {
  Record record("Summary",
                {{"split", name_of(summary.split)},
                 {"images", summary.images},
                 {"groups", summary.groups},
                 {"out_of_fold", summary.out_of_fold},
                 {"accuracy", summary.accuracy},
                 {"interval", std::pair(summary.low, summary.high)},
                 {"weakest_class", data.classes().at(summary.weakest_class)},
                 {"weakest_recall", 1.0 * summary.weakest_right / summary.weakest_images},
                 {"overfits", summary.overfits}});
  record.text = summary_line(summary, data) + (summary.overfits ? "; it overfits" : "");
  return record.add_json({{"next", next}});
}

Record folds_record(const FoldMetrics& folds) {
  const std::size_t count = folds.metrics[0].second.values.size();
  Record record;
  record.add_json({{"count", count}});
  std::vector<std::string> parts;
  for (const auto& [metric, spread] : folds.metrics) {
    record.add({{metric.key, Record("Spread", {{"mean", spread.mean},
                                               {"std", spread.standard_deviation},
                                               {"values", spread.values}})}});
    parts.push_back(fmt::format("{} {} ± {}", metric.title, metric.text(),
                                format_metric(spread.standard_deviation, metric.is_share)));
  }
  record.text = fmt::format("{} folds: {}\n", count, fmt::join(parts, ", "));
  return record;
}

/// Adds the metrics on the test samples, or else on the validation samples.
void add_held_out(Record& record, const TrainResult& result, const Dataset& data,
                  const Model& model) {
  const TaskResults& task = results_of(model.objective());
  std::optional<Score> test;
  if (result.test) test = {(*result.test).*task.score_field, result.test->nll};
  record.add_python({{"test", score_record(test, task)}, {"evaluation", {}}, {"mc_dropout", {}}});
  if (const auto& found = result.evaluation) {
    record.add_json({{name_of(found->split), held_out_record(*found, task)}});
    record.add_python({{"evaluation", record_of(*found, model)}});
    const std::vector<Metric>& metrics = found->metrics.headline;
    record.text += fmt::format(
        "{} {}, on {} {}{}\n", name_of(found->split), format_metrics(metrics),
        with_commas(found->images), samples_in(data.table()),
        std::ranges::count(metrics, "coverage", &Metric::key) > 0 ? "; the intervals are for 90%"
                                                                  : "");
  } else if (test) {
    record.add_json({{"test", score_record(test, task)}});
    record.text += fmt::format("test {} {}, loss {:.4f}\n", task.score.title,
                               format_metric(test->value, task.score.is_share), test->loss);
  }
  if (const auto& sampled = result.mc_dropout) {
    record.add({{"mc_dropout", held_out_record(*sampled, task)
                                   .add({{"split", name_of(sampled->split)},
                                         {"mc_samples", sampled->sampling.mc_samples}})}});
    record.text +=
        fmt::format("{} {} with MC dropout (T = {}), which this model needs and gets by default\n",
                    name_of(sampled->split), format_metrics(sampled->metrics.headline),
                    sampled->sampling.mc_samples);
  }
}

}  // namespace

std::string summary_line(const TrainSummary& summary, const Dataset& data) {
  return fmt::format(
      "{:.1f}% of {} {} {}{} are right (95% interval: {:.1f} to {:.1f}%)", 100 * summary.accuracy,
      with_commas(summary.images), summary.out_of_fold ? "out-of-fold" : name_of(summary.split),
      samples_in(data.table()),
      summary.groups < summary.images ? " in " + with_commas(summary.groups) + " groups" : "",
      100 * summary.low, 100 * summary.high);
}

Record record_of(const EpochResult& epoch, const Model& model) {
  const TaskResults& task = results_of(model.objective());
  return {"Epoch",
          {{"epoch", epoch.epoch},
           {"loss", epoch.loss},
           {task.score.key, epoch.score},
           {"seconds", epoch.seconds},
           {"loading_seconds", epoch.loading_seconds},
           {"images_per_second", epoch.images_per_second},
           {"validation", score_record(epoch.validation, task)}}};
}

Record record_of(const TrainResult& result, const Dataset& data, const Model& model,
                 const std::string& next_command) {
  Record record = record_on(result.device, "History");
  record.add_json({{"model", model.text()},
                   {"objective", to_string(model.objective())},
                   {"classes", model.classes()},
                   {"targets", model.target_names().empty() ? FieldValue() : model.target_names()},
                   {"members", model.members()},
                   {"parameters", model.parameter_count()},
                   {"frozen_parameters", model.frozen_parameter_count()}});
  const Record folds = result.folds ? folds_record(*result.folds) : Record();
  if (result.folds) record.text = (model.members() > 1 ? "one member, " : "") + folds.text;
  record.add(
      {{"interrupted", result.interrupted},
       {"kept_epoch", result.kept_epoch},
       {"epochs", list_of(result.epochs, [&](const auto& one) { return record_of(one, model); })},
       {"starting_point", score_record(result.starting_point, results_of(model.objective()))},
       {"summary",
        result.summary ? summary_record(*result.summary, data, next_command) : FieldValue()},
       {"folds", result.folds ? folds : FieldValue()}});
  add_held_out(record, result, data, model);

  Record by_split;
  for (const Leakage& one : result.leakage) by_split.add({{name_of(one.split), record_of(one)}});
  if (!result.leakage.empty()) record.add_json({{"leakage", by_split}});
  return record.add_python({{"leakage", list_of(by_split.fields, std::mem_fn(&Field::value))}});
}

std::string training_log_csv(const std::vector<EpochResult>& epochs, const Model& model) {
  std::string csv =
      fmt::format("epoch,loss,{0},validation_loss,validation_{0},seconds,images_per_second\n",
                  results_of(model.objective()).score.key);
  for (const EpochResult& epoch : epochs) {
    const std::optional<Score>& validation = epoch.validation;
    csv += fmt::format("{},{},{},{},{:.3f},{:.1f}\n", epoch.epoch, epoch.loss, epoch.score,
                       validation ? fmt::format("{},{}", validation->loss, validation->value) : ",",
                       epoch.seconds, epoch.images_per_second);
  }
  return csv;
}

}  // namespace convlet
