#include "app/analysis/evaluate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "app/analysis/bootstrap.h"
#include "app/analysis/methods.h"
#include "app/analysis/predict.h"
#include "app/analysis/shift.h"
#include "app/analysis/subgroups.h"
#include "app/datasets/load/inputs.h"
#include "app/report/report.h"
#include "app/tasks/fitting.h"
#include "app/tasks/output.h"
#include "app/tasks/ranking.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

Outcomes outcomes_in(const MethodRun& run, const Task& task, const Answers& answers) {
  const std::span<const Prediction> all = run.assessor->predictions();
  if (!task.format.is_class_index)
    return {.predictions = {all.begin(), all.end()}, .answers = answers};
  Outcomes found;
  for (std::size_t i = 0; i < all.size(); ++i)
    found.right.push_back(all[i].class_index == answers.labels[i] ? 1 : 0);
  return found;
}

/// `assessors` is how many hold all the images at once.
std::size_t bytes_to_keep(std::size_t images, const ModelState& model, int assessors,
                          const EvaluateOptions& extras) {
  constexpr std::size_t for_metrics = 96, for_each_class = 256, for_the_report = 4 << 20;
  const std::size_t classes = model.architecture.outputs;
  const std::size_t lists = !model.task().format.is_class_index ? 56 * classes
                            : can_rank(images, classes)         ? sizeof(float) * classes
                                                                : 0;
  return images * assessors * (sizeof(Prediction) + lists + for_metrics) +
         classes * for_each_class +
         (extras.confusion_matrix ? 2 * classes * classes * sizeof(std::size_t) : 0) +
         (extras.report ? for_the_report : 0);
}

NamedImages read_ood(const ModelState& model, const PredictOptions& options,
                     const EvaluateOptions& extras) {
  if (extras.ood.empty() && extras.ood_images.empty()) return {Images(model.shape()), {}};
  DatasetOptions reading = input_options(model, options);
  reading.glyphs.reset();  // centring would make them look in-distribution
  NamedImages ood = read_inputs({extras.ood, extras.ood_images}, reading, std::nullopt);
  if (options.on_files_read) options.on_files_read(ood.files);
  return ood;
}

/// Gives each method's metrics their intervals, and compares each with those before it.
std::vector<Comparison> bootstrap_methods(std::deque<MethodRun>& methods, const Selection& images,
                                          const PredictOptions& options) {
  std::vector<const Assessor*> assessors;
  for (const MethodRun& run : methods) {
    assessors.push_back(run.assessor.get());
    if (run.uncalibrated) assessors.push_back(run.uncalibrated.get());
  }
  const Bootstrap bootstrap(assessors, images, options.seed, options.device.threads);
  std::vector<Comparison> comparisons;
  for (MethodRun& run : methods) {
    run.metrics.headline = bootstrap.metrics_of(*run.assessor);
    for (auto baseline = methods.begin(); &*baseline != &run; ++baseline)
      comparisons.push_back({run.name, baseline->name,
                             bootstrap.differences(run.to_compare(), baseline->to_compare())});
  }
  return comparisons;
}

/// Warns of inverted images, leakage, samples that the calibration was fitted to, and a useless
/// model.
void warn_of_metrics(const ModelState& model, const Dataset::Impl& data,
                     const SamplesToScore& chosen, const Evaluation& result,
                     const PredictOptions& options) {
  if (const Background found = usual_background(chosen.samples.from->images),
      usual = model.preparation.background;
      found != usual && found != Background::mixed && usual != Background::mixed)
    warn(options, polarity_warning(model, describe(data, chosen.split) + " is", options));
  if (result.leakage) warn(options, leakage_warning(data, *result.leakage));
  const std::optional<Calibration>& calibration = model.fitted.calibration;
  if (chosen.fitted_on > 0 &&
      (calibration ? std::ranges::any_of(result.methods, &Method::calibrated)
                   : model.fitted.task_state.has_value()))
    warn(options,
         fmt::format("the {} of {} fitted to {} of these {}, so the {}{} may look better "
                     "here than on new data",
                     calibration ? "calibration" : "intervals",
                     model.name + (calibration ? " was" : " were"), chosen.fitted_on,
                     data.samples_are(), model.task().calibration.tuned_metric(),
                     calibration && calibration->has_rules() ? " and the decision rules" : ""));
  warn(options, model.task().report.warning(model.targets.names, result.metrics, result.images,
                                            data.samples_are()));
}

