// Temperature scaling (Guo et al., 2017), folded into the weights of a classifier's last layer.
#pragma once

#include <span>

#include "app/model/model_state.h"
#include "app/training/partition.h"

namespace convlet {

/// Fails unless the model is a classifier that ends with a dense layer, and there are validation
/// samples or folds.
void check_can_fit_temperature(const ModelState& model, const Partition& partition, int folds);

/// For predictions of held-out samples.
double temperature_for(const ModelState& model, std::span<const Prediction> predictions,
                       const Answers& answers, double label_smoothing);

/// Divides the last layer's weights by it.
void apply_temperature(ModelState& model, double temperature);

}  // namespace convlet
