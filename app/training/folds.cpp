#include "app/training/folds.h"

#include <cmath>

#include "app/analysis/calibration.h"
#include "app/analysis/target_calibration.h"
#include "app/model/table_scales.h"
#include "app/tasks/classification/metrics.h"
#include "app/training/intervals.h"
#include "app/training/loop.h"
#include "app/training/measure.h"
#include "app/training/out_of_fold.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void add_to(Spread& spread, double value) {
  spread.values.push_back(value);
  const auto count = static_cast<double>(spread.values.size());
  spread.mean += (value - spread.mean) / count;
  double squares = 0;
  for (const double one : spread.values) squares += (one - spread.mean) * (one - spread.mean);
  spread.standard_deviation = std::sqrt(squares / std::max(count - 1, 1.0));
}

/// The same recipe, with nothing written or told.
TrainOptions silent(TrainOptions options) {
  options.checkpoint = {};
  options.callbacks = {};
  options.summarize_features = false;
  return options;
}

/// A handful of held-out clusters cannot tell the noise, and folds are cheap where the inputs are
/// flat.
bool needs_folds_for_noise(const ModelState& model, const Dataset::Impl& data,
                           const Partition& partition, const TrainOptions& options) {
  return model.kind() == ObjectiveKind::regression && data.shape.height * data.shape.width == 1 &&
         options.epochs != 0 && options.validation_split > 0 &&
         partition.training.size() <= 20'000 &&
         ClusterSizes(partition.unseen_training).count >= usual_folds &&
         ClusterSizes(partition.unseen_validation).effective_count < fewest_to_fit_noise;
}

/// Each fold's noise is fitted to the other folds, so that its coverage is measured on unseen
/// samples.
void fit_noise_crosswise(std::vector<JudgedFold>& folds, const Selection& samples) {
  std::vector<Fitted> fits(folds.size());
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    JudgedFold others;
    for (std::size_t other = 0; other < folds.size(); ++other)
      if (other != fold) others.append(folds[other]);
    fit_noise_into(fits[fold], others.predictions, others.answers.values,
                   ClusterSizes(samples.with(others.images)).effective_count);
  }
  for (std::size_t fold = 0; fold < folds.size(); ++fold)
    for (Prediction& prediction : folds[fold].predictions) {
      apply_noise(fits[fold].noise_fits, prediction);
      apply({.widths = fits[fold].widths_for(0)}, prediction);
    }
}

FoldMetrics metrics_of(std::vector<JudgedFold> folds, double temperature, bool has_classes) {
  FoldMetrics metrics;
  for (JudgedFold& fold : folds) {
    for (Prediction& prediction : fold.predictions)
      if (has_classes) apply({.temperature = temperature}, prediction);
    const std::vector<Metric> found = fold.assessment().headline;
    metrics.metrics.resize(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      auto& [metric, spread] = metrics.metrics[i];
      add_to(spread, found[i].value);
      metric = found[i];
      metric.value = spread.mean;
    }
  }
  return metrics;
}

}  // namespace

void JudgedFold::append(const JudgedFold& other) {
  std::ranges::copy(other.images, std::back_inserter(images));
  std::ranges::copy(other.answers.labels, std::back_inserter(answers.labels));
  std::ranges::copy(other.answers.values, std::back_inserter(answers.values));
  std::ranges::copy(other.predictions, std::back_inserter(predictions));
}

Assessment JudgedFold::assessment() const {
  return answers.values.empty() ? assess(predictions, answers.labels, false)
                                : assess_targets(predictions, answers.values);
}

double JudgedFold::loss() const {
  const Assessment found = assessment();
  return found.regression ? 1 - found.regression->r2 : found.nll;
}

DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Partition& partition, const TrainOptions& options, int used,
                          const FoldVisitor& visit) {
  const Selection& unseen = partition.unseen_training;
  if (unseen.size() == 0 && partition.training.size() > 0)
    fail(ErrorKind::option,
         "the starting model was trained on all of {}, so no fold would be unseen; leave out {} or "
         "{}",
         data.name, option("folds"), option("weights"));
  if (const int clusters = ClusterSizes(unseen).count; clusters < options.folds)
    fail_option(
        "folds", "{} has {} {}{}, too few for {} folds; lower {}", data.name, clusters,
        clusters < unseen.size() ? "groups" : fmt::format("labelled {}", data.samples_are()),
        unseen.size() < partition.training.size() ? " that the starting weights were not trained on"
                                                  : "",
        options.folds, option("folds"));
  TrainOptions recipe = silent(options);
  recipe.early_stopping = 0;
  const RunExtras shared{std::make_shared<std::optional<Splits>>()};
  const std::vector<Selection> folds = cut_into_folds(unseen, options.folds, options.seed);
  DeviceInfo device;
  for (const Selection& fold : std::span(folds).first(used)) {
    const Selection rest = partition.training.where(
        [&](int i) { return !std::ranges::binary_search(fold.indices, i); });
    ModelState trained = model;
    trained.members.clear();
    fit_scales(trained, data, rest);
    const TrainResult result =
        run_epochs(trained, data, Partition::training_only(data, rest), recipe, shared);
    if (result.interrupted) fail(ErrorKind::interrupted, "interrupted");
    device = result.device;

    Sampler sampler({&trained}, for_testing(options, std::nullopt));
    visit(
        {fold.indices, answers_for(trained, data, fold), sampler.predict(fold.feed()).predictions},
        sampler);
  }
  return device;
}

JudgedFold judge_folds(const ModelState& model, const Dataset::Impl& data,
                       const Partition& partition, const TrainOptions& options, int used) {
  JudgedFold all;
  cross_validate(model, data, partition, options, used,
                 [&](const JudgedFold& fold, Sampler&) { all.append(fold); });
  return all;
}

MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const Partition& partition, const TrainOptions& options,
                            double temperature) {
  const bool are_asked_for = options.folds > 0;
  if (!are_asked_for && !needs_folds_for_noise(model, data, partition, options)) return {};
  TrainOptions folding = options;
  if (!are_asked_for) folding.folds = usual_folds;
  const bool has_classes = model.kind() == ObjectiveKind::classification;
  std::vector<JudgedFold> folds;
  OutOfFoldCollector collector(model, partition);
  cross_validate(
      model, data, partition, folding, folding.folds,
      [&](const JudgedFold& fold, Sampler& sampler) {
        folds.push_back(fold);
        collector.add(fold, sampler);
        const Metric first = fold.assessment().headline[0];
        if (are_asked_for && options.callbacks.on_note)
          options.callbacks.on_note(fmt::format("fold {}/{}: {}{} of {} {}", folds.size(), options.folds,
                                      has_classes ? "" : first.title + " ", first.text(),
                                      fold.images.size(), data.samples_are()));
      });

  JudgedFold all;
  for (const JudgedFold& fold : folds) all.append(fold);
  MeasuredFolds measured{.images = all.images};
  for (std::size_t i = 0; i < all.answers.labels.size(); ++i)
    measured.right.push_back(all.predictions[i].class_index == all.answers.labels[i] ? 1 : 0);
  if (model.kind() == ObjectiveKind::regression) {
    fit_noise_into(measured.fitted, all.predictions, all.answers.values,
                   ClusterSizes(partition.unseen_training).effective_count);
    measured.pooled = all.assessment();
    fit_noise_crosswise(folds, partition.unseen_training);
  }
  measured.fitted.out_of_fold = collector.finish(temperature, measured.fitted.noise_fits);
  if (are_asked_for) measured.metrics = metrics_of(std::move(folds), temperature, has_classes);
  return measured;
}

}  // namespace convlet
