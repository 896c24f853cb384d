#include "app/training/scratch_recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "app/options/table.h"
#include "app/tasks/fitting.h"
#include "app/training/augmentation_trial.h"
#include "app/training/checkpoint.h"
#include "app/training/plan.h"
#include "app/training/scratch_network.h"
#include "layers/models/built_in.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

/// A smaller set gets more epochs. One of under 500 images gets as many as one of 500.
int epochs_for(const ImageTraits& images, Recipe recipe) {
  const double count = std::max(images.count, 500);
  const double balanced = !images.has_plain_background ? 150 * std::pow(500 / count, 0.53)
                          : images.are_few()           ? 60 * std::pow(500 / count, 0.75)
                                                       : std::max(360'000 / count, 4.0);
  // The factors for fast, balanced and best. They are lower for many plain images, where the
  // smallest network gains little from more epochs and the widest costs three times as much.
  const std::array factors = images.has_plain_background && !images.are_few()
                                 ? std::array{0.35, 1.0, 1.6}
                                 : std::array{0.6, 1.0, 2.5};
  const double factor = factors.at(static_cast<std::size_t>(recipe));
  return std::max(static_cast<int>(std::lround(factor * balanced)), 1);
}

/// The changes that would help, if they keep the labels. A longer run gains from stronger ones.
Augmentation helpful_augmentation(const ImageTraits& images, ImageShape shape, int epochs) {
  const int side = std::min(shape.height, shape.width);
  if (epochs < 3) return {};
  if (images.has_plain_background) return {.shift = side / 24, .crop = 0.8, .rotate = 10};
  if (!images.are_photos || epochs < 30)
    return {.shift = side / (epochs < 12 ? 32 : 16), .flip = true};
  if (side < 64) return {.shift = side / 16, .crop = 0.7, .flip = true, .rotate = 10};
  return {.crop = 0.2, .flip = true, .rotate = 30};
}

void fill_from(const TrainPlan& plan, TrainOptions& options) {
#define CONVLET_KEEP(...) (void)0
#define CONVLET_FILL(type, field, ...) options.field = options.field.value_or(plan.field)
  CONVLET_HYPERPARAMETERS(CONVLET_KEEP, CONVLET_FILL);
#undef CONVLET_KEEP
#undef CONVLET_FILL
}

}  // namespace

TrainOptions scratch_recipe(const ModelState& model, const Partition& partition,
                            TrainOptions asked) {
  // The user did not choose batch norm, so it must not stop a run that is short of memory.
  if (asked.device.processes == nullptr) asked.device.split_batchnorm = true;
  if (const std::optional<StoredRun> resumed = run_to_resume(asked.checkpoint)) {
    fill_from(resumed->plan, asked);
    asked.fit_temperature = resumed->plan.fit_temperature;
    asked.precise_batchnorm = resumed->plan.precise_batchnorm;
    return asked;
  }
  model.task().training.choose_options(model, partition, asked);
  const ImageTraits images(*partition.data);
  const int epochs = asked.epochs.emplace(asked.epochs.value_or(epochs_for(images, asked.recipe)));
  if (!asked.batch_size) asked.batch_size = images.count < 1500 ? 32 : images.are_few() ? 64 : 128;
  if (partition.training.size() <= 100 * std::int64_t{asked.batch_size.value_or(1)})
    asked.precise_batchnorm = true;
  if (!asked.optimizer) asked.optimizer = Optimizer::muon;
  if (!asked.schedule) asked.schedule = Schedule::trapezoid;
  if (images.are_photos && images.are_few() && asked.optimizer == Optimizer::muon) {
    if (!asked.learning_rate) asked.learning_rate = 0.01;
    if (!asked.weight_decay) asked.weight_decay = 0.6;
  }

  // Numbers and several labels are not augmented: a target may be a position, and a crop may remove
  // what a label names.
  if (model.task().format.is_class_index) {
    // Smoothing helps accuracy, but leaves a model unsure until its temperature is fitted.
    if (partition.validation.size() > 0 || asked.folds > 0) asked.fit_temperature = true;
    if (!asked.label_smoothing) asked.label_smoothing = asked.fit_temperature ? 0.1 : 0;
    if (!asked.augmentation)
      asked.augmentation = augmentation_that_keeps_labels(
          model, partition, helpful_augmentation(images, model.shape(), epochs), asked);
  }
  return asked;
}

std::string recipe_as_flags(const ModelState& model, const Partition& partition,
                            const TrainOptions& options) {
  TrainPlan plan = resolve_plan(model, partition, options);
  const ModelText& text = model.architecture.text;
  const bool is_built_in = std::ranges::count(built_in_model_names(), text.origin()) > 0;
  std::string flags =
      fmt::format("{} {}", option("model", is_built_in ? text.origin() : text.source()),
                  option("shape", model.shape().to_string()));
  for (const Option& one : options_of(plan).only(
           {"epochs", "batch_size", "optimizer", "lr", "weight_decay", "schedule", "augment",
            "label_smoothing", "fit_temperature", "precise_batchnorm"}))
    if (one.text() != "false") flags += fmt::format(" {}", option(one.field, one.text()));
  if (options.device.memory_limit && options.device.split_batchnorm)
    flags += fmt::format(" {}", option("split_batchnorm", true));
  return flags;
}

}  // namespace convlet
