#include "app/training/head.h"

#include <cmath>
#include <numeric>

#include "app/create/create.h"
#include "app/tasks/fitting.h"
#include "app/training/checkpoint.h"
#include "app/training/features.h"
#include "app/training/loop.h"
#include "app/training/photo_recipe.h"
#include "app/training/plan.h"
#include "runtime/engine/sharing.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {
namespace {

std::string about(double seconds) {
  return seconds < 100 ? fmt::format("about {:.0f} s", std::ceil(seconds / 5) * 5)
                       : fmt::format("about {:.0f} minutes", seconds / 60);
}

ModelState untrained_head(const Dataset::Impl& features) {
  ModelState head =
      create_model(fmt::format("flatten {}", linear_head), features, {.normalize = true});
  std::ranges::fill(head.values.parameters, 0);
  // Put a floor under the deviations, so that a rarely active feature is not amplified.
  std::vector<float>& deviations = head.normalization.deviation;
  const float least =
      std::accumulate(deviations.begin(), deviations.end(), 0.0F) / deviations.size() / 10;
  for (float& deviation : deviations) deviation = std::max(deviation, least);
  // Weight decay also shrinks the bias, which hurts the common classes. Slightly off-centre
  // features let the weights act as a bias at almost no penalty.
  for (std::size_t c = 0; c < deviations.size(); ++c)
    head.normalization.mean[c] += deviations[c] * (c % 2 == 0 ? 0.3F : -0.3F);
  return head;
}

/// Copies the head into the model's last four tensors, those of its `scale` and `dense`.
void put_on_backbone(const ModelState& head, ModelState& model) {
  const auto weights = std::span(model.shape_graph.weights).last(4);
  const auto& [means, deviations] = head.normalization;
  for (std::size_t c = 0; c < means.size(); ++c) {
    model.values.of(weights[0])[c] = 1 / deviations[c];
    model.values.of(weights[1])[c] = -means[c] / deviations[c];
  }
  for (const std::size_t i : {0, 1})
    std::ranges::copy(head.values.of(head.shape_graph.weights[i]),
                      model.values.of(weights[2 + i]).begin());
  model.history = head.history;
}

FeatureSummary summary_of_cached(const ModelState& model, const Partition& split) {
  return FeatureSummary::of(
      model,
      FeatureSummary::samples_for(split.training, split.unseen_validation,
                                  model.architecture.outputs),
      [&](const Selection& images, const FeatureSummary::RowVisitor& visit) {
        std::vector<float> row(model.feature_count());
        for (const int index : images.indices) {
          images.from->images.read(
              index, {reinterpret_cast<std::uint8_t*>(row.data()), row.size() * sizeof(float)});
          visit(row);
        }
      });
}

void announce_fine_tuning(int epochs, double seconds_per_image, const Partition& split,
                          const TrainOptions& options) {
  if (!options.callbacks.on_note) return;
  options.callbacks.note(fmt::format(
      "fine-tuning all of it for {} epoch{} will take {}{}", epochs, epochs == 1 ? "" : "s",
      about(forward_passes_in_a_step * seconds_per_image * split.training.size() * epochs),
      !options.augments() ? fmt::format("; {} stops at the head", option("epochs", 20)) : ""));
  if (split.validation.size() == 0)
    options.callbacks.warn(
        "with no validation images, nothing tells whether fine-tuning does better than the head, "
        "and any folds measure only the head");
}

TrainResult fine_tune(ModelState& model, const Partition& partition, const TrainOptions& asked) {
  const Dataset::Impl& data = *partition.data;
  model.freeze({});
  if (model.shape_graph.has_batchnorm) model.freeze({"batchnorm"});
  TrainOptions options = fine_tuning_recipe(model, data, asked);
  options.callbacks.on_start = [&](TrainStart start) {
    start.fine_tunes = true;
    if (asked.callbacks.on_start) asked.callbacks.on_start(start);
  };
  return run_epochs(model, data, partition, options);
}

}  // namespace

BackboneFeatures backbone_features(const ModelState& model, const Dataset::Impl& data,
                                   const TrainOptions& options) {
  if (model.architecture.frozen != std::vector<std::string>{"backbone"} ||
      model.shape_graph.weights.size() != model.shape_graph.backbone_weights + 4 ||
      !model.shape_graph.features)
    fail(ErrorKind::option,
         "{} is for the model that set_up makes for photos, as it makes it; leave it out",
         option("head_first", true));
  OpenDevice open = open_device_for_jobs(options.device);
  TrainOptions timed = options;
  Stopwatch watch;
  double seconds_per_image = 0;
  timed.callbacks.on_progress = [&](const LoadProgress& progress) {
    if (progress.done == 0) watch = {};
    const bool is_first_guess = seconds_per_image == 0;
    if (progress.done > 32 || progress.done == progress.total)
      seconds_per_image = watch.seconds() / progress.done;
    if (is_first_guess && seconds_per_image > 0)
      options.callbacks.note("the features will take " + about(seconds_per_image * progress.total));
    if (options.callbacks.on_progress) options.callbacks.on_progress(progress);
  };
  Dataset::Impl features{data.name, {model.feature_count(), 1, 1}, data.targets};
  features.objective = data.objective;
  features.splits = open.with_cpu_fallback([&] { return features_of(model, data, timed, open); });
  return {std::move(features), open.info, seconds_per_image};
}

