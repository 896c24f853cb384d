// Calibration for labels and for numbers. Each takes a row of the truth for each prediction.
#pragma once

#include <span>
#include <vector>

#include "convlet/predict.h"
#include "model/objectives/regression.h"

namespace convlet {

/// For each label, the threshold with the best F1. A half stays unless another is better.
std::vector<double> fit_thresholds(std::span<const Prediction> predictions,
                                   std::span<const float> marks);

/// Split conformal prediction: for each target, the |error| / std of rank (n + 1)·coverage.
std::vector<double> fit_widths(std::span<const Prediction> predictions,
                               std::span<const float> truth, double coverage);

/// With fewer held-out samples, folds tell the noise better.
constexpr int fewest_to_fit_noise = 20;
/// For each target, the correction that makes the truth most likely.
std::vector<NoiseFit> fit_noise(std::span<const Prediction> predictions,
                                std::span<const float> truth);
/// What the prediction would have been with those.
void apply_noise(std::span<const NoiseFit> fits, Prediction& prediction);

}  // namespace convlet
