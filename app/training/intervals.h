// For regression: fitting the error bars to samples that the weights never saw.
#pragma once

#include "app/analysis/outcomes.h"
#include "app/training/partition.h"

namespace convlet {

/// Sets the noise and the widths. `clusters` is the effective number among the predictions.
void fit_noise_into(Fitted& fitted, std::span<const Prediction> predictions,
                    std::span<const float> truth, double clusters);

/// The noise is fitted to one network's errors with dropout off, so the spread of passes or members
/// makes its intervals too wide. This fits theirs to the validation samples.
void fit_intervals(ModelState& model, const Partition& partition, const TrainOptions& options);

}  // namespace convlet