LinearHead::LinearHead(const Dataset::Impl& features, const Partition& partition,
                       TrainOptions asked)
    : model(untrained_head(features)), options(std::move(asked)) {
  const Selection& images = partition.training;
  options.checkpoint = {};
  options.summarize_features = false;
  options.augmentation = {};
  options.fit_temperature = false;  // cross-validation finds it
  // These steps are too small to be worth a GPU's launch overhead.
  if (options.device.name != "reference") options.device.name = "cpu";
  const bool decay_is_given = options.weight_decay.has_value();
  // Adam's decay is a penalty in the loss, which gives the loss one minimum.
  if (given_or_default(options).optimizer == Optimizer::adamw && !decay_is_given)
    options.optimizer = Optimizer::adam;
  if (options.optimizer != Optimizer::sgd)
    options.learning_rate = options.learning_rate.value_or(0.002);

  // The loss is a mean over the labels or targets, and the penalty a sum.
  const double terms = 1.0 * images.size() * std::max(features.target_width(), 1);
  if (!decay_is_given) options.weight_decay = 4 / terms;
  if (images.size() < 20 || ClusterSizes(images).count < usual_folds)
    return;  // too few to compare anything on

  TrainOptions trial = options;
  trial.folds = usual_folds;
  const int used = std::clamp(5000 / std::max(images.size(), 1), 1, trial.folds);
  double least_loss = INFINITY;
  const Task& task = model.task();
  for (const double penalty : task.defaults.head_penalties) {
    if (!decay_is_given) trial.weight_decay = penalty / terms;
    JudgedFold all = JudgedFold::joined(judge_folds(model, features, partition, trial, used));
    const double fitted = task.training.head_temperature(all);
    for (Prediction& prediction : all.predictions)
      task.calibration.apply({.temperature = fitted}, prediction);
    if (const double loss = all.loss(); loss < least_loss) {
      least_loss = loss;
      options.weight_decay = trial.weight_decay;
      temperature = fitted;
    }
    if (decay_is_given) return;
  }
}

TrainResult train_head_first(ModelState& model, const Partition& partition,
                             const TrainOptions& options, std::optional<BackboneFeatures>& shared,
                             MeasuredFolds& folds) {
  const Dataset::Impl& data = *partition.data;
  // Only fine-tuning writes a checkpoint, and that holds the head.
  if (std::error_code ignored;
      options.checkpoint.resume && std::filesystem::exists(options.checkpoint.path, ignored))
    return fine_tune(model, partition, options);
  if (!options.checkpoint.path.empty() && leads(options.device.processes))
    Checkpoint::clear_for_new_run(options.checkpoint.path, options.callbacks.on_warning);

  const BackboneFeatures& features =
      shared ? *shared : shared.emplace(backbone_features(model, data, options));
  const Partition split = partition.on(features.data.splits);
  LinearHead head(features.data, split, head_recipe(options));
  folds = measure_folds(head.model, features.data, split, head.options, head.temperature);

  head.options.callbacks.on_start = [&](TrainStart start) {
    start.device = features.device;
    if (options.callbacks.on_start) options.callbacks.on_start(start);
  };
  head.options.callbacks.on_trained = [&] {
    for (float& weight : head.model.values.parameters)
      weight /= static_cast<float>(head.temperature);
    head.model.origin = model.origin;
    put_on_backbone(head.model, model);
    model.record.add(partition.record);
    model.fitted = head.model.fitted;
    if (options.summarize_features) model.fitted.feature_summary = summary_of_cached(model, split);
    if (options.callbacks.on_trained) options.callbacks.on_trained();
  };
  TrainResult result =
      run_epochs(head.model, features.data, split, head.options, {{}, folds.fitted});
  result.device = features.device;
  if (result.interrupted || !fine_tuning_pays(model, data, options)) return result;

  announce_fine_tuning(fine_tuning_recipe(model, data, options).epochs.value_or(0),
                       features.seconds_per_image, split, options);
  try {
    result = fine_tune(model, partition, options);
  } catch (const Error& error) {
    const bool can_do_without =
        error.kind() == ErrorKind::memory || error.kind() == ErrorKind::diverged;
    if (!can_do_without || options.augments()) throw;
    options.callbacks.warn(fmt::format("the head is kept without fine-tuning: {}", error.what()));
  }
  return result;
}

}  // namespace convlet
