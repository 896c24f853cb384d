#include "app/training/photo_recipe.h"

#include <algorithm>

namespace convlet {
namespace {

/// Work is counted in forward passes of ConvNeXt at 224 pixels, of which two cores do about 15 a
/// second. This is the budget for each stage.
double work_budget(Recipe recipe) {
  return recipe == Recipe::fast ? 2000 : recipe == Recipe::balanced ? 6000 : 30'000;
}

double work_of(std::size_t images, ImageShape shape) {
  return static_cast<double>(images) * shape.height * shape.width / (224 * 224);
}

/// How many epochs of fine-tuning the budget has room for.
double affordable_epochs(const ModelState& model, const Dataset::Impl& data, Recipe recipe) {
  const bool is_mobilenet = model.shape_graph.weights.front().name == "conv_stem.weight";
  const double cost = forward_passes_in_a_step * (is_mobilenet ? 0.15 : 1);
  return work_budget(recipe) / (cost * work_of(data[Split::train].images.count(), data.shape));
}

}  // namespace

ImageShape shape_on_backbone(const Photos& photos, Recipe recipe) {
  const bool is_fast = recipe == Recipe::fast;
  const int side =
      std::clamp(round_up(2 * photos.side, 32), is_fast ? 64 : 96, is_fast ? 128 : 224);
  return {3, side, side};
}

const Backbone* backbone_for(const Photos& photos, ImageShape shape, Recipe recipe,
                             const DeviceOptions& device) {
  const std::size_t mebibytes = device.memory_limit.value_or(SIZE_MAX) >> 20;
  if (mebibytes < 256) return nullptr;
  return &backbone_named(work_of(photos.count, shape) <= work_budget(recipe) && mebibytes >= 1024
                             ? "convnext-tiny"
                             : "mobilenet-v3");
}

TrainOptions head_recipe(const TrainOptions& asked) {
  TrainOptions options = asked;
  if (!asked.augments()) return options;
  options.epochs.reset(), options.learning_rate.reset(), options.weight_decay.reset();
  options.optimizer = Optimizer::adamw;
  options.momentum = 0;
  options.early_stopping = 0;
  return options;
}

// With few images, fine-tuning does worse than the head alone, and the validation set is too small
// to detect that.
bool fine_tuning_pays(const ModelState& model, const Dataset::Impl& data,
                      const TrainOptions& asked) {
  if (asked.augments()) return true;
  const std::optional<Score>& validation = model.history.back().validation;
  return !asked.epochs && validation && validation->value < 0.95 &&
         data[Split::train].images.count() >= 1000 &&
         affordable_epochs(model, data, asked.recipe) >= 0.25;
}

TrainOptions fine_tuning_recipe(const ModelState& model, const Dataset::Impl& data,
                                TrainOptions asked) {
  if (!asked.epochs)
    asked.epochs = static_cast<int>(std::clamp(affordable_epochs(model, data, asked.recipe), 1.0,
                                               asked.recipe == Recipe::best ? 6.0 : 2.0));
  if (!asked.augments()) {
    // Only shift, since flipping can change the class. Not even that if a target may be a position.
    if (model.task().defaults.shifts_photos)
      asked.augmentation = Augmentation{.shift = data.shape.height / 16};
    asked.learning_rate.reset();
  }
  return asked;
}

}  // namespace convlet
