#include "app/analysis/evaluate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/datasets/load/inputs.h"
#include "app/report/report.h"
#include "app/tasks/fitting.h"
#include "app/tasks/inference.h"
#include "app/tasks/output.h"

namespace convlet {
namespace {

/// The predictions of one method, for the labelled images and the out-of-distribution ones.
struct Round {
  Round(Sampler& sampler, const Selection& images, const Answers& answers, const Images& ood,
        bool single_pass)
      : sampler(sampler), assessor(task.make_assessor(answers)) {
    const int mc_samples = single_pass ? 0 : sampler.mc_samples();
    const PredictionSink assess = [&](Prediction&& one) { assessor->add(std::move(one)); };
    const Feed feed = images.feed();
    result = single_pass ? sampler.run(feed, 0, false, assess, answers.values)
                         : sampler.predict(feed, assess, answers.values);
    unfamiliar.reserve(ood.count());
    sampler.run(Feed::of(ood), mc_samples, false,
                [&](Prediction&& one) { unfamiliar.push_back(without_lists(std::move(one))); });
  }

  Assessment assessment(const EvaluateOptions& extras) const {
    Assessment found = assessor->finish(extras.confusion_matrix, result.sampling.calibrated);
    const std::optional<Calibration>& calibration = sampler.model().fitted.calibration;
    found.target_coverage = task.calibration.target_coverage(
        result.sampling.calibrated && calibration ? &*calibration : nullptr);
    if (unfamiliar.empty()) return found;
    std::vector<Measure> measures = task.inference.measures(result.sampling.passes);
    if (sampler.options().unknown) measures.push_back(Measure::distance);
    for (const Measure measure : measures)
      found.ood[measure] = separation(assessor->predictions(), unfamiliar, measure);
    return found;
  }

  Outcomes outcomes(const Answers& answers) const {
    const std::span<const Prediction> all = assessor->predictions();
    if (!task.format.is_class_index)
      return {.predictions = {all.begin(), all.end()}, .answers = answers};
    Outcomes found;
    for (std::size_t i = 0; i < all.size(); ++i)
      found.right.push_back(all[i].class_index == answers.labels[i] ? 1 : 0);
    return found;
  }

  const Sampler& sampler;
  const Task& task = sampler.model().task();
  std::unique_ptr<Assessor> assessor;
  PredictResult result;
  std::vector<Prediction> unfamiliar;
};

/// What an ensemble's first member achieves alone. A report always has MC dropout, if it can.
std::vector<Method> methods_of_first(Sampler& whole, const Selection& images,
                                     const Answers& answers, bool for_report) {
  whole.runner().lend_device();
  PredictOptions options = whole.options();
  options.unknown = false;
  if (options.mc_samples == 0 && for_report && whole.has_dropout())
    options.mc_samples = usual_mc_samples;
  Sampler first = Sampler::of_first(whole.model(), options);
  const auto assessed = [&](bool single_pass) {
    return Round(first, images, answers, Images(whole.model().shape()), single_pass)
        .assessment({.confusion_matrix = false});
  };
  std::vector<Method> methods{{"single pass", assessed(true)}};
  if (options.mc_samples > 0) methods.push_back({"MC dropout", assessed(false)});
  return methods;
}

std::size_t bytes_to_keep(std::size_t images, const ModelState& model, int rounds,
                          const EvaluateOptions& extras) {
  constexpr std::size_t for_sorting = 32, for_each_class = 256, for_the_report = 4 << 20;
  const std::size_t classes = model.architecture.outputs;
  const std::size_t lists = model.task().format.is_class_index ? 0 : 32 * classes;
  return images * (rounds * (sizeof(Prediction) + lists) + for_sorting) + classes * for_each_class +
         (extras.confusion_matrix ? 2 * classes * classes * sizeof(std::size_t) : 0) +
         (extras.report ? for_the_report : 0);
}

/// Warns of leakage, of samples that the calibration was fitted to, and of a useless model.
void warn_of_metrics(const ModelState& model, const Dataset::Impl& data,
                     const SamplesToScore& chosen, const Evaluation& result,
                     const PredictOptions& options) {
  if (result.leakage) warn(options, leakage_warning(data, *result.leakage));
  const bool is_calibrated = model.fitted.calibration.has_value();
  if (chosen.fitted_on > 0 &&
      (is_calibrated ? result.sampling.calibrated : model.fitted.task_state.has_value()))
    warn(options, fmt::format("the {} of {} fitted to {} of these {}, so the {} may look better "
                              "here than on new data",
                              is_calibrated ? "calibration" : "intervals",
                              model.name + (is_calibrated ? " was" : " were"), chosen.fitted_on,
                              data.samples_are(), model.task().calibration.tuned_metric()));
  warn(options, model.task().report.warning(model.targets.names, result.metrics, result.images,
                                            data.samples_are()));
}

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
  const bool has_ood = !extras.ood.empty() || !extras.ood_images.empty();
  noting.unknown = has_ood && model.fitted.feature_summary;
  noting.keep_features = false;
  noting.select = 0;
  const Split split = chosen.split;
  const Selection& images = chosen.samples;
  const Answers answers = answers_for(model, data, images);
  warn_of_assumptions(model, data, noting);
  DatasetOptions unfamiliar = input_options(model, options);
  unfamiliar.glyphs.reset();  // centring would make them look in-distribution
  const NamedImages ood =
      has_ood ? read_inputs({extras.ood, extras.ood_images}, unfamiliar, std::nullopt)
              : NamedImages{Images(model.shape()), {}};
  if (options.on_files_read) options.on_files_read(ood.files);
  if (const Background found = usual_background(images.from->images),
      usual = model.preparation.background;
      found != usual && found != Background::mixed && usual != Background::mixed)
    warn(noting, polarity_warning(model, describe(data, split) + " is", options));
  Sampler sampler(models, noting);
  sampler.runner().leave_room(bytes_to_keep(images.size() + ood.images.count(), model,
                                            sampler.mc_samples() > 0 ? 2 : 1, extras));

