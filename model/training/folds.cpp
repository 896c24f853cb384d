#include "model/training/folds.h"

#include <cmath>

#include "model/inference/calibration.h"
#include "model/inference/metrics.h"
#include "model/inference/sampler.h"
#include "model/inference/splits.h"
#include "model/training/loop.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// The same recipe, with nothing written or told.
TrainOptions for_a_fold(TrainOptions options) {
  options.validation_split = 0;
  options.early_stopping = 0;
  options.checkpoint.clear();
  options.resume = options.summarize_features = false;
  options.on_start = {}, options.on_step = {}, options.on_epoch = {}, options.on_trained = {};
  options.on_warning = {}, options.on_progress = {};
  return options;
}

void add_to(Spread& spread, double value) {
  spread.values.push_back(value);
  const auto count = static_cast<double>(spread.values.size());
  spread.mean += (value - spread.mean) / count;
  double squares = 0;
  for (const double one : spread.values) squares += (one - spread.mean) * (one - spread.mean);
  spread.standard_deviation = std::sqrt(squares / std::max(count - 1, 1.0));
}

}  // namespace

DeviceInfo cross_validate(const ModelState& model, const Dataset::Impl& data,
                          const Selection& images, const TrainOptions& options, int used,
                          const std::function<void(const JudgedFold&)>& visit) {
  if (images.size() < options.folds)
    fail_option("folds", "{} has {} labelled images, too few for {} folds; lower {}", data.name,
                images.size(), options.folds, option("folds"));
  DeviceInfo device;
  for (int fold = 0; fold < used; ++fold) {
    const TrainingSplit parts = fold_of(images, fold, options.folds, options.seed);
    Dataset::Impl rest{data.name, data.shape, data.classes};
    rest[Split::train].images = images.from->images.empty_like();
    append_copies(parts.training, rest[Split::train]);
    ModelState trained = model;
    const TrainResult result = run_epochs(trained, rest, for_a_fold(options));
    if (result.interrupted) fail(ErrorKind::interrupted, "interrupted");
    device = result.device;

    Sampler sampler({&trained}, {.batch_size = options.batch_size,
                                 .device = options.device,
                                 .should_stop = options.should_stop});
    visit({parts.validation, labels_for(trained, data, parts.validation),
           sampler.predict(Feed::of(parts.validation)).predictions});
  }
  return device;
}

std::optional<FoldMetrics> measure_folds(const ModelState& model, const Dataset::Impl& data,
                                         const TrainOptions& options, double temperature) {
  if (options.folds == 0) return std::nullopt;
  if (options.on_warning && model.trained_on.match_any(Selection::all(data[Split::train])))
    options.on_warning(
        "these weights were trained on some of the images, so the folds' figures flatter them");
  FoldMetrics metrics;
  cross_validate(model, data, Selection::all(data[Split::train]), options, options.folds,
                 [&](const JudgedFold& fold) {
                   std::vector<Prediction> predictions(fold.predictions.begin(),
                                                       fold.predictions.end());
                   for (Prediction& prediction : predictions)
                     apply({.temperature = temperature}, prediction);
                   const Assessment found = assess(predictions, fold.labels, false);
                   add_to(metrics.accuracy, found.accuracy);
                   add_to(metrics.nll, found.nll);
                   add_to(metrics.brier, found.brier);
                   add_to(metrics.ece, found.ece);
                   if (options.on_note)
                     options.on_note(fmt::format("fold {}/{}: {:.2f}% of {} images",
                                                 metrics.accuracy.values.size(), options.folds,
                                                 100 * found.accuracy, fold.images.size()));
                 });
  return metrics;
}

}  // namespace convlet
