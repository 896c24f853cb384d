#include "model/training/folds.h"

#include <cmath>

#include "model/inference/calibration.h"
#include "model/inference/metrics.h"
#include "model/inference/sampler.h"
#include "model/inference/target_calibration.h"
#include "model/training/loop.h"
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

}  // namespace

TrainOptions silent(TrainOptions options) {
  options.checkpoint.clear();
  options.resume = options.summarize_features = false;
  options.on_start = {}, options.on_step = {}, options.on_epoch = {}, options.on_trained = {};
  options.on_warning = {}, options.on_progress = {};
  return options;
}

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
                          const Selection& images, const TrainOptions& options, int used,
                          const std::function<void(const JudgedFold&)>& visit) {
  if (images.size() < options.folds)
    fail_option("folds", "{} has {} labelled images, too few for {} folds; lower {}", data.name,
                images.size(), options.folds, option("folds"));
  TrainOptions recipe = silent(options);
  recipe.validation_split = 0;
  recipe.early_stopping = 0;
  DeviceInfo device;
  for (int fold = 0; fold < used; ++fold) {
    const TrainingSplit parts = fold_of(images, fold, options.folds, options.seed);
    Dataset::Impl rest = data.empty_like();
    rest[Split::train].images = images.from->images.empty_like();
    append_copies(parts.training, rest[Split::train]);
    ModelState trained = model;
    trained.members.clear();
    const TrainResult result = run_epochs(trained, rest, recipe);
    if (result.interrupted) fail(ErrorKind::interrupted, "interrupted");
    device = result.device;

    Sampler sampler({&trained}, {.batch_size = options.batch_size,
                                 .device = options.device,
                                 .should_stop = options.should_stop});
    visit({parts.validation.indices, answers_for(trained, data, parts.validation),
           sampler.predict(Feed::of(parts.validation)).predictions});
  }
  return device;
}

namespace {

/// A handful of held-out samples cannot tell the noise, and folds are cheap where the inputs are
/// flat.
std::vector<NoiseFit> noise_of_few_samples(const ModelState& model, const Dataset::Impl& data,
                                           TrainOptions options) {
  const Selection samples = labelled(data[Split::train]);
  options.folds = 5;
  if (model.kind() != ObjectiveKind::regression || data.shape.height * data.shape.width > 1 ||
      options.epochs == 0 || options.validation_split == 0 || samples.size() < options.folds ||
      samples.size() > 1000 ||
      choose_split(data.splits, options).validation.size() >= fewest_to_fit_noise)
    return {};
  JudgedFold all;
  cross_validate(model, data, samples, options, options.folds,
                 [&](const JudgedFold& fold) { all.append(fold); });
  return fit_noise(all.predictions, all.answers.values);
}

}  // namespace

MeasuredFolds measure_folds(const ModelState& model, const Dataset::Impl& data,
                            const TrainOptions& options, double temperature) {
  if (options.folds == 0) return {{}, noise_of_few_samples(model, data, options)};
  if (options.on_warning && model.has_seen(model.trained_on, Selection::all(data[Split::train])))
    options.on_warning(
        "these weights were trained on some of the images, so the folds' figures flatter them");
  const bool has_classes = model.kind() == ObjectiveKind::classification;
  std::vector<JudgedFold> folds;
  JudgedFold all;
  cross_validate(
      model, data, Selection::all(data[Split::train]), options, options.folds,
      [&](const JudgedFold& fold) {
        folds.push_back(fold);
        if (model.kind() == ObjectiveKind::regression) all.append(fold);
        const Figure first = figures_of(fold.assessment())[0];
        if (options.on_note)
          options.on_note(fmt::format("fold {}/{}: {}{} of {} {}", folds.size(), options.folds,
                                      has_classes ? "" : first.title + " ",
                                      format_figure(first.value, first.is_share),
                                      fold.images.size(), data.samples_are()));
      });

  MeasuredFolds measured;
  if (!all.images.empty()) measured.noise_fits = fit_noise(all.predictions, all.answers.values);
  FoldMetrics& metrics = measured.metrics.emplace();
  for (JudgedFold& fold : folds) {
    for (Prediction& prediction : fold.predictions) {
      apply({.temperature = temperature}, prediction);
      apply_noise(measured.noise_fits, prediction);
    }
    const std::vector<Figure> figures = figures_of(fold.assessment());
    metrics.figures.resize(figures.size());
    for (std::size_t i = 0; i < figures.size(); ++i) {
      auto& [figure, spread] = metrics.figures[i];
      add_to(spread, figures[i].value);
      figure = figures[i];
      figure.value = spread.mean;
    }
  }
  if (has_classes)
    for (std::size_t i = 0;
         Spread * named : {&metrics.accuracy, &metrics.nll, &metrics.brier, &metrics.ece})
      *named = metrics.figures[i++].second;
  return measured;
}

}  // namespace convlet
