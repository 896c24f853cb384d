// What to train on photos when no model is named, and how. Every choice here is made from the data
// and the options, so that any machine makes the same.
#pragma once

#include <optional>
#include <string>

#include "app/hub/backbones.h"
#include "convlet/train.h"

namespace convlet {

constexpr int photo_batch_size = 32;
/// Measured, with the update of every weight.
constexpr double forward_passes_in_a_step = 4;

/// Small photos are enlarged, but not so far as to cost more and show nothing more.
ImageShape shape_on_base(const Photos& photos);
/// The most accurate, unless it would take too long. Null if the limit leaves no room for any.
const Base* base_for(const Photos& photos, ImageShape shape, const DeviceOptions& device);

/// The recipe's options go to the head, unless augmentation asks for fine-tuning.
TrainOptions head_recipe(const TrainOptions& asked);
/// The model's head has been fitted.
bool fine_tuning_pays(const ModelState& model, const Dataset::Impl& data,
                      const TrainOptions& asked);
TrainOptions fine_tuning_recipe(const ModelState& model, const Dataset::Impl& data,
                                TrainOptions asked);

// Without a base.
constexpr const char* scratch_model = "photo-cnn";
constexpr Augmentation scratch_augmentation{.crop = 0.25, .flip = true, .rotate = 30};
constexpr double scratch_label_smoothing = 0.1;
constexpr double scratch_weight_decay = 0.3;  // for AdamW
ImageShape shape_from_scratch(const Photos& photos);
int epochs_from_scratch(std::size_t training_images);

}  // namespace convlet