  Round asked(sampler, images, answers, ood.images, false);
  Evaluation result{asked.result.device, split, images.indices.size()};
  result.metrics = asked.assessment(extras);
  result.sampling = asked.result.sampling;
  result.ood_images = asked.unfamiliar.size();
  result.needs_mc_dropout = model.has_dropout_before_max_pool();
  result.samples = std::move(asked.result.samples);
  result.has_splits = has_splits(data) || options.split || split != Split::train;
  result.trained_on = chosen.trained_on;
  result.left_out = chosen.left_out;
  if (outcomes != nullptr) *outcomes = asked.outcomes(answers);
  if (chosen.unseen.size() < images.size())
    result.leakage = leakage_in(data, source_of(images, split, data), images, chosen.unseen,
                                asked.outcomes(answers));

  std::optional<Round> single;
  if (sampler.mc_samples() > 0) single.emplace(sampler, images, answers, ood.images, true);
  result.single_pass = single ? single->assessment(extras) : result.metrics;
  if (single && asked.assessor->clearly_beats(*single->assessor)) result.needs_mc_dropout = true;

  const bool is_ensemble = sampler.members() > 1;
  if (is_ensemble) result.methods = methods_of_first(sampler, images, answers, extras.report);
  const auto add_method = [&](const char* name, const Round& round) {
    result.methods.push_back({name, round.assessment({.confusion_matrix = false})});
  };
  add_method(is_ensemble ? "ensemble" : "single pass", single ? *single : asked);
  if (single) add_method(is_ensemble ? "ensemble with MC dropout" : "MC dropout", asked);

  warn_of_metrics(model, data, chosen, result, noting);

  if (extras.report)
    result.report = write_report(
        {.model = model,
         .evaluation = result,
         .data_name = describe(data, split),
         .images = images,
         .answers = answers,
         .predictions = asked.assessor->predictions(),
         .single_pass = single ? single->assessor->predictions() : std::span<const Prediction>(),
         .ood_name = has_ood && extras.ood.empty() ? "images in memory"
                                                   : fmt::format("{}", fmt::join(extras.ood, ", ")),
         .unfamiliar = asked.unfamiliar,
         .warnings = warnings},
        sampler);
  return result;
}

}  // namespace

Evaluation evaluate(const Ensemble& models, const Dataset::Impl& data,
                    const PredictOptions& options, const EvaluateOptions& extras) {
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
