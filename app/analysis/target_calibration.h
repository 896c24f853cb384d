// Calibration for labels and for numbers. Each takes a row of the truth for each prediction.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/regression/regression.h"
#include "convlet/predict.h"

namespace convlet {

/// For each label, the threshold with the best F1. A half stays unless another is better.
std::vector<double> fit_thresholds(std::span<const Prediction> predictions,
                                   std::span<const float> marks);

/// Split conformal prediction: for each target, the |error| / std of rank (n +
/// cluster_size)·coverage.
std::vector<double> fit_widths(std::span<const Prediction> predictions,
                               std::span<const float> truth, double coverage,
                               double cluster_size = 1);

/// With fewer held-out clusters, folds tell the noise better.
constexpr int fewest_to_fit_noise = 20;
/// For each target, the correction that makes the truth most likely.
std::vector<NoiseFit> fit_noise(std::span<const Prediction> predictions,
                                std::span<const float> truth);
/// The width of a 90% interval, in standard deviations, if the noise was fitted to so many
/// clusters: Student's t with one degree of freedom less. It is a Gaussian's 1.645 for many.
double width_for_noise_from(double clusters);
/// What the prediction would have been with those.
void apply_noise(std::span<const NoiseFit> fits, Prediction& prediction);

}  // namespace convlet
