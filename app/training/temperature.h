// Temperature scaling (Guo et al., 2017), folded into the weights of a classifier's last layer.
#pragma once

#include <span>

#include "app/model/model_state.h"
#include "app/training/partition.h"

namespace convlet {

/// Fails unless the model is a classifier that ends with a dense layer, and has validation samples.
void check_can_fit_temperature(const ModelState& model, const Partition& partition);

/// Divides the last layer's weights by the temperature that suits these predictions of `samples`.
void fit_temperature_into(ModelState& model, std::span<const Prediction> predictions,
                          const Selection& samples, const Dataset::Impl& data,
                          double label_smoothing);

}  // namespace convlet
