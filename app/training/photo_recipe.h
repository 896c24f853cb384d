// Which pretrained backbone photos get when no model is named, and how it is trained. Every choice
// depends only on the data and the options, so it is the same on any machine.
#pragma once

#include <optional>
#include <string>

#include "app/hub/backbones.h"
#include "convlet/train.h"

namespace convlet {

constexpr int photo_batch_size = 32;
/// The measured cost of one training step on all weights, in forward passes.
constexpr double forward_passes_in_a_step = 4;

/// Twice the photos' shorter side, rounded up to a multiple of 32 and clamped to [96, 224], or
/// for the fast recipe to [64, 128].
ImageShape shape_on_backbone(const Photos& photos, Recipe recipe = Recipe::balanced);
/// The most accurate backbone that is fast enough. Null if none fits the memory limit.
const Backbone* backbone_for(const Photos& photos, ImageShape shape, Recipe recipe,
                             const DeviceOptions& device);

/// The user's hyperparameters apply to the head. With augmentation they apply to fine-tuning.
TrainOptions head_recipe(const TrainOptions& asked);
/// Whether to fine-tune the whole model, once its head has been fitted.
bool fine_tuning_pays(const ModelState& model, const Dataset::Impl& data,
                      const TrainOptions& asked);
TrainOptions fine_tuning_recipe(const ModelState& model, const Dataset::Impl& data,
                                TrainOptions asked);

}  // namespace convlet