/// Training passes `outcomes` to get each sample's result, and gets no confidence intervals.
Evaluation evaluate_samples(const Ensemble& models, const Dataset::Impl& data,
                            const SamplesToScore& chosen, const PredictOptions& options,
                            const EvaluateOptions& extras, Outcomes* outcomes = nullptr) {
  const ModelState& model = *models[0];
  // Warnings also go into the report, whose reader may never see the terminal.
  std::vector<std::string> warnings;
  PredictOptions noting = options;
  noting.on_warning = [&](const std::string& warning) {
    warnings.push_back(warning);
    warn(options, warning);
  };
  const Selection& images = chosen.samples;
  const Answers answers = answers_for(model, data, images);
  warn_of_assumptions(model, data, noting);
  const NamedImages ood = read_ood(model, options, extras);
  noting.unknown = ood.images.count() > 0 && model.fitted.feature_summary;
  noting.keep_features = false;
  noting.select = 0;
  Sampler sampler(models, noting);
  const bool has_mc_dropout = sampler.mc_samples() > 0;
  sampler.runner().leave_room(bytes_to_keep(images.size() + ood.images.count(), model,
                                            (has_mc_dropout ? 2 : 1) +
                                                (model.fitted.calibration ? 1 : 0) +
                                                (extras.shift || !extras.by.empty() ? 1 : 0),
                                            extras));

  Subgroups subgroups(extras.by, images, answers, sampler);
  MethodRuns runs(sampler, images, answers, feed_of(ood), extras.report,
                  [&](const Prediction& one) { subgroups.add(one); });
  const MethodRun &asked = runs.asked(), &single = runs.single_pass();

  Evaluation result{runs.result.device, chosen.split, images.indices.size()};
  if (outcomes == nullptr) result.comparisons = bootstrap_methods(runs.methods, images, options);
  result.methods.assign(runs.methods.begin(), runs.methods.end());
  result.metrics = asked.metrics;
  result.single_pass = single.metrics;
  if (extras.confusion_matrix)
    for (Assessment* one : {&result.metrics, &result.single_pass}) fill_confusion_matrix(*one);
  result.sampling = runs.result.sampling;
  result.samples = std::move(runs.result.samples);
  result.ood_images = asked.unfamiliar.size();
  result.needs_mc_dropout =
      model.has_dropout_before_max_pool() || asked.to_compare().clearly_beats(single.to_compare());
  result.has_splits = has_splits(data) || options.split || chosen.split != Split::train;
  result.trained_on = chosen.trained_on;
  result.left_out = chosen.left_out;
  result.groups = ClusterSizes(images).count;
  result.by_column = extras.by;
  result.by = subgroups.finish(options);
  if (outcomes != nullptr) *outcomes = outcomes_in(asked, model.task(), answers);
  if (chosen.unseen.size() < images.size())
    result.leakage = leakage_in(data, source_of(images, chosen.split, data), images, chosen.unseen,
                                outcomes_in(asked, model.task(), answers));
  if (extras.shift)
    result.shift =
        evaluate_under_shift(sampler, images, answers, *asked.assessor, asked.metrics.headline);
  warn_of_metrics(model, data, chosen, result, noting);

  if (extras.report)
    result.report = write_report({.model = model,
                                  .evaluation = result,
                                  .data = data,
                                  .images = images,
                                  .answers = answers,
                                  .calibration = sampler.calibration_for(sampler.mc_samples()),
                                  .fitted_on = chosen.fitted_on,
                                  .assessor = *asked.assessor,
                                  .predictions = asked.assessor->predictions(),
                                  .single_pass = has_mc_dropout ? single.assessor->predictions()
                                                                : std::span<const Prediction>(),
                                  .ood_name = result.ood_images > 0 && extras.ood.empty()
                                                  ? "images in memory"
                                                  : fmt::format("{}", fmt::join(extras.ood, ", ")),
                                  .unfamiliar = asked.unfamiliar,
                                  .warnings = warnings},
                                 sampler);
  return result;
}

}  // namespace

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras) {
  if (extras.shift) models[0]->refuse_if_per_pixel(option("shift", true).text());
  if (const ImageShape shape = models[0]->shape(); extras.shift && shape.height * shape.width == 1)
    fail(ErrorKind::option, "{} corrupts images, and {} takes rows of a table; leave it out",
         option("shift", true), models[0]->name);
  return evaluate_samples(models, data, samples_to_score(models, data, options.split), options,
                          extras);
}

Outcomes outcomes_of(const ModelState& model, const Dataset::Impl& data, Split split,
                     const Selection& samples, const PredictOptions& options) {
  Outcomes outcomes;
  const Evaluation evaluation = evaluate_samples({&model}, data, {split, samples, samples}, options,
                                                 {.confusion_matrix = false}, &outcomes);
  outcomes.metrics = {evaluation.metrics.accuracy, evaluation.metrics.nll, evaluation.metrics.r2};
  outcomes.evaluation = evaluation;
  return outcomes;
}

}  // namespace convlet
