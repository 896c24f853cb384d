#include "python/bindings/results.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

namespace convlet::python {
namespace {

/// By Measure.
constexpr std::array measure_words{"confidence",         "entropy",         "std",
                                   "mutual_information", "variation_ratio", "distance",
                                   "epistemic_std"};

using Fields = std::initializer_list<std::pair<const char*, nb::object>>;

const std::vector<std::string>& names_of(const Model& model) {
  return model.classes().empty() ? model.target_names() : model.classes();
}

nb::object record(const char* type, Fields fields, const nb::dict& more = {}) {
  for (const auto& [name, value] : fields) more[name] = value;
  return nb::module_::import_("convlet.results").attr(type)(**more);
}

nb::object list_of(const auto& items, const auto& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::object word_of(Split split) { return nb::str(split_words.at(static_cast<std::size_t>(split))); }
nb::object text_or_none(const std::string& text) {
  if (text.empty()) return nb::none();
  return to_str(text);
}

nb::object score_of(const std::optional<Score>& score) {
  if (!score) return nb::none();
  return record("Score", {{"accuracy", nb::cast(score->value)}, {"loss", nb::cast(score->loss)}});
}

double main_score(const Metrics& metrics) {
  return std::isnan(metrics.r2) ? metrics.accuracy : metrics.r2;
}

nb::object score_of(const std::optional<Metrics>& metrics) {
  if (!metrics) return nb::none();
  return record("Score",
                {{"accuracy", nb::cast(main_score(*metrics))}, {"loss", nb::cast(metrics->nll)}});
}

// A field that has the same name in both languages.
#define CONVLET_FIELD(owner, name) \
  { #name, nb::cast((owner).name) }
#define CONVLET_TEXT(owner, name) \
  { #name, to_str((owner).name) }

nb::dict fields_of(const Sampling& sampling) {
  const nb::dict fields;
  fields["mc_samples"] = sampling.mc_samples;
  fields["passes"] = sampling.passes;
  fields["calibrated"] = sampling.calibrated;
  fields["mc_standard_error"] = sampling.standard_error;
  return fields;
}

nb::object assessment_of(const char* type, const Assessment& found, const Model& model,
                         const nb::dict& more = {}) {
  const nb::dict per_class, per_target, figures;
  auto name = names_of(model).begin();
  const auto add_class = [&](const ClassMetrics& row, std::optional<double> average_precision) {
    per_class[to_str(*name++)] =
        record("ClassMetrics", {CONVLET_FIELD(row, images),
                                CONVLET_FIELD(row, precision),
                                CONVLET_FIELD(row, recall),
                                CONVLET_FIELD(row, f1),
                                {"average_precision", nb::cast(average_precision)}});
  };
  for (const ClassMetrics& row : found.classes) add_class(row, {});
  if (found.multi_label)
    for (const LabelMetrics& row : found.multi_label->labels) add_class(row, row.average_precision);
  if (found.regression)
    for (const TargetMetrics& row : found.regression->targets)
      per_target[to_str(*name++)] =
          record("TargetMetrics",
                 {CONVLET_FIELD(row, rmse), CONVLET_FIELD(row, mae), CONVLET_FIELD(row, r2),
                  CONVLET_FIELD(row, coverage), CONVLET_FIELD(row, mean_width)});
  for (const Metric& one : found.headline) figures[to_str(one.key)] = one.value;
  const nb::dict ood;
  for (const auto& [measure, apart] : found.ood)
    ood[measure_words.at(static_cast<std::size_t>(measure))] =
        record("Separation", {CONVLET_FIELD(apart, auroc), CONVLET_FIELD(apart, fpr95)});
  std::vector<std::int64_t> cells;
  for (const ConfusionCell& cell : found.confusion_cells)
    cells.insert(cells.end(), {cell.label, cell.predicted, static_cast<std::int64_t>(cell.images)});
  return record(
      type,
      {{"accuracy", nb::cast(main_score(found))},
       CONVLET_FIELD(found, nll),
       CONVLET_FIELD(found, brier),
       CONVLET_FIELD(found, ece),
       CONVLET_FIELD(found, aurc),
       {"coverage", found.sets ? nb::cast(found.sets->coverage) : figures.attr("get")("coverage")},
       {"figures", figures},
       CONVLET_FIELD(found, target_coverage),
       {"per_target", per_target},
       {"mean_set_size", found.sets ? nb::cast(found.sets->mean_size) : nb::none()},
       {"per_class", per_class},
       {"ood", ood},
       {"confusion_cells", to_array(std::move(cells), {found.confusion_cells.size(), 3})}},
      more);
}

nb::object leakage_of(const Leakage& leakage) {
  const nb::dict figures;
  for (const Metric& one : leakage.metrics) figures[to_str(one.key)] = one.value;
  nb::object interval = nb::none();
  if (leakage.interval)
    interval = nb::make_tuple(leakage.interval->first, leakage.interval->second);
  return record("Leakage", {{"split", word_of(leakage.split)},
                            CONVLET_FIELD(leakage, shared),
                            {"examples", to_list(leakage.examples)},
                            CONVLET_FIELD(leakage, images),
                            {"figures", figures},
                            {"interval", interval}});
}

nb::object summary_of(const std::optional<TrainSummary>& summary, const Dataset& data) {
  if (!summary) return nb::none();
  return record("Summary", {{"split", word_of(summary->split)},
                            CONVLET_FIELD(*summary, images),
                            CONVLET_FIELD(*summary, accuracy),
                            {"interval", nb::make_tuple(summary->low, summary->high)},
                            {"weakest_class", to_str(data.classes().at(summary->weakest_class))},
                            {"weakest_recall",
                             nb::cast(1.0 * summary->weakest_right / summary->weakest_images)},
                            CONVLET_FIELD(*summary, overfits),
                            CONVLET_FIELD(*summary, groups),
                            CONVLET_FIELD(*summary, out_of_fold)});
}

nb::object folds_of(const std::optional<FoldMetrics>& folds) {
  if (!folds) return nb::none();
  const nb::dict all;
  for (const auto& [figure, spread] : folds->metrics)
    all[to_str(figure.key)] = record("Spread", {CONVLET_FIELD(spread, mean),
                                                {"std", nb::cast(spread.standard_deviation)},
                                                CONVLET_FIELD(spread, values)});
  return all;
}

nb::object step_of(const ExplainedStep& step, std::optional<double> seconds) {
  return record("Step", {CONVLET_TEXT(step, layer),
                         CONVLET_TEXT(step, phase),
                         CONVLET_TEXT(step, op),
                         CONVLET_TEXT(step, kernel),
                         CONVLET_FIELD(step, shape),
                         CONVLET_FIELD(step, bytes),
                         CONVLET_FIELD(step, workspace_bytes),
                         CONVLET_FIELD(step, flops),
                         CONVLET_FIELD(step, repeated),
                         {"seconds", nb::cast(seconds)},
                         CONVLET_FIELD(step, chain),
                         CONVLET_FIELD(step, strips)});
}

}  // namespace

void PredictionColumns::add(Prediction&& row) {
  const auto append = [](auto& columns, std::initializer_list<double> values) {
    for (std::size_t i = 0; const double value : values)
      columns.at(i++).push_back(static_cast<float>(value));
  };
  for (const int member : row.labels.empty() ? row.prediction_set : row.labels)
    set_members_.push_back(probabilities_.size() + member);
  if (!row.input.empty()) inputs_.push_back(std::move(row.input));
  if (row.label) true_labels_.push_back(std::move(*row.label));
  if (row.group) groups_.push_back(std::move(*row.group));
  class_index_.push_back(row.class_index);
  probabilities_.insert(probabilities_.end(), row.probabilities.begin(), row.probabilities.end());
  features_.insert(features_.end(), row.features.begin(), row.features.end());
  append(measures_, {row.confidence, row.entropy, row.standard_deviation, row.mutual_information,
                     row.variation_ratio, row.distance});
  for (const auto& [deviation, entropy, information] : row.label_doubts)
    append(label_doubts_, {deviation, entropy, information});
  for (const auto& [mean, deviation, epistemic, aleatoric, lower, upper] : row.estimates)
    append(estimates_, {mean, deviation, epistemic, aleatoric, lower, upper});
  unknown_.push_back(row.unknown ? 1 : 0);
}

nb::object PredictionColumns::finish(PredictResult result, const Model& model,
                                     bool with_distance) && {
  const std::vector<std::string>& classes = model.classes();
  const std::size_t count = class_index_.size();
  const auto as_truth = [](const nb::object& bytes) { return bytes.attr("view")("bool"); };
  const nb::dict fields = fields_of(result.sampling);
  for (std::size_t i = 0; i < measures_.size(); ++i)
    fields[measure_words.at(i)] = to_array(std::move(measures_.at(i)));
  if (with_distance)
    fields["unknown"] = as_truth(to_array(std::move(unknown_)));
  else
    fields["distance"] = nb::none();
  const bool has_labels = model.objective() == ObjectiveKind::multi_label;
  const std::size_t targets = model.target_names().size();
  for (std::size_t i = 0;
       const char* key : {"std_per_label", "entropy_per_label", "mutual_information_per_label"})
    if (has_labels) fields[key] = to_array(std::move(label_doubts_.at(i++)), {count, targets});
  for (std::size_t i = 0;
       const char* key : {"mean", "std", "epistemic_std", "aleatoric_std", "lower", "upper"})
    if (classes.empty())
      fields[key] = to_array(std::move(estimates_.at(i++)),
                             targets == 1 ? std::vector{count} : std::vector{count, targets});
  fields["objective"] = to_str(to_string(model.objective()));
  fields["target_names"] = to_list(model.target_names());
  if (!result.selected.empty())
    fields["selected"] =
        to_array(std::vector<std::int64_t>(result.selected.begin(), result.selected.end()));
  if (has_labels || (result.sampling.calibrated && targets == 0)) {
    std::vector<std::uint8_t> in_set(probabilities_.size());
    for (const std::size_t place : set_members_) in_set[place] = 1;
    fields[has_labels ? "applies" : "in_set"] =
        as_truth(to_array(std::move(in_set), {count, classes.size()}));
  }
  if (const std::size_t size = features_.size(); size > 0)
    fields["features"] = to_array(std::move(features_), {count, size / count});
  if (!inputs_.empty()) fields["inputs"] = to_list(inputs_);
  if (true_labels_.size() == count) fields["true_labels"] = to_list(true_labels_);
  if (groups_.size() == count) fields["groups"] = to_list(groups_);
  return record("Predictions",
                {{"device", to_python(result.device)},
                 {"classes", to_list(classes)},
                 {"probabilities", to_array(std::move(probabilities_), {count, classes.size()})},
                 {"class_index", to_array(std::move(class_index_))},
                 {"samples", to_array(std::move(result.samples))},
                 {"report", text_or_none(result.report)}},
                fields);
}

nb::object to_python(const DeviceInfo& device) {
  return record("Device", {CONVLET_TEXT(device, name), CONVLET_TEXT(device, detail),
                           CONVLET_TEXT(device, reason), CONVLET_TEXT(device, rung),
                           CONVLET_TEXT(device, memory)});
}

nb::object to_python(const EpochResult& epoch) {
  return record("Epoch", {CONVLET_FIELD(epoch, epoch),
                          CONVLET_FIELD(epoch, loss),
                          {"accuracy", nb::cast(epoch.score)},
                          {"validation", score_of(epoch.validation)},
                          CONVLET_FIELD(epoch, seconds),
                          CONVLET_FIELD(epoch, images_per_second)});
}

nb::object to_python(const TrainStart& start, const Dataset& data, const Model& model) {
  return record("Start",
                {{"device", to_python(start.device)},
                 {"shape", to_tuple(data.shape())},
                 {"classes", nb::cast(data.classes().size())},
                 {"objective", to_str(to_string(model.objective()))},
                 {"is_table", nb::cast(!data.table().inputs.empty())},
                 CONVLET_FIELD(start, member),
                 CONVLET_FIELD(start.plan, members),
                 CONVLET_FIELD(start, training_images),
                 CONVLET_FIELD(start, validation_images),
                 {"parameters", nb::cast(model.parameter_count())},
                 {"frozen_parameters", nb::cast(model.frozen_parameter_count())},
                 CONVLET_FIELD(start.plan, epochs),
                 CONVLET_FIELD(start.plan, learning_rate),
                 CONVLET_FIELD(start.plan, batch_size),
                 {"images_done",
                  nb::cast(start.epochs_done.size() * start.training_images + start.images_done)}});
}

nb::object to_python(const TrainResult& result, const Dataset& data, const Model& model) {
  return record(
      "History",
      {{"device", to_python(result.device)},
       {"epochs", list_of(result.epochs, [](const auto& one) { return to_python(one); })},
       CONVLET_FIELD(result, kept_epoch),
       CONVLET_FIELD(result, interrupted),
       {"starting_point", score_of(result.starting_point)},
       {"test", score_of(result.test)},
       {"mc_dropout", result.mc_dropout
                          ? score_of(std::optional<Metrics>(result.mc_dropout->metrics))
                          : nb::none()},
       {"summary", summary_of(result.summary, data)},
       {"folds", folds_of(result.folds)},
       {"evaluation", result.evaluation ? to_python(*result.evaluation, model) : nb::none()},
       {"leakage", list_of(result.leakage, leakage_of)},
       {"curves", to_str(model.training_curves())}});
}

nb::object to_python(Evaluation result, const Model& model) {
  const nb::dict fields = fields_of(result.sampling);
  fields["device"] = to_python(result.device);
  fields["split"] = word_of(result.split);
  fields["images"] = result.images;
  fields["trained_on"] = result.trained_on;
  fields["left_out"] = result.left_out;
  if (result.leakage) fields["leakage"] = leakage_of(*result.leakage);
  fields["needs_mc_dropout"] = result.needs_mc_dropout;
  fields["single_pass"] = assessment_of("Assessment", result.single_pass, model);
  const nb::dict methods;
  for (const auto& [name, metrics] : result.methods)
    methods[to_str(name)] = assessment_of("Assessment", metrics, model);
  fields["methods"] = methods;
  fields["samples"] = to_array(std::move(result.samples));
  fields["report"] = text_or_none(result.report);
  return assessment_of("Evaluation", result.metrics, model, fields);
}

nb::object to_python(const Calibration& calibration) {
  return record("Calibration",
                {CONVLET_FIELD(calibration, temperature), CONVLET_FIELD(calibration, coverage),
                 CONVLET_FIELD(calibration, threshold), CONVLET_FIELD(calibration, mc_samples),
                 CONVLET_FIELD(calibration, thresholds), CONVLET_FIELD(calibration, widths)});
}

nb::object to_python(const CalibrateResult& result, const Model& model) {
  return record(
      "CalibrationResult",
      {{"device", to_python(result.device)},
       {"split", word_of(result.split)},
       CONVLET_FIELD(result, temperature_images),
       CONVLET_FIELD(result, threshold_images),
       CONVLET_FIELD(result, out_of_fold),
       CONVLET_FIELD(result, left_out),
       {"before", assessment_of("Assessment", result.before, model)},
       {"after", assessment_of("Assessment", result.after, model)}},
      nb::cast<nb::dict>(
          nb::module_::import_("dataclasses").attr("asdict")(to_python(result.calibration))));
}

nb::object to_python(Heatmaps result, const Model& model) {
  PredictionColumns columns;
  for (Prediction& row : result.predictions) columns.add(std::move(row));
  return record(
      "Heatmaps",
      {CONVLET_TEXT(result, layer),
       {"predictions", std::move(columns).finish({result.device, {}}, model, false)},
       {"labels", list_of(result.classes, [&](int c) { return to_str(names_of(model)[c]); })},
       {"maps", to_array(std::move(result.maps))},
       {"disagreement", to_array(std::move(result.disagreement))},
       {"png", to_bytes(result.png)}});
}

nb::object to_python(const Audit& audit) {
  const auto image = [&](const char* type, const AuditedImage& one, const nb::dict& more) {
    return record(type,
                  {CONVLET_TEXT(one, input),
                   {"split", word_of(one.split)},
                   CONVLET_FIELD(one, index),
                   {"label", to_str(one.answer)}},
                  more);
  };
  const auto suspect = [&](const Suspect& one) {
    const nb::dict more;
    more["likely"] = to_str(one.likely_answer);
    more["score"] = one.score;
    return image("Suspect", one, more);
  };
  const auto group = [&](const std::vector<AuditedImage>& copies) {
    return list_of(copies, [&](const AuditedImage& one) { return image("AuditedImage", one, {}); });
  };
  return record("Audit", {{"device", to_python(audit.device)},
                          CONVLET_FIELD(audit, images),
                          CONVLET_FIELD(audit, doubted),
                          {"suspects", list_of(audit.suspects, suspect)},
                          {"duplicates", list_of(audit.duplicates, group)},
                          {"report", text_or_none(audit.report)}});
}

nb::object to_python(const Explanation& plan) {
  const nb::dict memory;
  for (const MemoryUse& use : plan.memory) memory[to_str(use.name)] = use.bytes;
  return record("Explanation",
                {{"device", to_python(plan.device)},
                 {"steps", list_of(plan.steps, [](const auto& step) { return step_of(step, {}); })},
                 {"memory", memory},
                 CONVLET_FIELD(plan, peak_bytes),
                 {"micro_batch_size", nb::cast(plan.piece_size)},
                 CONVLET_TEXT(plan, svg)});
}

nb::object to_python(const Benchmark& result) {
  const nb::dict tasks;
  for (const TimedTask& task : result.tasks)
    tasks[std::array{"train", "predict", "mc_dropout"}.at(static_cast<std::size_t>(task.task))] =
        record("TimedTask", {CONVLET_FIELD(task, images_per_second),
                             {"steps", list_of(task.steps, [](const auto& step) {
                                return step_of(step, step.seconds);
                              })}});
  return record(
      "Benchmark",
      {{"device", to_python(result.device)}, CONVLET_FIELD(result, peak_flops), {"tasks", tasks}});
}

nb::object to_python(const GradientCheck& check) {
  return record("GradientCheck", {CONVLET_TEXT(check, tensor), CONVLET_FIELD(check, derived),
                                  CONVLET_FIELD(check, measured), CONVLET_FIELD(check, ok)});
}

nb::object to_python(const Diagnosis& diagnosis) {
  const auto check = [](const Check& one) {
    return record("Check", {CONVLET_TEXT(one, name), CONVLET_FIELD(one, ok),
                            CONVLET_TEXT(one, detail), CONVLET_TEXT(one, fix)});
  };
  return record("Diagnosis", {{"device", to_python(diagnosis.device)},
                              {"checks", list_of(diagnosis.checks, check)},
                              CONVLET_FIELD(diagnosis, self_test_failed),
                              CONVLET_TEXT(diagnosis, report)});
}

}  // namespace convlet::python
